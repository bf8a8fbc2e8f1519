//! A reload loses and doubles nothing.
