//! The words by which an operator's templates tell states apart. The built-in templates need none of them.
//!
//! A template that does not know a word falls into its last branch, which in a notice is "passes now". So the words
//! for verdicts are those of version 0.1.0 for good, and a newer state gets the nearest one that is not greener.

use serde::Serialize;

use crate::model::{
    Answer, AsideReason, Basis, Blame, COMMAND_PREFIX, CancelReason, Flakiness, Inspection, LabelRefusal,
    MOST_COMMAND_BYTES, MOST_OUTSIDER_RETESTS, MergeBar, MergeOutcome, MergeState, PullState, Refusal, StaleReason,
    Standing, StatusState, Unsettled, Upstream, Verdict, clip, overrides_line,
};
use crate::view::{Fault, Progress, PullFacts, flood_text};

/// The part of a pull request's view that is there to be compared.
#[derive(Clone, Debug, Serialize)]
pub(super) struct PullWords {
    verdict: &'static str,
    /// Why it is stale or cancelled, or the newer state for which `verdict` stands.
    reason: &'static str,
    /// What stops the round, or who cancelled it.
    detail: String,
    inspection: &'static str,
    /// The commands that grant what is awaited.
    inspect_commands: String,
    label_refusal: Option<&'static str>,
    merge: &'static str,
    /// What bars the merge, why it has stepped aside, or how a merge turned out.
    merge_reason: &'static str,
    merge_detail: String,
    queue_ahead: usize,
    /// The blame of all causes if they agree, and else `mixed`.
    fault: &'static str,
}

impl PullWords {
    pub fn new(facts: PullFacts) -> Self {
        let standing = facts.standing;
        let (verdict, reason, detail) = verdict(standing);
        let (merge, merge_reason, merge_detail) = merge(standing);
        let (inspection, awaited) = match &standing.inspection {
            Inspection::Cleared(_) => ("cleared", &[][..]),
            Inspection::Awaited(commits) => ("awaited", &commits[..]),
            Inspection::Unknown => ("unknown", &[][..]),
        };
        let inspect_commands = awaited.iter().map(|sha| format!("{COMMAND_PREFIX} inspect {sha}"));
        Self {
            verdict,
            reason,
            detail,
            inspection,
            inspect_commands: Vec::from_iter(inspect_commands).join("\n"),
            label_refusal: facts.label_refusal.filter(|_| !awaited.is_empty()).map(label_refusal),
            merge,
            merge_reason,
            merge_detail,
            queue_ahead: if let MergeState::Queued { ahead, .. } = standing.merge { ahead } else { 0 },
            fault: fault(facts),
        }
    }
}

/// With its reason and its detail.
fn verdict(standing: &Standing) -> (&'static str, &'static str, String) {
    let plain = |word| (word, "", String::new());
    let because = |word, reason| (word, reason, String::new());
    match &standing.verdict {
        Verdict::Uninspected => plain("uninspected"),
        Verdict::Draft => plain("draft"),
        Verdict::Wip => plain("wip"),
        Verdict::Unwatched => plain("unwatched"),
        Verdict::Starting | Verdict::Running => plain("running"),
        Verdict::Troubled(trouble) => ("troubled", "", clip(trouble, 2000)),
        Verdict::Flooded(flood) => ("troubled", "flooded", flood_text(*flood)),
        Verdict::Exhausted => plain("exhausted"),
        Verdict::Cancelled(CancelReason::Asked(by)) => ("cancelled", "asked", by.to_string()),
        Verdict::Cancelled(CancelReason::Superseded) => because("cancelled", "superseded"),
        Verdict::Cancelled(CancelReason::Closed) => because("cancelled", "closed"),
        Verdict::Cancelled(CancelReason::Held) => because("cancelled", "held"),
        Verdict::Cancelled(CancelReason::Distrusted) => because("cancelled", "distrusted"),
        Verdict::Cancelled(CancelReason::Unwanted) => because("cancelled", "unwanted"),
        Verdict::Cancelled(CancelReason::Overdue) => because("cancelled", "overdue"),
        Verdict::Conflict => plain("conflict"),
        Verdict::BadJobFile => plain("bad_job_file"),
        Verdict::BadJobChange => because("failed", "bad_job_change"),
        Verdict::Unusable => because("failed", "unusable"),
        Verdict::Failed => plain("failed"),
        Verdict::Errored => plain("errored"),
        Verdict::Blocked => plain("blocked"),
        Verdict::Passed | Verdict::NothingToTest | Verdict::Overridden if !standing.twins.is_empty() => {
            because("running", "twins")
        }
        Verdict::Passed => plain("passed"),
        Verdict::Overridden => ("passed", "overridden", overrides_line(&standing.overrides)),
        Verdict::NothingToTest => plain("nothing_to_test"),
        Verdict::Stale(StaleReason::Age) => because("stale", "age"),
        Verdict::Stale(StaleReason::TargetMoved) => because("stale", "target_moved"),
        Verdict::Stale(StaleReason::NewJob) => because("stale", "new_job"),
        Verdict::Stale(StaleReason::Labels) => because("stale", "labels"),
    }
}

/// With its reason and its detail.
fn merge(standing: &Standing) -> (&'static str, &'static str, String) {
    let plain = |word| (word, "", String::new());
    let because = |word, reason| (word, reason, String::new());
    match &standing.merge {
        MergeState::ByHand => plain("by_hand"),
        MergeState::Offered => plain("offered"),
        MergeState::Barred(MergeBar::UntrustedLabel) => because("barred", "untrusted_label"),
        MergeState::Barred(MergeBar::LabelBeforeRetarget) => because("barred", "label_before_retarget"),
        MergeState::Barred(MergeBar::Stacked) => because("barred", "stacked"),
        MergeState::Barred(MergeBar::UnpinnedJob(job)) => ("barred", "unpinned_job", job.to_string()),
        MergeState::Barred(MergeBar::DependsOn(url)) => ("barred", "depends_on", clip(url, 200)),
        MergeState::Barred(MergeBar::Exhausted) => because("barred", "exhausted"),
        MergeState::Asked | MergeState::Queued { .. } if !standing.twins.is_empty() => because("aside", "twins"),
        MergeState::Asked => plain("asked"),
        MergeState::Queued { .. } => plain("queued"),
        MergeState::Aside(AsideReason::CannotStart(error)) => ("aside", "cannot_start", clip(error, 500)),
        MergeState::Aside(AsideReason::RetestStuck) => because("aside", "retest_stuck"),
        MergeState::Aside(AsideReason::NoAnswer) => because("aside", "no_answer"),
        MergeState::Aside(AsideReason::StatusesNotShown) => because("aside", "statuses_not_shown"),
        MergeState::Aside(AsideReason::MergeFailed(error)) => ("aside", "merge_failed", clip(error, 500)),
        MergeState::Aside(AsideReason::AwaitsCheck(message)) => ("aside", "awaits_check", clip(message, 500)),
        MergeState::GitHubQueue(place) if place.is_out() => ("refused", "github_queue", standing.waits_for()),
        MergeState::GitHubQueue(_) => because("queued", "github_queue"),
        MergeState::Refused(message) => ("refused", "", clip(message, 500)),
        MergeState::Merged(None) => plain("merged"),
        MergeState::Merged(Some(MergeOutcome::ByHand)) => because("merged", "by_hand"),
        MergeState::Merged(Some(MergeOutcome::AsTested)) => because("merged", "as_tested"),
        MergeState::Merged(Some(MergeOutcome::NotAsTested)) => because("merged", "not_as_tested"),
        MergeState::Closed => plain("closed"),
    }
}

fn fault(facts: PullFacts) -> &'static str {
    match facts.fault() {
        // For these two, templates promise a round by itself.
        Fault::Target | Fault::Dependency if facts.standing.is_parked => "mixed",
        Fault::Target => "target",
        Fault::Dependency => "dependency",
        Fault::Change => "change",
        Fault::Flaky => "flaky",
        Fault::Infrastructure => "infrastructure",
        Fault::Mixed => "mixed",
    }
}

fn label_refusal(refusal: LabelRefusal) -> &'static str {
    match refusal {
        LabelRefusal::TurnedOff => "turned_off",
        LabelRefusal::Untrusted => "untrusted",
        LabelRefusal::HeadNotSeenBefore => "head_not_seen_before",
        LabelRefusal::ForcePushed => "force_pushed",
        LabelRefusal::TooSoon => "too_soon",
        LabelRefusal::Retargeted => "retargeted",
    }
}

pub(super) fn notice(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Passed | Verdict::Overridden => "passed",
        Verdict::NothingToTest => "nothing_to_test",
        Verdict::Conflict => "conflict",
        Verdict::BadJobFile => "bad_job_file",
        Verdict::Failed | Verdict::BadJobChange | Verdict::Unusable => "failed",
        Verdict::Errored
        | Verdict::Uninspected
        | Verdict::Draft
        | Verdict::Wip
        | Verdict::Unwatched
        | Verdict::Starting
        | Verdict::Flooded(_)
        | Verdict::Troubled(_)
        | Verdict::Exhausted
        | Verdict::Running
        | Verdict::Cancelled(_)
        | Verdict::Blocked
        | Verdict::Stale(_) => "errored",
    }
}

/// With its detail.
pub(super) fn answer(answer: &Answer) -> (&'static str, String) {
    let plain = |word| (word, String::new());
    match answer {
        Answer::Accepted => plain("accepted"),
        Answer::Help => plain("help"),
        Answer::Refused(Refusal::Unknown(word)) => ("unknown", clip(word, 100)),
        Answer::Refused(Refusal::NoJobFile) => ("unknown", "try-jobs".into()),
        Answer::Refused(Refusal::Usage(form)) => ("usage", clip(form, 100)),
        Answer::Refused(Refusal::NotAFullSha) => plain("not_a_full_sha"),
        Answer::Refused(Refusal::NotTheHead(commit)) => ("not_the_head", commit.short().into()),
        Answer::Refused(Refusal::Edited) => plain("edited"),
        Answer::Refused(Refusal::Retargeted) => plain("retargeted"),
        Answer::Refused(Refusal::Closed) => plain("closed"),
        Answer::Refused(Refusal::Uninspected) => plain("uninspected"),
        Answer::Refused(Refusal::Held) => plain("held"),
        Answer::Refused(Refusal::NothingRuns) => plain("nothing_runs"),
        Answer::Refused(Refusal::NoSuchJob(pattern)) => ("no_such_job", clip(pattern, 100)),
        Answer::Refused(Refusal::NotAnOverrider) => ("usage", "by one of the overriders".into()),
        Answer::Refused(Refusal::OverrideTooEarly) => ("usage", "after the last push or change of target".into()),
        Answer::Refused(Refusal::NothingToOverride(pattern)) => ("no_such_job", clip(pattern, 100)),
        Answer::Refused(Refusal::CannotRun) => plain("cannot_run"),
        Answer::Refused(Refusal::TooLong) => ("usage", format!("in at most {MOST_COMMAND_BYTES} bytes")),
        Answer::Refused(Refusal::RetestsSpent) => {
            ("usage", format!("by a maintainer, after an outside author's {MOST_OUTSIDER_RETESTS} retests"))
        }
    }
}

pub(super) fn upstream(upstream: &Upstream) -> &'static str {
    match upstream.found.as_ref().map(|found| &found.pull.state) {
        Some(PullState::Open) => "open",
        Some(PullState::Closed) => "closed",
        Some(PullState::Merged { .. }) => "merged",
        None => "unlisted",
    }
}

pub(super) fn progress(progress: Progress) -> &'static str {
    match progress {
        Progress::Red => "red",
        Progress::Running => "running",
        Progress::Green => "green",
    }
}

pub(super) fn basis(basis: &Basis) -> &'static str {
    match basis {
        Basis::Ready(_) => "ready",
        Basis::Conflict(_) => "conflict",
        Basis::BadJobFile(_) | Basis::BadJobChange(_) => "bad_job_file",
        Basis::Unusable(_) => "unusable",
    }
}

pub(super) fn status(state: StatusState) -> &'static str {
    match state {
        StatusState::Success => "success",
        StatusState::Pending => "pending",
        StatusState::Error => "error",
        StatusState::Failure => "failure",
    }
}

/// Why a cause is flaky, or why its blame is unknown.
pub(super) fn blame_reason(blame: &Blame) -> &'static str {
    match blame {
        Blame::Change { .. } | Blame::Target { .. } | Blame::Dependency { .. } | Blame::Infrastructure => "",
        Blame::Flaky { evidence: Flakiness::PassedBefore } => "passed_before",
        Blame::Flaky { evidence: Flakiness::OnTarget } => "on_target",
        Blame::Flaky { evidence: Flakiness::KnownCases } => "known_cases",
        Blame::Flaky { evidence: Flakiness::Counted } => "counted",
        Blame::Unknown { why: Unsettled::ShownByAnotherJob(_) } => "shown_by_another_job",
        Blame::Unknown { why: Unsettled::Reruns } => "reruns",
        Blame::Unknown { why: Unsettled::ControlsOff } => "controls_off",
        Blame::Unknown { why: Unsettled::ControlPending } => "control_pending",
        Blame::Unknown { why: Unsettled::ControlNotAsked } => "control_not_asked",
        Blame::Unknown { why: Unsettled::ControlDidNotRun } => "control_did_not_run",
        Blame::Unknown { why: Unsettled::ControlFailedOtherwise(_) } => "control_failed_otherwise",
    }
}
