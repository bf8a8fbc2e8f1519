//! A pull request, a notice, a reply and a tracking issue as the templates see them.

use serde::Serialize;

use super::round::Heading;
use super::{Few, RoundFacts, RoundView, Shrink, variant};
use crate::model::*;

/// The labels as this repository calls them.
#[derive(Clone, Debug, Serialize)]
pub struct Names {
    /// Absent where the label grants nothing.
    pub inspected: Option<Label>,
    pub retest: Label,
    pub wip: Label,
    pub stale: Label,
    pub automerge: Label,
}

#[derive(Clone, Copy)]
pub struct PullFacts<'a> {
    pub snapshot: &'a Snapshot,
    pub record: &'a Record,
    /// Why the last inspection label on this head did not count.
    pub label_refusal: Option<LabelRefusal>,
    pub standing: &'a Standing,
    pub names: &'a Names,
    pub is_advisory: bool,
    /// The round that the verdict is of.
    pub round: Option<RoundFacts<'a>>,
    /// The latest round of each distinct `run` command on this head, newest first.
    pub commands: &'a [RoundFacts<'a>],
    pub after_merge: Option<RoundFacts<'a>>,
    /// All the pull request's rounds, oldest first.
    pub rounds: &'a [Round],
}

#[derive(Clone, Debug, Serialize)]
pub struct PullView {
    head: String,
    target: Branch,
    labels: Names,
    is_advisory: bool,
    verdict: String,
    /// Why it is stale or cancelled.
    reason: String,
    /// What stops the round, who cancelled it, or why it is not merged.
    detail: String,
    required: Tally,
    required_count: usize,
    gates: Vec<GateView>,
    inspection: String,
    /// The commands that grant what is awaited.
    inspect_commands: String,
    label_refusal: Option<String>,
    review: ReviewCount,
    is_approved: bool,
    merge: String,
    /// What bars the merge, or how a merge turned out.
    merge_reason: String,
    merge_detail: String,
    queue_ahead: usize,
    retry_at: Option<String>,
    retest_waits: bool,
    /// `change`, `target`, `flaky` or `infrastructure` if all causes agree, and else `mixed`.
    fault: &'static str,
    upstream: Vec<UpstreamView>,
    round: Option<RoundView>,
    command: Option<RoundView>,
    after_merge: Option<RoundView>,
    earlier: Few<Heading>,
}

#[derive(Clone, Debug, Serialize)]
struct GateView {
    state: StatusState,
    description: String,
}

#[derive(Clone, Debug, Serialize)]
struct UpstreamView {
    url: String,
    /// `open`, `closed`, `merged` or `unlisted`.
    state: &'static str,
    head: Option<String>,
}

impl PullView {
    pub fn new(facts: PullFacts) -> Self {
        let PullFacts { snapshot, standing, .. } = facts;
        let command = facts.commands.first().copied();
        let (reason, detail) = match &standing.verdict {
            Verdict::Troubled(trouble) => (String::new(), clip(trouble, 2000)),
            Verdict::Cancelled(reason @ CancelReason::Asked(by)) => (variant(reason), by.to_string()),
            Verdict::Cancelled(reason) => (variant(reason), String::new()),
            Verdict::Stale(reason) => (variant(reason), String::new()),
            _ => Default::default(),
        };
        let (merge_reason, merge_detail) = match &standing.merge {
            MergeState::Barred(bar @ MergeBar::UnpinnedJob(job)) => (variant(bar), job.to_string()),
            MergeState::Barred(bar @ MergeBar::DependsOn(url)) => (variant(bar), clip(url, 200)),
            MergeState::Barred(bar) => (variant(bar), String::new()),
            MergeState::Refused(message) => (String::new(), clip(message, 500)),
            MergeState::Merged(aftermath) => (variant(aftermath), String::new()),
            _ => Default::default(),
        };
        let awaited = if let Inspection::Awaited(commits) = &standing.inspection { &commits[..] } else { &[] };
        let gates = Gate::ALL.into_iter().map(|gate| (standing.states()[gate], standing.descriptions()[gate].clone()));
        let shown = [facts.round, command, facts.after_merge].map(|facts| facts.map(|facts| facts.round.id));
        let earlier = facts.rounds.iter().rev().filter(|round| !shown.contains(&Some(round.id)));
        let Tally { passed, failed, error, cancelled, blocked, running, waiting, .. } = standing.tally;
        Self {
            head: snapshot.pull.head.short().into(),
            target: snapshot.pull.target.clone(),
            labels: facts.names.clone(),
            is_advisory: facts.is_advisory,
            verdict: variant(if standing.verdict == Verdict::Starting { &Verdict::Running } else { &standing.verdict }),
            reason,
            detail,
            required: standing.tally,
            required_count: passed + failed + error + cancelled + blocked + running + waiting,
            gates: gates.map(|(state, description)| GateView { state, description }).collect(),
            inspection: variant(&standing.inspection),
            inspect_commands: Vec::from_iter(awaited.iter().map(|sha| format!("{COMMAND_PREFIX} inspect {sha}")))
                .join("\n"),
            label_refusal: facts.label_refusal.as_ref().filter(|_| !awaited.is_empty()).map(variant),
            review: standing.review.clone(),
            is_approved: standing.review.is_satisfied(),
            merge: variant(&standing.merge),
            merge_reason,
            merge_detail,
            queue_ahead: if let MergeState::Queued { ahead } = standing.merge { ahead } else { 0 },
            retry_at: standing.retry_at.map(moment),
            retest_waits: standing.retest_waits,
            fault: facts.round.map_or("mixed", |facts| fault(facts.diagnosis)),
            upstream: snapshot.upstream.iter().map(UpstreamView::new).collect(),
            round: facts.round.map(RoundView::new),
            command: command.map(RoundView::new),
            after_merge: facts.after_merge.map(RoundView::new),
            earlier: Few::new(earlier.map(Heading::new), 20),
        }
    }
}

fn fault(diagnosis: &Diagnosis) -> &'static str {
    let mut kinds = diagnosis.causes.iter().map(|cause| match cause.blame {
        Blame::Unknown { .. } => "mixed",
        ref blame => blame.kind(),
    });
    let first = kinds.next().unwrap_or("mixed");
    if diagnosis.more == 0 && kinds.all(|kind| kind == first) { first } else { "mixed" }
}

impl UpstreamView {
    fn new(upstream: &Upstream) -> Self {
        let pull = upstream.found.as_ref().map(|found| &found.pull);
        let state = pull.map_or("unlisted", |pull| match pull.state {
            PullState::Open => "open",
            PullState::Closed => "closed",
            PullState::Merged { .. } => "merged",
        });
        Self { url: clip(&upstream.url, 200), state, head: pull.map(|pull| pull.head.short().into()) }
    }
}

fn shrink_rounds<'a>(rounds: impl IntoIterator<Item = &'a mut RoundView>) -> bool {
    let mut rounds = Vec::from_iter(rounds);
    (0..4).any(|stage| rounds.iter_mut().fold(false, |shrank, round| round.shrink(stage) | shrank))
}

impl Shrink for PullView {
    fn shrink(&mut self) -> bool {
        shrink_rounds([&mut self.round, &mut self.command, &mut self.after_merge].into_iter().flatten())
            || self.earlier.trim(0)
    }
}

/// The tracking issue of a branch's scheduled runs.
#[derive(Clone, Debug, Serialize)]
pub struct IssueView {
    pub branch: Branch,
    pub is_red: bool,
    /// The rounds that hold some job's latest result, newest first.
    pub rounds: Vec<RoundView>,
}

impl Shrink for IssueView {
    fn shrink(&mut self) -> bool {
        shrink_rounds(&mut self.rounds)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct NoticeView {
    /// A verdict, or `after_merge` or `not_as_tested`.
    verdict: String,
    commit: String,
    failed: usize,
    jobs: usize,
    cause: Option<String>,
    /// Of the status comment.
    pub url: Option<String>,
}

impl NoticeView {
    pub fn of_verdict(verdict: &Verdict, facts: RoundFacts) -> Self {
        Self::new(variant(verdict), facts)
    }

    pub fn of_red_merge(facts: RoundFacts) -> Self {
        Self::new("after_merge".into(), facts)
    }

    pub fn of_untested_merge(commit: &Sha) -> Self {
        Self {
            verdict: "not_as_tested".into(),
            commit: commit.short().into(),
            failed: 0,
            jobs: 0,
            cause: None,
            url: None,
        }
    }

    fn new(verdict: String, RoundFacts { round, diagnosis, .. }: RoundFacts) -> Self {
        let cause = diagnosis.causes.first().map(|first| clip(&first.cause.message, 160));
        Self {
            verdict,
            commit: round.plan.head.short().into(),
            failed: Tally::of(&round.jobs).failed,
            jobs: round.jobs.len(),
            cause,
            url: None,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct ReplyView {
    /// `help`, or the reason for a refusal.
    answer: String,
    detail: String,
    head: Sha,
    labels: Names,
    /// Present where the command stood in a review.
    pub(super) review: Option<Reviewer>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Reviewer {
    by: Option<Login>,
    is_accepted: bool,
}

impl ReplyView {
    /// Absent where a reaction says it all.
    pub fn new(answer: &Answer, head: &Sha, names: &Names) -> Option<Self> {
        (*answer != Answer::Accepted).then(|| Self::to_comment(answer, head, names))
    }

    /// A review can take no reaction, so every command in one is answered in words.
    #[cfg_attr(not(test), expect(dead_code, reason = "commands in reviews are not taken in yet"))]
    pub fn to_review(answer: &Answer, head: &Sha, names: &Names, by: Option<&Login>) -> Self {
        let review = Reviewer { by: by.cloned(), is_accepted: *answer == Answer::Accepted };
        Self { review: Some(review), ..Self::to_comment(answer, head, names) }
    }

    fn to_comment(answer: &Answer, head: &Sha, names: &Names) -> Self {
        let (answer, detail) = match answer {
            Answer::Accepted | Answer::Help => (variant(answer), String::new()),
            Answer::Refused(refusal @ (Refusal::Unknown(text) | Refusal::Usage(text) | Refusal::NoSuchJob(text))) => {
                (variant(refusal), clip(text, 100))
            }
            Answer::Refused(refusal @ Refusal::NotTheHead(sha)) => (variant(refusal), sha.short().into()),
            Answer::Refused(refusal) => (variant(refusal), String::new()),
        };
        Self { answer, detail, head: head.clone(), labels: names.clone(), review: None }
    }
}
