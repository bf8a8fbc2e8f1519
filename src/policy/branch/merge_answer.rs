//! What each end of an attempt to merge means for the queue.

use super::queue::{delay, is_in_line, step_aside};
use super::record::{BranchRecord, DelayState, SentMerge};
use crate::model::{AsideReason, PullNumber, Sha, Timestamp};
use crate::policy::asks::{QueueEntry, Readiness};

/// An entry keeps the turn for this many tries that fail.
const QUICK_TRIES: u32 = 3;
/// Enough for every merged pull request to be followed up before its merge is forgotten.
const SENT_KEPT: usize = 50;

/// GitHub's words for what ends without anyone doing anything, and for what takes a person, in small letters.
/// A ruleset's refusal may give several reasons at once.
const PASSING: [&str; 4] = ["status check", "was modified", "is not mergeable", "merge already in progress"];
const LASTING: [&str; 5] = [" failing", " errored", " cancelled", "approving review", "required approvals"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MergeAttempt {
    /// With the tip that the merge replaced.
    Merged(Sha),
    /// GitHub says that the head is not the one that it was asked to merge.
    HeadMoved,
    Refused(String),
    /// A request failed. If it was the merge itself, that may have taken effect.
    Failed(String),
    /// Nothing was sent, since GitHub does not show the three statuses green.
    StatusesNotShown,
    /// Nothing was sent, since GitHub says that a rule of the branch is in the way.
    Blocked,
    /// Nothing was sent, since the tip or an image is not what its batch was tested with.
    BatchIsOutdated,
}

/// Whether asking again later may work with nothing changed, as when another required check is still running.
pub fn is_passing_refusal(message: &str) -> bool {
    // The names of checks stand in quotes, and may hold any of the words.
    let unquoted = String::from_iter(message.split('"').step_by(2)).to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| unquoted.contains(phrase));
    says(&PASSING) && !says(&LASTING)
}

/// Whether it is this entry's turn, it is ready, and nothing has put it aside since the order was made.
pub fn may_merge(record: &BranchRecord, number: PullNumber, entry: &QueueEntry) -> bool {
    record.holder() == Some(number)
        && matches!(entry.readiness, Readiness::Ready(_))
        && is_in_line(record, number, entry)
}

/// To be stored before the merge is asked for, so that it is known as the bot's after a crash.
pub fn note_merge_sent(record: &mut BranchRecord, number: PullNumber, entry: &QueueEntry) {
    let Readiness::Ready(tree) = &entry.readiness else { return };
    record.sent.retain(|sent| sent.number != number);
    record.sent.push(SentMerge { number, head: entry.bid.head.clone(), tree: tree.clone() });
    record.sent.drain(..record.sent.len().saturating_sub(SENT_KEPT));
}

pub fn note_merge_attempt(
    record: &mut BranchRecord,
    number: PullNumber,
    entry: &QueueEntry,
    attempt: &MergeAttempt,
    now: Timestamp,
) {
    if matches!(attempt, MergeAttempt::HeadMoved | MergeAttempt::Refused(_)) {
        record.sent.retain(|sent| sent.number != number);
    }
    let is_moving = |message: &str| message.to_lowercase().contains("was modified");
    let reason = match attempt {
        MergeAttempt::Merged(replaced) => {
            record.replaced = Some((replaced.clone(), now));
            record.batching.note_merge();
            return;
        }
        // The pull request's next reading changes its entry. If it never does, the turn has its deadline.
        MergeAttempt::HeadMoved => return,
        MergeAttempt::BatchIsOutdated => return record.batching.note_stopped(),
        MergeAttempt::Refused(message) if is_moving(message) => return,
        MergeAttempt::Refused(message) if is_passing_refusal(message) => AsideReason::AwaitsCheck(message.clone()),
        MergeAttempt::Refused(message) => {
            delay(record, number, entry, now).state = DelayState::Refused(message.clone());
            return;
        }
        MergeAttempt::Failed(error) => AsideReason::MergeFailed(error.clone()),
        MergeAttempt::Blocked => AsideReason::AwaitsCheck("blocked by the branch's rules".into()),
        MergeAttempt::StatusesNotShown => AsideReason::StatusesNotShown,
    };
    let delay = delay(record, number, entry, now);
    if delay.tries >= QUICK_TRIES || matches!(reason, AsideReason::AwaitsCheck(_)) {
        step_aside(delay, reason, now);
    }
}

#[cfg(test)]
mod tests {
    use super::is_passing_refusal;

    #[test]
    fn a_refusal_passes_only_if_nobody_has_to_act() {
        for (message, passes) in [
            ("Required status check \"docs\" is expected.", true),
            ("Required status check \"find failing tests\" is in progress.", true),
            ("2 of 3 required status checks have not succeeded: 1 expected and 1 pending.", true),
            ("Repository rule violations found\n\nRequired status check \"docs\" is queued.\n\n", true),
            ("Merge already in progress", true),
            ("Required status check \"docs\" is failing.", false),
            ("At least 1 approving review is required. Required status check \"docs\" is expected.", false),
            ("Changes must be made through the merge queue", false),
        ] {
            assert_eq!(is_passing_refusal(message), passes, "{message}");
        }
    }
}
