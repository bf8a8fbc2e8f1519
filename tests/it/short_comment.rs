//! A comment that is read in ten seconds.
