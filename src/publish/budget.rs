//! When the next write may go. GitHub allows 500 an hour, and the less urgent must leave room for the rest.

use std::time::Duration;

use crate::model::{Timestamp, later};

pub const WINDOW: Duration = Duration::from_secs(3600);

/// The earliest time for a write after `recent`, the window's writes, oldest first. Absent for any time.
pub fn earliest(urgency: Urgency, recent: &[Timestamp]) -> Option<Timestamp> {
    let share = match urgency {
        Urgency::Withdrawal => 495,
        Urgency::Verdict => 470,
        Urgency::Routine => 400,
        Urgency::Progress => 250,
    };
    recent.len().checked_sub(share).map(|must_expire| later(recent[must_expire], WINDOW))
}

/// The wait before the next edit that only shows progress. It doubles, so that the edits grow with
/// the logarithm of a round's length and not with its matrix.
pub fn progress_gap(edits_so_far: u32) -> Duration {
    Duration::from_secs((5 << edits_so_far.min(6)).min(300))
}

/// The wait before a refused check run is written again. It grows fast, since the permission may be gone for good.
pub fn refusal_gap(refusals: u32) -> Duration {
    const SECONDS: [u64; 7] = [0, 1, 10, 60, 600, 3600, 24 * 3600];
    Duration::from_secs(SECONDS[(refusals as usize).clamp(1, SECONDS.len()) - 1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_hour_stops_progress_before_verdicts() {
        let recent: Vec<_> = (0..300).map(|second| Timestamp::from_second(second).unwrap()).collect();
        assert_eq!(earliest(Urgency::Verdict, &recent), None);
        assert_eq!(earliest(Urgency::Progress, &recent), Timestamp::from_second(3650).ok());
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// GitHub may be showing a green that no longer holds.
    Withdrawal,
    Verdict,
    Routine,
    Progress,
}
