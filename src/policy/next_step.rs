//! The one thing that a pull request's readers should do now.

use std::collections::BTreeSet;

use crate::model::{
    Admission, AttemptState, Blame, BlamedCause, Certainty, Diagnosis, Flood, Inspection, Label, MergeState, Pull,
    Round, RoundJob, Sha, Standing, Verdict,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NextStep {
    /// The pull request is merged or closed.
    Nothing,
    /// A maintainer grants these commits.
    Inspect(Vec<Sha>),
    AwaitTrustLookup,
    MarkReady,
    RemoveWipLabel,
    ChooseAnotherTarget,
    /// The conversation is too long to be read.
    OpenAnother,
    /// It is too long to be read while the quota is low.
    AwaitQuota,
    /// The round cannot be prepared, and is tried again by itself.
    AwaitStart,
    AwaitRound,
    ResolveConflict,
    /// Testing starts by itself afterwards, unless the pull request is parked.
    MendTargetJobFile(Option<Parked>),
    MendOwnJobFile,
    MendCheckout,
    /// A required job may run only on code from trusted people.
    ReopenFromOwnBranch,
    /// What blocked a required job is no longer in its way.
    RetestBlockedJobs,
    /// With how sure it is that the change is at fault.
    PushFix(Certainty),
    AwaitTargetFix,
    AwaitDependencyFix,
    /// The target or a dependency is at fault, and no round will start by itself when it is mended.
    RetestOnceMended(Parked),
    RetestFlaky,
    FixOrRetest,
    TellOperator,
    AwaitQueueRetest,
    Retest,
    AddressReview,
    GetApprovals,
    /// Another pull request with the same head keeps a status from being green.
    SettleTwins,
    MergeByHand,
    MergeOrAskForIt,
    AwaitMerge,
    AwaitReturnToQueue,
    ClearMergeObstacle,
}

/// Why no round of an inspected head starts by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parked {
    Wip,
    Draft,
    /// It has had all its automatic rounds, or its target is no longer tested.
    Otherwise,
}

/// Whose fault all the causes of a round are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Change,
    Target,
    Dependency,
    Flaky,
    Infrastructure,
    /// The causes disagree, or the blame of one is not known.
    Mixed,
}

impl Fault {
    pub fn of(diagnosis: &Diagnosis) -> Self {
        let mut faults = diagnosis.causes.iter().map(|cause| match cause.blame {
            Blame::Change { .. } => Self::Change,
            Blame::Target { .. } => Self::Target,
            Blame::Dependency { .. } => Self::Dependency,
            Blame::Flaky { .. } => Self::Flaky,
            Blame::Infrastructure => Self::Infrastructure,
            Blame::Unknown { .. } => Self::Mixed,
        });
        let first = faults.next().unwrap_or(Self::Mixed);
        if diagnosis.more == 0 && faults.all(|fault| fault == first) { first } else { Self::Mixed }
    }
}

/// All that the next step depends on.
#[derive(Clone, Copy)]
pub struct NextStepFacts<'a> {
    pub pull: &'a Pull,
    pub wip_label: &'a Label,
    pub standing: &'a Standing,
    /// The round that the verdict is of, as the verdict counts it.
    pub round: Option<&'a Round>,
    /// Of that round.
    pub diagnosis: Option<&'a Diagnosis>,
}

/// Names the first thing that is missing, in the order inspection, tests, review, merge.
///
/// It promises that something happens by itself only where it can: a parked pull request is promised no round, and
/// one with a twin is promised no merge.
pub fn next_step(facts: NextStepFacts) -> NextStep {
    let standing = facts.standing;
    if matches!(standing.merge, MergeState::Merged(_) | MergeState::Closed) {
        return NextStep::Nothing;
    }
    match &standing.inspection {
        // No grant would be read.
        _ if matches!(standing.verdict, Verdict::Flooded(_)) => after_inspection(facts),
        Inspection::Awaited(commits) => NextStep::Inspect(commits.clone()),
        Inspection::Unknown => NextStep::AwaitTrustLookup,
        Inspection::Cleared(_) => after_inspection(facts),
    }
}

fn after_inspection(facts: NextStepFacts) -> NextStep {
    let standing = facts.standing;
    match standing.verdict {
        Verdict::Uninspected => NextStep::Inspect(vec![facts.pull.head.clone()]),
        Verdict::Draft => NextStep::MarkReady,
        Verdict::Wip => NextStep::RemoveWipLabel,
        Verdict::Unwatched => NextStep::ChooseAnotherTarget,
        Verdict::Flooded(Flood::TooLong) => NextStep::OpenAnother,
        Verdict::Flooded(Flood::TooLongForNow) => NextStep::AwaitQuota,
        Verdict::Troubled(_) => NextStep::AwaitStart,
        Verdict::Starting | Verdict::Running => NextStep::AwaitRound,
        Verdict::Conflict => NextStep::ResolveConflict,
        Verdict::BadJobFile => NextStep::MendTargetJobFile(parked(facts)),
        Verdict::BadJobChange => NextStep::MendOwnJobFile,
        Verdict::Unusable => NextStep::MendCheckout,
        Verdict::Blocked if facts.round.is_some_and(bars_a_required_job) => NextStep::ReopenFromOwnBranch,
        Verdict::Blocked => NextStep::RetestBlockedJobs,
        Verdict::Failed => after_failure(facts),
        Verdict::Errored => NextStep::TellOperator,
        Verdict::Stale(_) => after_staleness(standing),
        Verdict::Cancelled(_) | Verdict::Exhausted => NextStep::Retest,
        Verdict::Passed | Verdict::NothingToTest | Verdict::Overridden => after_pass(standing),
    }
}

fn after_failure(facts: NextStepFacts) -> NextStep {
    if let Some(certainty) = facts.diagnosis.and_then(fault_of_the_change) {
        return NextStep::PushFix(certainty);
    }
    match (facts.diagnosis.map_or(Fault::Mixed, Fault::of), parked(facts)) {
        (Fault::Target | Fault::Dependency, Some(parked)) => NextStep::RetestOnceMended(parked),
        (Fault::Target, None) => NextStep::AwaitTargetFix,
        (Fault::Dependency, None) => NextStep::AwaitDependencyFix,
        (Fault::Flaky, _) => NextStep::RetestFlaky,
        (Fault::Change | Fault::Infrastructure | Fault::Mixed, _) => NextStep::FixOrRetest,
    }
}

/// Present if the change is why every red job fails. A flake beside its fault in the same job changes nothing.
fn fault_of_the_change(diagnosis: &Diagnosis) -> Option<Certainty> {
    let (own, others): (Vec<_>, Vec<_>) =
        diagnosis.causes.iter().partition(|blamed| matches!(blamed.blame, Blame::Change { .. }));
    let is_flake_beside = |other: &&BlamedCause| {
        let fails_anyway = |job| own.iter().any(|blamed| blamed.jobs.contains(job));
        matches!(other.blame, Blame::Flaky { .. }) && other.jobs.iter().all(fails_anyway)
    };
    if own.is_empty() || diagnosis.more > 0 || !others.iter().all(is_flake_beside) {
        return None;
    }
    let is_shown = own.iter().any(|blamed| blamed.certainty == Certainty::Shown);
    Some(if is_shown { Certainty::Shown } else { Certainty::Likely })
}

fn after_staleness(standing: &Standing) -> NextStep {
    match standing.merge {
        MergeState::Queued { .. } if standing.twins.is_empty() => NextStep::AwaitQueueRetest,
        MergeState::Aside(_) if standing.twins.is_empty() => NextStep::AwaitReturnToQueue,
        MergeState::Queued { .. }
        | MergeState::Aside(_)
        | MergeState::ByHand
        | MergeState::Offered
        | MergeState::Barred(_)
        | MergeState::Asked
        | MergeState::GitHubQueue(_)
        | MergeState::Refused(_)
        | MergeState::Merged(_)
        | MergeState::Closed => NextStep::Retest,
    }
}

fn after_pass(standing: &Standing) -> NextStep {
    if !standing.review.objectors.is_empty() {
        return NextStep::AddressReview;
    } else if !standing.review.is_satisfied() {
        return NextStep::GetApprovals;
    } else if !standing.twins.is_empty() {
        return NextStep::SettleTwins;
    }
    match &standing.merge {
        MergeState::ByHand => NextStep::MergeByHand,
        MergeState::Offered => NextStep::MergeOrAskForIt,
        MergeState::GitHubQueue(place) if place.is_out() => NextStep::ClearMergeObstacle,
        MergeState::Queued { .. } | MergeState::GitHubQueue(_) => NextStep::AwaitMerge,
        MergeState::Aside(_) => NextStep::AwaitReturnToQueue,
        MergeState::Barred(_) | MergeState::Asked | MergeState::Refused(_) => NextStep::ClearMergeObstacle,
        MergeState::Merged(_) | MergeState::Closed => NextStep::Nothing,
    }
}

fn parked(facts: NextStepFacts) -> Option<Parked> {
    if !facts.standing.is_parked {
        None
    } else if facts.pull.has(facts.wip_label) {
        Some(Parked::Wip)
    } else if facts.pull.draft {
        Some(Parked::Draft)
    } else {
        Some(Parked::Otherwise)
    }
}

/// Whether a required job, or a need that blocks one, may not run on this head. No retest changes that.
pub fn bars_a_required_job(round: &Round) -> bool {
    if round.plan.admission == Admission::Trusted {
        return false;
    }
    let mut seen = BTreeSet::new();
    let mut open: Vec<_> = round.jobs.iter().filter(|job| job.card.required).collect();
    while let Some(job) = open.pop() {
        if job.state() != AttemptState::Blocked {
            continue;
        } else if job.card.unpinned || was_denied_secrets(job) {
            return true;
        }
        let needs = job.card.needs.iter().filter(|need| seen.insert(*need));
        open.extend(needs.filter_map(|need| round.job(need)));
    }
    false
}

/// A job's card does not say whether it uses secrets, so the note of its blocked attempt is all that tells.
fn was_denied_secrets(job: &RoundJob) -> bool {
    let note = job.latest().and_then(|attempt| attempt.note.as_deref());
    note.is_some_and(|note| note.starts_with("it uses secrets"))
}
