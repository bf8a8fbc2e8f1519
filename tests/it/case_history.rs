//! Cases and their history.
