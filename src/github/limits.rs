//! What GitHub has said about one account's rate limits. All times go by the bot's clock.

use std::time::Duration;

use super::error::{GitHubError, Result};
use super::transport::RawResponse;
use crate::model::{Timestamp, between, later};

const FIRST_WAIT: Duration = Duration::from_secs(60);
/// Both kinds of limit count by the hour at most, so a longer wait can only be a mistake.
const LONGEST_WAIT: Duration = Duration::from_secs(61 * 60);

#[derive(Default)]
pub struct Limits {
    blocked_until: Option<Timestamp>,
    /// Refusals in a row.
    strikes: u32,
    /// The requests that are left, and when the count starts over.
    quota: Option<(u64, Timestamp)>,
}

impl Limits {
    pub fn check(&self, now: Timestamp) -> Result<()> {
        self.blocked_until.filter(|until| now < *until).map_or(Ok(()), |until| Err(GitHubError::RateLimited { until }))
    }

    pub fn quota_left(&self, now: Timestamp) -> Option<u64> {
        self.quota.filter(|(_, reset)| now < *reset).map(|(left, _)| left)
    }

    /// Learns from an answer, and fails if that answer is a limit's refusal.
    pub fn note(&mut self, answer: &RawResponse, now: Timestamp) -> Result<()> {
        let left = answer.header::<u64>("x-ratelimit-remaining");
        let reset = answer.header("x-ratelimit-reset").and_then(|second| Timestamp::from_second(second).ok());
        let to_reset = reset.map(|reset| between(answer.at, reset));
        if let (Some(left), Some(to_reset)) = (left, to_reset) {
            self.quota = Some((left, later(now, to_reset)));
        }
        let told = answer.header("retry-after").map(Duration::from_secs).or(to_reset.filter(|_| left == Some(0)));
        let limited = match answer.status.as_u16() {
            429 => true,
            403 => told.is_some() || answer.complaint().to_lowercase().contains("rate limit"),
            _ => false,
        };
        // Requests that were under way together are refused together, and count as one.
        let blocked = self.check(now).is_err();
        if !limited {
            self.strikes = if blocked { self.strikes } else { 0 };
            return Ok(());
        }
        self.strikes += u32::from(!blocked);
        let wait = told.unwrap_or(FIRST_WAIT * (1 << self.strikes.saturating_sub(1).min(6)));
        let until = later(now, wait.clamp(Duration::from_secs(1), LONGEST_WAIT));
        self.blocked_until = self.blocked_until.max(Some(until));
        self.check(now)
    }
}
