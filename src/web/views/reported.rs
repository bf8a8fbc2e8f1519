//! A round as its comment tells of it, and whether that can still change.

use anyhow::Result;

use crate::model::{Diagnosis, Purpose, Reads, Round, RoundId, RoundJob, Subject, Verdict};
use crate::store::Store;
use crate::view;

pub const MOST_HISTORY: u32 = 20;

pub struct ReportedRound {
    /// A job that a command has run again has that run's attempts after its own.
    pub round: Round,
    pub(super) outcome: Verdict,
    pub(super) diagnosis: Diagnosis,
    /// The latest rounds of the same pull request, without their jobs.
    pub history: Vec<Round>,
    /// Nothing is under way that can change its results or its blame.
    pub(super) is_settled: bool,
}

impl ReportedRound {
    pub fn read(store: &Store, stored: Round) -> Result<Self> {
        let plan = &stored.plan;
        let mut history = Vec::new();
        let mut siblings = Vec::new();
        let is_command = |round: &Round| round.plan.purpose() == Purpose::Command;
        if let Some((repo, number)) = plan.repo.zip(plan.subject.pull()) {
            history = store.latest_rounds_of_pull(repo, number, MOST_HISTORY)?;
            // Reading every job of the head is wasted where no command can have replaced a result.
            if history.len() == MOST_HISTORY as usize || history.iter().any(is_command) {
                siblings = store.rounds_of_pull(repo, number, &plan.head)?;
            }
        }
        let mut round = view::round_to_report(&stored, &siblings);
        let outcome = view::outcome(&round);
        let mut diagnosis = store.diagnosis(round.id)?;
        let is_unfinished = view::is_blame_unfinished(&round, &diagnosis);
        let awaits_blame = is_unfinished && is_explained(store, &round)?;
        if is_unfinished && !awaits_blame {
            diagnosis = view::last_word(&round, diagnosis);
        }
        let may_replace = |other: &Round| is_command(other) && other.ended_at.is_none() && other.plan.head == plan.head;
        let is_settled = round.ended_at.is_some() && !awaits_blame && !history.iter().any(may_replace);
        for (job, own) in round.jobs.iter_mut().zip(stored.jobs) {
            if was_run_again(job, stored.id) {
                job.attempts.splice(..0, own.attempts);
                job.samples.splice(..0, own.samples);
            }
        }
        Ok(Self { round, outcome, diagnosis, history, is_settled })
    }
}

/// Whether the bot still keeps the round's blame current.
fn is_explained(store: &Store, round: &Round) -> Result<bool> {
    let Some(repo) = round.plan.repo else { return Ok(false) };
    let number = match &round.plan.subject {
        Subject::Pull(number) | Subject::Merged(number) => Some(number),
        Subject::Group(members) => members.last(),
        Subject::Schedule(branch) => {
            return Ok(view::is_explained_by_branch(round, &store.scheduled_rounds(repo, branch)?));
        }
        Subject::Control | Subject::Batch(_) | Subject::Local => None,
    };
    let Some(row) = number.map(|number| store.pull(repo, *number)).transpose()?.flatten() else { return Ok(false) };
    let Some(pull) = row.snapshot.as_ref().map(|snapshot| &snapshot.pull) else { return Ok(false) };
    if matches!(round.plan.subject, Subject::Group(_)) {
        let group = store.latest_group_of(repo, pull.number)?;
        return Ok(group.is_some_and(|group| view::is_explained_in_group(round, pull, &group)));
    }
    Ok(view::is_explained_by_pull(round, pull, row.standing.as_ref()))
}

pub(super) fn was_run_again(job: &RoundJob, round: RoundId) -> bool {
    job.latest().is_some_and(|attempt| attempt.round > round && job.card.reads != Reads::Nothing)
}
