//! What a report is made from.

use serde::Serialize;

use super::case_history::history_path;
use super::place::place_url;
use crate::model::{Attempt, AttemptId, Diagnosis, Label, LabelRefusal, Round, Snapshot, Standing, Transcript};
use crate::policy::{self, Fault, NextStep, NextStepFacts};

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
pub struct RoundFacts<'a> {
    /// As `policy::round_to_report` gives it.
    pub round: &'a Round,
    pub diagnosis: &'a Diagnosis,
    pub transcript: &'a dyn Fn(AttemptId) -> Option<Transcript>,
    /// The dashboard's public address, without a last slash.
    pub dashboard: Option<&'a str>,
    /// The repository's web address.
    pub repository: &'a str,
}

impl RoundFacts<'_> {
    /// The attempt's page on the dashboard, or else the executor's own.
    pub fn link_to(&self, attempt: &Attempt) -> Option<String> {
        let dashboard = self.dashboard.filter(|_| attempt.placed_at.is_some());
        dashboard.map(|dashboard| format!("{dashboard}/attempts/{}", attempt.id)).or(attempt.url.clone())
    }

    /// The history of the case with this name.
    pub fn link_to_case(&self, name: &str) -> Option<String> {
        Some(format!("{}/{}", self.dashboard?, history_path(name)))
    }

    pub fn link_to_place(&self, file: Option<&str>, line: Option<u32>) -> Option<String> {
        place_url(self.repository, &self.round.plan, file?, line)
    }
}

#[derive(Clone, Copy)]
pub struct PullFacts<'a> {
    pub snapshot: &'a Snapshot,
    /// Why the last inspection label on this head did not count.
    pub label_refusal: Option<LabelRefusal>,
    pub standing: &'a Standing,
    pub names: &'a Names,
    pub is_advisory: bool,
    /// The round that the verdict is of.
    pub round: Option<RoundFacts<'a>>,
    /// The rounds that get a section each: a failed merge group's, and the latest of each `run` command on this head.
    pub commands: &'a [RoundFacts<'a>],
    pub after_merge: Option<RoundFacts<'a>>,
    /// All the pull request's rounds, oldest first.
    pub rounds: &'a [Round],
}

impl<'a> PullFacts<'a> {
    pub(super) fn gating_round(&self) -> Option<&'a Round> {
        self.round.map(|facts| facts.round)
    }

    pub fn fault(&self) -> Fault {
        self.round.map_or(Fault::Mixed, |facts| Fault::of(facts.diagnosis))
    }

    pub fn next_step(&self) -> NextStep {
        policy::next_step(NextStepFacts {
            pull: &self.snapshot.pull,
            wip_label: &self.names.wip,
            standing: self.standing,
            round: self.gating_round(),
            diagnosis: self.round.map(|facts| facts.diagnosis),
        })
    }
}
