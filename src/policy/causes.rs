//! Groups a round's causes across its jobs, the most important first.

use indexmap::IndexMap;

use super::round::is_final;
use crate::model::{AttemptState, Cause, JobName, Round, RoundJob};

/// Causes beyond these get no control and no place in the comment.
pub(super) const MOST_CAUSES: usize = 10;

pub(super) struct Group<'a> {
    pub cause: Cause,
    pub jobs: Vec<&'a RoundJob>,
    /// Optional jobs' causes last; then each job's first cause before any job's second.
    rank: (bool, usize),
}

pub(super) fn groups(round: &Round) -> Vec<Group<'_>> {
    let mut groups = IndexMap::<_, Group>::new();
    let is_red = |job: &&RoundJob| is_final(job) && job.state().is_red();
    for job in round.jobs.iter().filter(is_red) {
        for (position, cause) in job.attempts.last().iter().flat_map(|attempt| &attempt.report.causes).enumerate() {
            let rank = (!job.card.required, position);
            let new = || Group { cause: Cause { count: 0, ..cause.clone() }, jobs: Vec::new(), rank };
            let group = groups.entry((&cause.signature, job.state() == AttemptState::Error)).or_insert_with(new);
            group.cause.count += cause.count;
            group.rank = group.rank.min(rank);
            group.jobs.push(job);
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.rank, std::cmp::Reverse(group.jobs.len())));
    groups
}

/// All the round's causes, most important first, each with its jobs and without blame.
pub fn grouped_causes(round: &Round) -> Vec<(Cause, Vec<&JobName>)> {
    groups(round)
        .into_iter()
        .map(|group| (group.cause, group.jobs.iter().map(|job| &job.card.name).collect()))
        .collect()
}

/// The jobs that `diagnose` wants evidence about: a few for each cause.
pub fn suspects(round: &Round) -> Vec<&RoundJob> {
    const PER_CAUSE: usize = 8;
    let mut suspects = IndexMap::new();
    for mut group in groups(round).into_iter().take(MOST_CAUSES) {
        group.jobs.sort_by_key(|job| !job.card.controls);
        suspects.extend(group.jobs.into_iter().take(PER_CAUSE).map(|job| (&job.card.name, job)));
    }
    suspects.into_values().collect()
}

pub(super) fn shared_axes(round: &Round, failing: &[&RoundJob]) -> Vec<(String, String)> {
    let has_run = |job: &&RoundJob| matches!(job.state(), AttemptState::Passed | AttemptState::Failed);
    let is_telling = |(axis, value): &(&String, &String)| {
        failing.iter().all(|job| job.card.matrix.get(*axis) == Some(value))
            && round
                .jobs
                .iter()
                .filter(has_run)
                .any(|job| job.card.matrix.get(*axis).is_some_and(|other| other != *value))
    };
    let axes = failing.first().into_iter().flat_map(|job| &job.card.matrix);
    axes.filter(is_telling).map(|(axis, value)| (axis.clone(), value.clone())).collect()
}
