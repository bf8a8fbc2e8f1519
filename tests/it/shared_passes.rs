//! Passes that are kept and shared.
