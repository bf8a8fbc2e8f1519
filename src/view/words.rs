//! The words for programs, in the API, the metrics and the command line's JSON. A released word never changes.

use super::job::RerunSide;
use crate::model::{AttemptState, Blame, BlamedCause, Certainty, Origin, RerunWork, Trigger, Verdict};

pub fn verdict_word(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Uninspected => "uninspected",
        Verdict::Draft => "draft",
        Verdict::Wip => "wip",
        Verdict::Unwatched => "unwatched",
        Verdict::Starting | Verdict::Running => "running",
        Verdict::Troubled(_) | Verdict::Flooded(_) => "troubled",
        Verdict::Exhausted => "exhausted",
        Verdict::Cancelled(_) => "cancelled",
        Verdict::Conflict => "conflict",
        Verdict::BadJobFile => "bad_job_file",
        // To a program these are alike: red, and for the author to mend.
        Verdict::Failed | Verdict::BadJobChange | Verdict::Unusable => "failed",
        Verdict::Errored => "error",
        Verdict::Blocked => "blocked",
        Verdict::Passed => "passed",
        Verdict::NothingToTest => "nothing_to_test",
        Verdict::Overridden => "overridden",
        Verdict::Stale(_) => "stale",
    }
}

/// A round's `state` in the API, which has one word for all that is green.
pub fn round_state_word(outcome: &Verdict) -> &'static str {
    verdict_word(if outcome.is_green() { &Verdict::Passed } else { outcome })
}

pub fn trigger_word(trigger: &Trigger) -> &'static str {
    match trigger {
        Trigger::First => "first",
        Trigger::Resumed => "resumed",
        Trigger::Retry => "retry",
        Trigger::TargetMoved => "target_moved",
        Trigger::TargetMended => "target_mended",
        Trigger::MergeQueue | Trigger::Batch(_) => "merge_queue",
        Trigger::Search => "search",
        Trigger::Confirmation(_) => "confirmation",
        Trigger::Unblocked => "unblocked",
        Trigger::Requested(_) => "requested",
    }
}

pub fn origin_word(origin: &Origin) -> &'static str {
    match origin {
        Origin::Label(_) => "label",
        Origin::Comment(_) => "comment",
        Origin::Review(_) => "review",
        Origin::Button(_) => "button",
    }
}

/// Absent for the blames that name nobody's code.
pub fn certainty_word(blamed: &BlamedCause) -> Option<&'static str> {
    match blamed.blame {
        Blame::Change { .. } | Blame::Target { .. } | Blame::Dependency { .. } => Some(match blamed.certainty {
            Certainty::Likely => "likely",
            Certainty::Shown => "shown",
        }),
        Blame::Flaky { .. } | Blame::Infrastructure | Blame::Unknown { .. } => None,
    }
}

pub fn rerun_word(work: &RerunWork) -> &'static str {
    match work {
        RerunWork::Cases(_) => "cases",
        RerunWork::Step => "step",
        RerunWork::LaterSteps { .. } => "later_steps",
    }
}

pub fn side_word(side: RerunSide) -> &'static str {
    match side {
        RerunSide::Own => "own",
        RerunSide::Target => "target",
    }
}

pub fn job_icon(state: AttemptState) -> &'static str {
    match state {
        AttemptState::Passed => "✅",
        AttemptState::Failed => "❌",
        AttemptState::Error => "⚠️",
        AttemptState::Running => "🔄",
        AttemptState::Waiting | AttemptState::Submitting | AttemptState::Queued => "⏳",
        AttemptState::Cancelled => "🚫",
        AttemptState::Skipped => "➖",
        AttemptState::Blocked => "⛔",
    }
}
