//! A value that a job was given stays masked.
