//! The words for each way in which a search for a culprit can stand.

use std::time::Duration;

use super::fixtures::sha;
use crate::model::{
    AttemptId, Certainty, CommitRange, Landing, Likeness, PullNumber, Rerun, RerunWork, RoundId, SearchLimit,
    SearchOutcome, Trace, Workspace,
};
use crate::render::markdown::Markdown;
use crate::view::trace_text;

pub fn sample() -> Rerun {
    let workspace = Workspace { attempt: AttemptId(2), round: RoundId(2), tag: "tag".into() };
    let work = RerunWork::Cases(Vec::new());
    Rerun { of: AttemptId(1), workspace, step: 1, work, watched: Vec::new(), timeout: Duration::ZERO }
}

#[test]
fn each_outcome_has_its_words_and_a_commits_subject_stays_text() {
    let range = |dependency: Option<&str>, good, bad| CommitRange {
        dependency: dependency.map(Into::into),
        good: sha(good),
        bad: sha(bad),
    };
    let own = Landing {
        commit: sha("3"),
        before: sha("2"),
        subject: Some("Fix #1 for @all `<!-- autotester:status -->`".into()),
        pull: Some(PullNumber(7)),
        dependency: None,
    };
    let foreign = Landing { subject: None, pull: None, dependency: Some("BLAS".into()), ..own.clone() };
    let outcomes = [
        SearchOutcome::NotSearched,
        SearchOutcome::Running,
        SearchOutcome::Culprit(own, Certainty::Shown),
        SearchOutcome::Culprit(foreign, Certainty::Likely),
        SearchOutcome::Narrowed(vec![range(None, "2", "4")], SearchLimit::Skips),
        SearchOutcome::Narrowed(vec![range(None, "2", "3")], SearchLimit::Tools),
        SearchOutcome::Narrowed(vec![range(Some("BLAS"), "2", "4"), range(Some("MPI"), "6", "7")], SearchLimit::Time),
        SearchOutcome::OldPassFails(sha("1"), Likeness::Same),
        SearchOutcome::OldPassFails(sha("1"), Likeness::Near),
        SearchOutcome::Older(sha("1")),
        SearchOutcome::Flaky,
        SearchOutcome::NotReproduced,
    ];
    let words = |outcome| {
        let text = trace_text(&Trace { ranges: vec![range(None, "1", "5")], outcome }).unwrap();
        serde_json::json!(Markdown::from(text))["markdown"].as_str().unwrap().to_owned()
    };
    insta::assert_snapshot!(outcomes.map(words).join("\n"));
    assert_eq!(trace_text(&Trace::not_searched()), None);
}
