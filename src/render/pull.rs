//! A pull request as the templates see it.

use serde::Serialize;

use super::commands::CommandsView;
use super::few::{Few, Shrink};
use super::markdown::Markdown;
use super::round::{RoundHeading, RoundView, shrink_rounds};
use super::state_words::{self, PullWords};
use crate::model::{Branch, Inspection, MergeState, ReviewCount, Tally, Upstream, clip, moment};
use crate::view::{self, Headline, Names, Progress, PullFacts};

const MOST_EARLIER_ROUNDS: usize = 20;

#[derive(Clone, Debug, Serialize)]
pub struct PullView {
    headline: Markdown,
    explanation: Option<Markdown>,
    upstream: Vec<UpstreamView>,
    job_file_notes: Vec<Markdown>,
    override_notes: Vec<Markdown>,
    label_refusal_note: Option<Markdown>,
    /// Absent once the pull request is merged or closed.
    next_step: Option<Markdown>,
    twins_note: Option<Markdown>,
    merge_note: Option<Markdown>,
    shows_gates: bool,
    gates: Vec<GateView>,
    round: Option<RoundView>,
    commands: CommandsView,
    /// The latest command, for templates that show only one.
    command: Option<RoundView>,
    after_merge: Option<RoundView>,
    earlier: Few<RoundHeading>,
    head: String,
    target: Branch,
    labels: Names,
    is_advisory: bool,
    required: Tally,
    required_count: usize,
    review: ReviewCount,
    is_approved: bool,
    retry_at: Option<String>,
    retest_waits: bool,
    #[serde(flatten)]
    words: PullWords,
}

#[derive(Clone, Debug, Serialize)]
struct GateView {
    state: &'static str,
    icon: &'static str,
    description: String,
}

#[derive(Clone, Debug, Serialize)]
struct UpstreamView {
    note: Markdown,
    url: String,
    state: &'static str,
    head: Option<String>,
}

impl PullView {
    pub fn new(facts: PullFacts) -> Self {
        let PullFacts { snapshot, standing, rounds, .. } = facts;
        let Headline { title, explanation } = Headline::new(facts);
        let awaits_inspection = matches!(standing.inspection, Inspection::Awaited(_));
        let label_refusal = facts.label_refusal.filter(|_| awaits_inspection);
        let gates = view::status_lines(facts).into_iter().map(|line| GateView {
            state: state_words::status(line.state),
            icon: line.icon,
            description: line.description,
        });
        let command = facts.commands.first().copied();
        let shown = [facts.round, command, facts.after_merge].map(|facts| facts.map(|facts| facts.round.id));
        let earlier = rounds.iter().rev().filter(|round| !shown.contains(&Some(round.id)));
        let round_view = |facts| RoundView::among(facts, rounds);
        Self {
            headline: title.into(),
            explanation: explanation.map(Into::into),
            upstream: snapshot.upstream.iter().map(UpstreamView::new).collect(),
            job_file_notes: view::job_file_notes(facts).into_iter().map(Into::into).collect(),
            override_notes: view::override_notes(facts).into_iter().map(Into::into).collect(),
            label_refusal_note: label_refusal.map(|refusal| view::label_refusal_note(refusal).into()),
            next_step: view::advice(facts).map(Into::into),
            twins_note: view::twins_note(&standing.twins).map(Into::into),
            merge_note: view::merge_note(facts).map(Into::into),
            shows_gates: standing.merge != MergeState::Closed && !awaits_inspection,
            gates: gates.collect(),
            round: facts.round.map(round_view),
            commands: CommandsView::new(facts.commands, rounds),
            command: command.map(round_view),
            after_merge: facts.after_merge.map(round_view),
            earlier: Few::new(earlier.map(RoundHeading::new), MOST_EARLIER_ROUNDS),
            head: snapshot.pull.head.short().into(),
            target: snapshot.pull.target.clone(),
            labels: facts.names.clone(),
            is_advisory: facts.is_advisory,
            required: standing.tally,
            required_count: standing.tally.unskipped(),
            review: standing.review.clone(),
            is_approved: standing.review.is_satisfied(),
            retry_at: standing.retry_at.map(moment),
            retest_waits: standing.retest_waits,
            words: PullWords::new(facts),
        }
    }
}

impl UpstreamView {
    fn new(upstream: &Upstream) -> Self {
        Self {
            note: view::upstream_note(upstream).into(),
            url: clip(&upstream.url, 200),
            state: state_words::upstream(upstream),
            head: upstream.found.as_ref().map(|found| found.pull.head.short().into()),
        }
    }
}

impl Shrink for PullView {
    fn shrink(&mut self) -> bool {
        if self.commands.fold_one(Progress::Green) {
            return true;
        }
        let single = [&mut self.round, &mut self.command, &mut self.after_merge].into_iter().flatten();
        shrink_rounds(single.chain(&mut self.commands.sections))
            || self.earlier.trim(0)
            || self.commands.fold_one(Progress::Red)
    }
}
