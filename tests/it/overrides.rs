//! `/autotest override`.
