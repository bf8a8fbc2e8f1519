//! A round that turns red at its first failure, and `fail_fast`.
