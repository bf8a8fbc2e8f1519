//! Causes that name the case and the line.
