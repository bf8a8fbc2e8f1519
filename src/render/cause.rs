//! A cause and its blame as the templates see them.

use serde::Serialize;

use super::few::Few;
use super::markdown::Markdown;
use super::state_words;
use crate::model::{Alias, Blame, BlamedCause, Certainty, Drift, FlakyCase, JobName, Sha, Unsettled, clip};
use crate::view::{self, BlameText, RoundFacts};

const MOST_REMARKS: usize = 5;
const MOST_HISTORIES: usize = 3;

#[derive(Clone, Debug, Serialize)]
pub(super) struct CauseView {
    number: usize,
    title: &'static str,
    kind: &'static str,
    message: String,
    count: u64,
    place: Option<String>,
    place_url: Option<String>,
    jobs: Few<JobName>,
    is_repeated: bool,
    shared: Vec<String>,
    blame: &'static str,
    certainty: Option<Certainty>,
    /// Whose fault it is, with the evidence.
    blame_note: Markdown,
    control_url: Option<String>,
    remarks: Vec<Markdown>,
    /// Of the first cases that were run again, where there is a dashboard.
    histories: Vec<HistoryLink>,
    /// The commit that brought it, where that is known.
    culprit: Option<Sha>,
    #[serde(flatten)]
    evidence: EvidenceView,
}

#[derive(Clone, Debug, Serialize)]
struct HistoryLink {
    name: String,
    url: String,
}

/// What `blame_note` and `remarks` are made from, for templates that word it themselves.
#[derive(Clone, Debug, Serialize)]
struct EvidenceView {
    reason: &'static str,
    control_job: Option<JobName>,
    control_commit: Option<String>,
    control_passed: bool,
    control_cause: Option<String>,
    moved: Vec<MoveView>,
    drift: Vec<Drift>,
    flaky_cases: Few<FlakyCase>,
}

#[derive(Clone, Debug, Serialize)]
struct MoveView {
    alias: Alias,
    range: String,
    url: Option<String>,
}

impl CauseView {
    pub fn new(number: usize, blamed: &BlamedCause, facts: RoundFacts) -> Self {
        let BlamedCause { cause, blame, .. } = blamed;
        let text = BlameText::new(blamed, &facts.round.plan);
        // A scheduled run is its own control, and its log is linked with its failure.
        let is_own = |attempt| facts.round.jobs.iter().any(|job| job.latest().is_some_and(|own| own.id == attempt));
        let control_page = text.control.filter(|control| !is_own(control.attempt)).zip(facts.dashboard);
        let rerun_names = blamed.reruns.iter().flat_map(|reruns| &reruns.cases).map(|finding| &finding.case.name);
        let history = |name: &String| Some(HistoryLink { name: clip(name, 200), url: facts.link_to_case(name)? });
        Self {
            number,
            title: view::cause_title(cause.kind, Some(blame)),
            kind: cause.kind.as_str(),
            message: clip(&cause.message, 1000),
            count: cause.count,
            place: cause.place().map(|place| clip(&place, 200)),
            place_url: facts.link_to_place(cause.file.as_deref(), cause.line),
            jobs: Few::new(blamed.jobs.iter().cloned(), 4),
            is_repeated: cause.count > blamed.jobs.len() as u64,
            shared: blamed.shared.iter().map(|(axis, value)| format!("{axis}={value}")).collect(),
            blame: blame.kind(),
            certainty: view::certainty_word(blamed),
            blame_note: text.paragraph().into(),
            control_url: control_page.map(|(control, dashboard)| format!("{dashboard}/attempts/{}", control.attempt)),
            remarks: view::cause_remarks(blamed, MOST_REMARKS).into_iter().map(Into::into).collect(),
            histories: rerun_names.take(MOST_HISTORIES).filter_map(history).collect(),
            culprit: blamed.trace.as_ref().and_then(|trace| Some(trace.culprit()?.commit.clone())),
            evidence: EvidenceView::new(blamed, &text),
        }
    }
}

impl EvidenceView {
    fn new(blamed: &BlamedCause, BlameText { control, .. }: &BlameText) -> Self {
        let blame = &blamed.blame;
        let moved = if let Blame::Dependency { moved, .. } = blame { &moved[..] } else { &[] };
        let moved = moved.iter().map(|moved| MoveView {
            alias: moved.alias.clone(),
            range: view::short_range(moved),
            url: view::comparison_url(moved),
        });
        let drift = blamed.drift.iter().take(MOST_REMARKS).map(|Drift { what, before, after }| Drift {
            what: clip(what, 100),
            before: clip(before, 200),
            after: clip(after, 200),
        });
        let control_cause = if let Blame::Unknown { why: Unsettled::ControlFailedOtherwise(message) } = blame {
            Some(clip(message, 300))
        } else {
            None
        };
        Self {
            reason: state_words::blame_reason(blame),
            control_job: control.map(|control| control.job.clone()),
            control_commit: control.map(|control| control.commit.short().into()),
            control_passed: control.is_some_and(|control| control.passed),
            control_cause,
            moved: moved.collect(),
            drift: drift.collect(),
            flaky_cases: Few::new(blamed.flaky_cases.iter().cloned(), MOST_REMARKS),
        }
    }
}
