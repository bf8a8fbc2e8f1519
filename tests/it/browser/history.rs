//! The lists of rounds and tests, and the health page.
