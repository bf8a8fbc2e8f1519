//! Takes a round as far as it can go without a machine: new attempts, cancels, its end, and who is told.

use std::collections::BTreeMap;

use anyhow::Result;

use super::fail_fast::step_fail_fast;
use super::inquiry::step_inquiries;
use super::sharing::own_steps;
use super::sink::AttemptSink;
use crate::model::{Attempt, AttemptState, Branch, Plan, RepoId, Round, RoundId, Sha, Subject, Timestamp};
use crate::policy::{self, Milestone};

/// That something in a round has changed.
#[derive(Clone, Debug)]
pub struct RoundNews {
    pub repo: Option<RepoId>,
    pub subject: Subject,
    pub target: Branch,
    pub head: Sha,
    /// How many the round has.
    pub jobs: usize,
    /// Somebody may be waiting for it. Anything else is only progress.
    pub is_milestone: bool,
}

impl RoundNews {
    pub fn progress(round: &Round) -> Self {
        let Plan { repo, subject, target, head, .. } = &round.plan;
        Self {
            repo: *repo,
            subject: subject.clone(),
            target: target.clone(),
            head: head.clone(),
            jobs: round.jobs.len(),
            is_milestone: false,
        }
    }
}

/// What has last been told of each open round.
#[derive(Default)]
pub struct Milestones(BTreeMap<RoundId, Milestone>);

impl Milestones {
    /// Afterwards each job is final, has an attempt that has not ended, or waits for a need, a shared run or evidence. If
    /// all are final, the round has ended.
    pub fn advance(&mut self, round: &mut Round, sink: &mut impl AttemptSink, now: Timestamp) -> Result<RoundNews> {
        for index in 0..round.jobs.len() {
            let must_stop = round.cancelled.is_some() && !policy::outlasts_cancel(round, &round.jobs[index]);
            let Some(attempt) = round.jobs[index].newest_mut().filter(|_| must_stop) else { continue };
            if !sink.stop(attempt.id) && attempt.state == AttemptState::Waiting {
                attempt.state = AttemptState::Cancelled;
                attempt.ended_at = Some(now);
                attempt.note = None;
                attempt.is_held = false;
                sink.save(attempt)?;
            }
        }
        while step_inquiries(round, sink, now)? {}
        while add_attempts(round, sink, now)? || step_fail_fast(round, sink, now)? {}
        if round.jobs.iter().all(policy::is_final) {
            sink.end(round, now)?;
            round.ended_at = Some(now);
            self.0.remove(&round.id);
            return Ok(RoundNews { is_milestone: true, ..RoundNews::progress(round) });
        }
        let milestone = policy::milestone(round);
        let told = self.0.insert(round.id, milestone.clone()).unwrap_or_default();
        Ok(RoundNews { is_milestone: told != milestone, ..RoundNews::progress(round) })
    }
}

/// Tells whether any job was due for one.
fn add_attempts(round: &mut Round, sink: &mut impl AttemptSink, now: Timestamp) -> Result<bool> {
    let steps = own_steps(round, sink, now)?;
    for step in &steps {
        let attempt = Attempt::new(round.id, step.state, step.note.clone(), now);
        let job = &mut round.jobs[step.job];
        job.attempts.push(sink.add(&job.card.name, attempt)?);
    }
    Ok(!steps.is_empty())
}
