//! Who has overridden which jobs of a head, and why.

use std::collections::BTreeSet;

use super::facts::PullFacts;
use super::prose::{Prose, code, listed, prose, strong, text};
use crate::model::{JobName, Override, RoundJob, moment};

const MOST_JOBS_NAMED: usize = 10;
const MOST_OVERRIDES_SHOWN: usize = 10;

/// A paragraph for each of the head's latest overrides, and one for the jobs that cannot run because of them.
pub fn override_notes(facts: PullFacts) -> Vec<Prose> {
    let names = |jobs: &[JobName]| listed(jobs, MOST_JOBS_NAMED, |job| code(job));
    let note = |Override { by, reason, at, jobs, .. }: &Override| {
        let who = strong(format!("Override by {by},"));
        prose![
            "⚠️ ",
            who,
            " ",
            text(moment(*at)),
            ": ",
            names(jobs),
            " need not pass on this head. Reason: ",
            text(reason)
        ]
    };
    let mut notes = Vec::from_iter(facts.standing.overrides.iter().rev().take(MOST_OVERRIDES_SHOWN).map(note));
    let left = left_without_a_need(facts);
    if !left.is_empty() {
        notes.push(prose![
            "An override is no pass, so what needs such a job cannot run, and still counts: ",
            names(&left),
            "."
        ]);
    }
    notes
}

fn left_without_a_need(facts: PullFacts) -> Vec<JobName> {
    let covered = BTreeSet::from_iter(facts.standing.overrides.iter().flat_map(|it| &it.jobs));
    let unpassed = facts.gating_round().into_iter().flat_map(|round| &round.jobs).filter(|job| !job.state().is_green());
    let (aside, others): (Vec<_>, Vec<_>) = unpassed.partition(|job| covered.contains(&job.card.name));
    let aside = BTreeSet::from_iter(aside.iter().map(|job| &job.card.name));
    let is_left = |job: &&RoundJob| job.card.required && job.card.needs.iter().any(|need| aside.contains(need));
    others.into_iter().filter(is_left).map(|job| job.card.name.clone()).collect()
}
