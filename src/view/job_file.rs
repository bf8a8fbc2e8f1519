//! What a pull request changes in the job file, and which file its round went by.

use super::facts::PullFacts;
use super::prose::{Prose, code, joined, listed, prose, strong, text};
use crate::model::{COMMAND_PREFIX, JobChanges, Login, PullState, Round, Sha};

const MOST_JOBS_NAMED: usize = 20;

/// Who had the round run with the pull request's own job file, if someone did.
pub fn tried_by(round: &Round) -> Option<&Login> {
    round.plan.job_file.as_ref()?.tried_by.as_ref()
}

fn changes(round: &Round) -> Option<&JobChanges> {
    round.plan.job_file.as_ref()?.changes.as_ref()
}

/// Whether `try-jobs` would run other jobs than the round did.
pub(super) fn has_untried_changes(round: &Round) -> bool {
    tried_by(round).is_none() && changes(round).is_some_and(|changes| *changes != JobChanges::default())
}

pub(super) fn try_jobs_command(head: &Sha) -> Prose {
    code(format!("{COMMAND_PREFIX} try-jobs {head}"))
}

/// Paragraphs; there are none where the pull request leaves the job file alone.
pub fn job_file_notes(facts: PullFacts) -> Vec<Prose> {
    let Some(round) = facts.gating_round() else { return Vec::new() };
    let pull = &facts.snapshot.pull;
    let mut notes = Vec::from_iter(changes(round).map(changed_jobs));
    if let Some(by) = tried_by(round) {
        notes.push(prose![
            "This round ran with the pull request's own job file, as ",
            text(by),
            " asked, and not with the one on ",
            code(&pull.target),
            "."
        ]);
    } else if changes(round).is_some() && round.plan.code().is_some() {
        let can_be_tried = has_untried_changes(round) && pull.state == PullState::Open;
        let offer = prose![
            " To test this head with the changed file, a maintainer reads it and comments ",
            try_jobs_command(&pull.head),
            "."
        ];
        notes.push(prose!["This round used the job file on ", code(&pull.target), ".", can_be_tried.then_some(offer)]);
    }
    notes
}

fn changed_jobs(changes: &JobChanges) -> Prose {
    let lists = [("Added: ", &changes.added), ("Removed: ", &changes.removed), ("Changed: ", &changes.changed)];
    let lists = lists.into_iter().filter(|(_, jobs)| !jobs.is_empty());
    let lists =
        joined(lists.map(|(verb, jobs)| prose![verb, listed(jobs, MOST_JOBS_NAMED, |job| code(job)), "."]), " ");
    let lists = if lists.is_empty() { prose!["No job differs."] } else { lists };
    prose![strong("This pull request changes the job file."), " ", lists]
}
