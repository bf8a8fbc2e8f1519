//! The time that the bot's rules go by, which the demo and the tests can push ahead.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub use jiff::Timestamp;
use schemars::JsonSchema;

/// Stands for a `Timestamp` in a JSON schema: `#[schemars(with = "TimeSchema")]`.
#[derive(JsonSchema)]
#[schemars(inline, description = "", extend("format" = "date-time"))]
pub struct TimeSchema(#[allow(dead_code)] String);

/// The system's clock plus an offset that all clones share.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    ahead_ms: Arc<AtomicU64>,
}

impl Clock {
    pub fn now(&self) -> Timestamp {
        later(Timestamp::now(), Duration::from_millis(self.ahead_ms.load(Ordering::Relaxed)))
    }

    #[cfg(any(test, feature = "demo"))]
    pub fn advance(&self, by: Duration) {
        self.ahead_ms.fetch_add(by.as_millis() as u64, Ordering::Relaxed);
    }
}

/// The moment `wait` after `start`, or the end of time.
pub fn later(start: Timestamp, wait: Duration) -> Timestamp {
    start.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// How long it is from `start` to `end`; zero if a clock went backwards.
pub fn between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}

/// A length of time for people: its two largest units, and no less than seconds.
pub fn brief(time: Duration) -> String {
    let whole = humantime::format_duration(Duration::from_secs(time.as_secs().max(1))).to_string();
    Vec::from_iter(whole.split(' ').take(2)).join(" ")
}

/// A time for people, to the minute.
pub fn moment(at: Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M UTC").to_string()
}
