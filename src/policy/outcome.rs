//! What a round of any purpose came to. The comment, the dashboard and the command line all ask here.

use super::verdict::{counted_round, of_jobs};
use crate::model::{Purpose, Round, Verdict};

/// A command or a control runs just the jobs that someone wants an answer from, so none of them is optional.
fn counts_every_job(purpose: Purpose) -> bool {
    match purpose {
        Purpose::Command | Purpose::Control => true,
        Purpose::PullRequest | Purpose::Merged | Purpose::Schedule | Purpose::Local => false,
    }
}

/// The round with the results that its outcome goes by. `rounds` are those of its pull request, if it has one.
///
/// A command's round is the record of that one command, so no later run replaces its results.
pub fn round_to_report(round: &Round, rounds: &[Round]) -> Round {
    if round.plan.purpose() == Purpose::Command { round.clone() } else { counted_round(round, rounds) }
}

/// The outcome of a round that [`round_to_report`] gave. For a pull request's round it is the verdict, before that
/// goes stale.
pub fn outcome(round: &Round) -> Verdict {
    if !counts_every_job(round.plan.purpose()) {
        return of_jobs(round);
    }
    let mut all_required = round.clone();
    for job in &mut all_required.jobs {
        job.card.required = true;
    }
    of_jobs(&all_required)
}
