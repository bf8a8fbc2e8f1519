//! When a branch's scheduled jobs run, and which results count. Each job goes by itself, and waits for no other.

use std::collections::{BTreeMap, BTreeSet};

use super::record::BranchRecord;
use super::situation::BranchSituation;
use crate::config::Job;
use crate::model::{Alias, JobName, Purpose, Round, Timestamp};
use crate::policy::round::is_final;
use crate::policy::selection::with_needs;

/// What the schedules ask for at one time.
#[derive(Default)]
pub(super) struct Firings {
    /// The jobs to start, by the dependencies that they and their needs have.
    pub due: BTreeMap<BTreeSet<Alias>, Vec<JobName>>,
    pub next_at: Option<Timestamp>,
}

/// Firings that were missed, or that came while the job still ran, count as one.
pub(super) fn firings(situation: &BranchSituation, record: &mut BranchRecord) -> Firings {
    let mut firings = Firings::default();
    let Some(jobs) = situation.jobs else { return firings };
    let scheduled = Vec::from_iter(jobs.iter().filter_map(|job| Some((job, job.schedule.as_ref()?))));
    // What was due before a schedule was first seen is history.
    let first_seen = record.all_served_at.take().unwrap_or(situation.now);
    let served_at = |job: &Job| record.served.get(&job.name).copied().unwrap_or(first_seen);
    record.served = scheduled.iter().map(|(job, _)| (job.name.clone(), served_at(job))).collect();
    record.timetable = scheduled.iter().map(|(job, schedule)| (job.name.clone(), (*schedule).clone())).collect();
    let rounds = situation.open_rounds.iter().filter(|round| round.plan.purpose() == Purpose::Schedule);
    let busy = rounds.flat_map(|round| &round.jobs).filter(|job| !is_final(job));
    let busy = BTreeSet::from_iter(busy.map(|job| &job.card.name));
    for (job, schedule) in scheduled {
        let Some(fires_at) = schedule.next_after(record.served[&job.name]) else { continue };
        if fires_at > situation.now {
            firings.next_at = firings.next_at.into_iter().chain([fires_at]).min();
        } else if !busy.contains(&job.name) {
            let all = with_needs(jobs, |other| other.name == job.name, |_| true);
            let dependencies = all.iter().flat_map(|job| &job.dependencies).map(|it| it.alias.clone()).collect();
            firings.due.entry(dependencies).or_default().push(job.name.clone());
        }
    }
    firings
}

/// To be stored with the round that serves these jobs.
pub fn note_scheduled(record: &mut BranchRecord, jobs: &[JobName], now: Timestamp) {
    record.served.extend(jobs.iter().map(|job| (job.clone(), now)));
}

/// The jobs that run on a schedule, or for one that does.
pub(super) fn scheduled_names(jobs: &[Job]) -> BTreeSet<&JobName> {
    with_needs(jobs, |job| job.schedule.is_some(), |_| true).into_iter().map(|job| &job.name).collect()
}

/// Each scheduled job's latest result: the rounds, newest first, each with only the jobs whose latest result it has.
///
/// `rounds` are oldest first. A job that has no schedule any more cannot mend its last failure, so it does not count.
pub fn schedule_results(jobs: &[Job], mut rounds: Vec<Round>) -> Vec<Round> {
    let mut unseen = scheduled_names(jobs);
    rounds.reverse();
    rounds.retain_mut(|round| {
        round.jobs.retain(|job| is_final(job) && unseen.remove(&job.card.name));
        !round.jobs.is_empty()
    });
    rounds
}
