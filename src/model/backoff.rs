//! How long to wait before trying again.

use std::time::Duration;

/// When to try again after failures in a row: quickly at first, and at last every five minutes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Counts a failure, and gives the wait that follows it.
    pub fn fail(&mut self) -> Duration {
        self.failures += 1;
        Duration::from_millis((50 << self.failures.min(13)).min(300_000))
    }

    /// A process that is to end soon gives up after a few seconds of failures.
    pub fn is_worth_waiting_for(self) -> bool {
        self.failures <= 6
    }
}
