//! A one-line notice as the templates see it.

use serde::Serialize;

use super::markdown::Markdown;
use super::state_words;
use crate::model::{GroupVerdict, Sha, Tally, Verdict};
use crate::view::{self, Prose, RoundFacts};

#[derive(Clone, Debug, Serialize)]
pub struct NoticeView {
    text: Markdown,
    /// A verdict, or `after_merge` or `not_as_tested`.
    verdict: &'static str,
    commit: String,
    failed: usize,
    jobs: usize,
    cause: Option<String>,
    /// That cause's kind of blame.
    blame: Option<&'static str>,
    /// Of the status comment.
    pub url: Option<String>,
}

impl NoticeView {
    pub fn of_verdict(verdict: &Verdict, facts: RoundFacts) -> Self {
        Self::of_round(view::verdict_notice(verdict, facts), state_words::notice(verdict), facts)
    }

    pub fn of_red_merge(facts: RoundFacts) -> Self {
        Self::of_round(view::red_merge_notice(facts), "after_merge", facts)
    }

    pub fn of_red_group(verdict: &GroupVerdict, facts: RoundFacts) -> Self {
        Self::of_round(view::red_group_notice(verdict, facts), state_words::notice(&Verdict::Failed), facts)
    }

    pub fn of_untested_merge(commit: &Sha) -> Self {
        Self {
            text: view::untested_merge_notice(commit).into(),
            verdict: "not_as_tested",
            commit: commit.short().into(),
            failed: 0,
            jobs: 0,
            cause: None,
            blame: None,
            url: None,
        }
    }

    fn of_round(text: Prose, verdict: &'static str, facts: RoundFacts) -> Self {
        let round = facts.round;
        Self {
            text: text.into(),
            verdict,
            commit: round.plan.head.short().into(),
            failed: Tally::of(&round.jobs).failed,
            jobs: round.jobs.len(),
            cause: facts.first_cause(),
            blame: facts.diagnosis.causes.first().map(|first| first.blame.kind()),
            url: None,
        }
    }
}
