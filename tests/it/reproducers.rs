//! Reproducers that go straight to the failure.
