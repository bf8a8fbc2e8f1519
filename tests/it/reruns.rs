//! Failed cases, run again.
