//! What is known of a branch's commits: each job's result on them, and which of them are blamed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{
    Admission, AttemptState, Certainty, CommitRange, JobName, ListedCommit, Plan, Round, RoundJob, SearchOutcome, Sha,
    Subject, numbers,
};
use crate::policy::{Breakage, Progress};

/// The run that tells most about one job on one commit.
pub struct CommitResult<'a> {
    pub round: &'a Round,
    pub job: &'a RoundJob,
    /// The job has both passed and failed there.
    pub is_disputed: bool,
}

/// How much a run tells of a commit; the least sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    NotRun,
    Lost,
    ResultBeforeMerge,
    UnderWay,
    Result,
}

/// By job, from the `rounds` that had the commit or its tree. A job's latest result on the commit itself counts most.
pub fn commit_results<'a>(commit: &Sha, rounds: &'a [Round]) -> Vec<CommitResult<'a>> {
    let mut runs = BTreeMap::<&JobName, Vec<_>>::new();
    for round in rounds.iter().filter(|round| is_as_the_branch_has_it(&round.plan)) {
        for job in &round.jobs {
            if let Some(weight) = weight(commit, round, job) {
                runs.entry(&job.card.name).or_default().push((weight, round, job));
            }
        }
    }
    let result = |runs: Vec<(Weight, &'a Round, &'a RoundJob)>| {
        let has = |state| runs.iter().any(|(.., job)| job.state() == state);
        let is_disputed = has(AttemptState::Passed) && has(AttemptState::Failed);
        let &(_, round, job) = runs.iter().max_by_key(|(weight, _, job)| (weight, job.latest().map(|it| it.id)))?;
        Some(CommitResult { round, job, is_disputed })
    };
    runs.into_values().filter_map(result).collect()
}

/// Whether the round ran whole jobs of the branch's own, and not with a dependency's earlier commits.
fn is_as_the_branch_has_it(plan: &Plan) -> bool {
    let searches_a_dependency = plan.is_search() && plan.admission != Admission::Trusted;
    let has_present_dependencies =
        plan.code().is_some_and(|code| code.dependencies.iter().all(|pin| code.base.dependencies.contains(pin)));
    has_present_dependencies && !searches_a_dependency && !plan.is_tried()
}

/// Absent if the run says nothing of the commit.
fn weight(commit: &Sha, round: &Round, job: &RoundJob) -> Option<Weight> {
    let is_result = matches!(job.state(), AttemptState::Passed | AttemptState::Failed);
    if !round.plan.subject.is_target() {
        // A job with `history` reads more than the tree.
        let reads_the_same = !job.card.history || round.plan.code()?.sources.commit == *commit;
        return (is_result && reads_the_same).then_some(Weight::ResultBeforeMerge);
    }
    match job.state() {
        _ if is_result => Some(Weight::Result),
        AttemptState::Error => Some(Weight::Lost),
        state if state.has_ended() => Some(Weight::NotRun),
        // A round that only reruns cases has no attempt of the job.
        _ => (round.is_live() && (job.latest().is_some() || !round.plan.is_search())).then_some(Weight::UnderWay),
    }
}

/// Why the round ran, to follow a job's state.
pub fn occasion(plan: &Plan) -> String {
    match &plan.subject {
        Subject::Control if plan.is_search() => "in the search for a culprit".into(),
        Subject::Control => "in a control".into(),
        Subject::Merged(number) => format!("after the merge of #{number}"),
        Subject::Schedule(_) => "on schedule".into(),
        Subject::Pull(number) => format!("on the same tree, in #{number}"),
        Subject::Batch(members) => format!("on the same tree, in the batch of {}", numbers(members)),
        Subject::Group(members) => format!("on the same tree, in the merge group of {}", numbers(members)),
        Subject::Local => "in a local run".into(),
    }
}

/// What the searches for culprits say of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CommitMark {
    /// It is in a range with which a cause came, or landed together with a culprit.
    Suspect,
    /// A job fails with it and passes before it, but a flaky test could look the same.
    LikelyCulprit,
    /// It broke a job.
    Culprit,
}

/// The ranges of which one has brought the cause, as far as they are narrowed down. None if no commit is at fault.
pub fn suspects(breakage: &Breakage) -> Vec<CommitRange> {
    let trace = match breakage.pursuit().progress() {
        Progress::Unlisted => return Vec::new(),
        Progress::Searching(search) => return search.suspects(),
        Progress::Over(trace) => trace,
    };
    match &trace.outcome {
        SearchOutcome::Culprit(landing, _) => vec![CommitRange {
            dependency: landing.dependency.clone(),
            good: landing.before.clone(),
            bad: landing.commit.clone(),
        }],
        SearchOutcome::Narrowed(ranges, _) if !ranges.is_empty() => ranges.clone(),
        SearchOutcome::Narrowed(..) | SearchOutcome::NotSearched | SearchOutcome::Running => trace.ranges.clone(),
        SearchOutcome::OldPassFails(..)
        | SearchOutcome::Older(_)
        | SearchOutcome::Flaky
        | SearchOutcome::NotReproduced => Vec::new(),
    }
}

/// `commits` are the branch's first parents, newest first.
pub fn commit_marks<'a>(commits: &'a [ListedCommit], breakages: &[Breakage]) -> BTreeMap<&'a Sha, CommitMark> {
    let mut marks = BTreeMap::new();
    for breakage in breakages {
        let of_last = match breakage.trace().map(|trace| trace.outcome) {
            Some(SearchOutcome::Culprit(_, Certainty::Shown)) => CommitMark::Culprit,
            Some(SearchOutcome::Culprit(_, Certainty::Likely)) => CommitMark::LikelyCulprit,
            _ => CommitMark::Suspect,
        };
        for CommitRange { good, bad, .. } in suspects(breakage).iter().filter(|range| range.dependency.is_none()) {
            let all = commits.iter().map(|listed| &listed.commit);
            for commit in all.skip_while(|commit| *commit != bad).take_while(|commit| *commit != good) {
                let mark = if commit == bad { of_last } else { CommitMark::Suspect };
                let strongest = marks.entry(commit).or_insert(mark);
                *strongest = mark.max(*strongest);
            }
        }
    }
    marks
}
