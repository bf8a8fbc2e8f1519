//! The words for programs, in the API, the metrics and the command line's JSON. A released word never changes.

use crate::model::{AttemptState, Blame, BlamedCause, Certainty, Origin, RerunWork, Trigger, Verdict, words};

words! {
    /// What the tests of a pull request or a round have come to.
    VerdictWord {
        /// A required job failed, or the pull request breaks the job file or cannot be checked out.
        Failed = "failed",
        /// It does not merge into its target.
        Conflict = "conflict",
        /// No required job failed, but the machinery did.
        Error = "error",
        /// The target's job file is broken.
        BadJobFile = "bad_job_file",
        /// A round is due, but something keeps it from starting.
        Troubled = "troubled",
        /// No required job failed, but one may not run on this head.
        Blocked = "blocked",
        /// The head has had all its automatic rounds.
        Exhausted = "exhausted",
        /// A round is due or under way.
        Running = "running",
        /// A maintainer has yet to let its code run.
        Uninspected = "uninspected",
        /// Its pass no longer counts.
        Stale = "stale",
        /// Its round was cancelled.
        Cancelled = "cancelled",
        /// Every job that holds it back is overridden.
        Overridden = "overridden",
        /// Every required job passed.
        Passed = "passed",
        /// No job applies to its changes.
        NothingToTest = "nothing_to_test",
        /// It is a draft.
        Draft = "draft",
        /// It is marked as work in progress.
        Wip = "wip",
        /// Its target is not tested.
        Unwatched = "unwatched",
    }
}

words! {
    /// Why a round started.
    TriggerWord {
        /// It is the first of its code.
        First = "first",
        /// A hold or a close had cancelled the last round.
        Resumed = "resumed",
        /// The machinery had failed.
        Retry = "retry",
        /// The target has moved.
        TargetMoved = "target_moved",
        /// The target, which was at fault, passes again.
        TargetMended = "target_mended",
        /// Automerge tests it before merging, or has found it to break a batch.
        MergeQueue = "merge_queue",
        /// It is a step of the search for a culprit.
        Search = "search",
        /// It confirms a culprit, on that commit's parent.
        Confirmation = "confirmation",
        /// A `run` command has made a job pass that had blocked others.
        Unblocked = "unblocked",
        /// A person asked for it.
        Requested = "requested",
    }
}

words! {
    /// How a person told the bot.
    OriginWord {
        /// By a label.
        Label = "label",
        /// By a command in a comment.
        Comment = "comment",
        /// By a review.
        Review = "review",
        /// By a button.
        Button = "button",
    }
}

words! {
    /// What an attempt runs in the workspace of another.
    WorkWord {
        /// The failed cases.
        Cases = "cases",
        /// The failed step.
        Step = "step",
        /// The steps after a failure that was excused.
        LaterSteps = "later_steps",
    }
}

pub fn verdict_word(verdict: &Verdict) -> VerdictWord {
    match verdict {
        Verdict::Uninspected => VerdictWord::Uninspected,
        Verdict::Draft => VerdictWord::Draft,
        Verdict::Wip => VerdictWord::Wip,
        Verdict::Unwatched => VerdictWord::Unwatched,
        Verdict::Starting | Verdict::Running => VerdictWord::Running,
        Verdict::Troubled(_) | Verdict::Flooded(_) => VerdictWord::Troubled,
        Verdict::Exhausted => VerdictWord::Exhausted,
        Verdict::Cancelled(_) => VerdictWord::Cancelled,
        Verdict::Conflict => VerdictWord::Conflict,
        Verdict::BadJobFile => VerdictWord::BadJobFile,
        // To a program these are alike: red, and for the author to mend.
        Verdict::Failed | Verdict::BadJobChange | Verdict::Unusable => VerdictWord::Failed,
        Verdict::Errored => VerdictWord::Error,
        Verdict::Blocked => VerdictWord::Blocked,
        Verdict::Passed => VerdictWord::Passed,
        Verdict::NothingToTest => VerdictWord::NothingToTest,
        Verdict::Overridden => VerdictWord::Overridden,
        Verdict::Stale(_) => VerdictWord::Stale,
    }
}

/// A round's `state` in the API, which has one word for all that is green.
pub fn round_state_word(outcome: &Verdict) -> VerdictWord {
    verdict_word(if outcome.is_green() { &Verdict::Passed } else { outcome })
}

pub fn trigger_word(trigger: &Trigger) -> TriggerWord {
    match trigger {
        Trigger::First => TriggerWord::First,
        Trigger::Resumed => TriggerWord::Resumed,
        Trigger::Retry => TriggerWord::Retry,
        Trigger::TargetMoved => TriggerWord::TargetMoved,
        Trigger::TargetMended => TriggerWord::TargetMended,
        Trigger::MergeQueue | Trigger::Batch(_) => TriggerWord::MergeQueue,
        Trigger::Search => TriggerWord::Search,
        Trigger::Confirmation(_) => TriggerWord::Confirmation,
        Trigger::Unblocked => TriggerWord::Unblocked,
        Trigger::Requested(_) => TriggerWord::Requested,
    }
}

pub fn origin_word(origin: &Origin) -> OriginWord {
    match origin {
        Origin::Label(_) => OriginWord::Label,
        Origin::Comment(_) => OriginWord::Comment,
        Origin::Review(_) => OriginWord::Review,
        Origin::Button(_) => OriginWord::Button,
    }
}

/// Absent for the blames that name nobody's code.
pub fn certainty_word(blamed: &BlamedCause) -> Option<Certainty> {
    match blamed.blame {
        Blame::Change { .. } | Blame::Target { .. } | Blame::Dependency { .. } => Some(blamed.certainty),
        Blame::Flaky { .. } | Blame::Infrastructure | Blame::Unknown { .. } => None,
    }
}

pub fn rerun_word(work: &RerunWork) -> WorkWord {
    match work {
        RerunWork::Cases(_) => WorkWord::Cases,
        RerunWork::Step => WorkWord::Step,
        RerunWork::LaterSteps { .. } => WorkWord::LaterSteps,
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
