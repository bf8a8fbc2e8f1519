//! Groups a round's causes across its jobs, the most important first.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::round::is_final;
use crate::model::{Attempt, AttemptState, Cause, Inquiry, JobName, Round, RoundJob};

/// Causes beyond these get no control and no place in the comment.
pub(super) const MOST_CAUSES: usize = 10;

pub(super) struct Group<'a> {
    pub cause: Cause,
    pub jobs: Vec<&'a RoundJob>,
    /// Optional jobs' causes last; then each job's first cause before any job's second.
    rank: (bool, usize),
}

pub(super) fn groups(round: &Round) -> Vec<Group<'_>> {
    let red = round.jobs.iter().filter(|job| is_final(job) && job.state().is_red());
    grouped(red.filter_map(|job| Some((job, job.latest()?))))
}

/// The causes of the failures that were excused.
pub(super) fn excused_groups(round: &Round) -> Vec<Group<'_>> {
    grouped(round.jobs.iter().flat_map(|job| excused_attempts(job).map(move |attempt| (job, attempt))))
}

/// Those that the job's latest attempt goes on from.
pub(super) fn excused_attempts(job: &RoundJob) -> impl Iterator<Item = &Attempt> {
    let workspace = job.latest().map(Attempt::workspace);
    let excused = job.attempts.iter().filter(|attempt| matches!(attempt.inquiry, Some(Inquiry::Excused(_))));
    excused.filter(move |attempt| Some(attempt.workspace()) == workspace)
}

fn grouped<'a>(failures: impl Iterator<Item = (&'a RoundJob, &'a Attempt)>) -> Vec<Group<'a>> {
    let mut groups = IndexMap::<_, Group>::new();
    for (job, attempt) in failures {
        for (position, cause) in attempt.report.causes.iter().enumerate() {
            let rank = (!job.card.required, position);
            let new = || Group { cause: Cause { count: 0, ..cause.clone() }, jobs: Vec::new(), rank };
            let group = groups.entry((&cause.signature, attempt.state == AttemptState::Error)).or_insert_with(new);
            group.cause.count += cause.count;
            group.rank = group.rank.min(rank);
            group.jobs.push(job);
        }
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| (group.rank, Reverse(group.jobs.len())));
    groups
}

/// All the round's causes, most important first, each with its jobs and without blame.
pub fn grouped_causes(round: &Round) -> Vec<(Cause, Vec<&JobName>)> {
    groups(round)
        .into_iter()
        .map(|group| (group.cause, group.jobs.iter().map(|job| &job.card.name).collect()))
        .collect()
}

/// The axis values that all the failing jobs have, and some job that passed has not.
pub(super) fn shared_axes(round: &Round, failing: &[&RoundJob]) -> Vec<(String, String)> {
    let has_passed = |job: &&RoundJob| job.state() == AttemptState::Passed;
    let is_telling = |(axis, value): &(&String, &String)| {
        failing.iter().all(|job| job.card.matrix.get(*axis) == Some(value))
            && round
                .jobs
                .iter()
                .filter(has_passed)
                .any(|job| job.card.matrix.get(*axis).is_some_and(|other| other != *value))
    };
    let axes = failing.first().into_iter().flat_map(|job| &job.card.matrix);
    axes.filter(is_telling).map(|(axis, value)| (axis.clone(), value.clone())).collect()
}
