//! What may stay on a disk.

use std::cmp::Reverse;

use crate::config::Retention;
use crate::model::{Attempt, AttemptState, JobCard, Timestamp, between};

/// How much ended attempts may keep, of the room that they have now and that is free. The rest is for the next jobs.
pub fn share_of_disk(kept: u64, free: u64) -> u64 {
    kept.saturating_add(free) / 4 * 3
}

/// Whether a running job is the reason for a full disk, and not merely on it.
pub fn fills_the_disk(bytes: u64, disk_bytes: u64, limits: Retention) -> bool {
    bytes > limits.size.min(disk_bytes / 4)
}

/// The indexes of the caches that are too old or no longer fit. Each is given by its last use and its size.
pub fn expired_caches(caches: &[(Timestamp, u64)], limits: Retention, now: Timestamp) -> Vec<usize> {
    let mut newest_first = Vec::from_iter(0..caches.len());
    newest_first.sort_by_key(|index| Reverse(caches[*index].0));
    let mut room = limits.size;
    newest_first.retain(|index| {
        let (used_at, bytes) = caches[*index];
        let stays = between(used_at, now) <= limits.age && bytes <= room;
        room -= if stays { bytes } else { 0 };
        !stays
    });
    newest_first
}

/// Whether an attempt that has just ended keeps its workspace: a failure's for people, and a control's for the reruns
/// of those whom it serves. A rerun has none of its own.
pub fn keeps_workspace(attempt: &Attempt, card: &JobCard, is_control: bool) -> bool {
    let is_for_reruns = attempt.state == AttemptState::Passed && is_control && card.rerun.is_some();
    attempt.rerun.is_none() && (attempt.state == AttemptState::Failed || is_for_reruns)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{Retention, Timestamp, expired_caches};

    #[test]
    fn the_old_and_what_does_not_fit_expire_and_a_huge_one_goes_alone() {
        let day = |n: i64| Timestamp::from_second(n * 86_400).unwrap();
        let caches = [(5, 1), (17, 20), (18, 50), (19, 500), (20, 40)].map(|(at, bytes)| (day(at), bytes));
        let limits = Retention { age: Duration::from_secs(14 * 86_400), size: 100 };
        assert_eq!(expired_caches(&caches, limits, day(20)), [3, 1, 0]);
    }
}
