//! One go at a subject, and how far its jobs have come.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{
    Alias, Attempt, AttemptState, Definition, ExecutorName, Inputs, Inquiry, JobName, Login, Plan, PoolName, Reads,
    Recipe, RerunRule, RoundId, Timestamp,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CancelReason {
    /// By a push, a change of target, or a change of `Depends-On`.
    Superseded,
    Closed,
    Held,
    /// The person whose trust let it run has lost it.
    Distrusted,
    /// By a command.
    Asked(Login),
    /// A control that nobody waits for, or a local run that was interrupted.
    Unwanted,
    /// A round on the target in which nothing has run for two days.
    Overdue,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Round {
    pub id: RoundId,
    pub plan: Plan,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub cancelled: Option<CancelReason>,
    /// Filled in when it ends.
    pub tally: Tally,
    pub jobs: Vec<RoundJob>,
}

impl Round {
    /// Neither ended nor on its way out.
    pub fn is_live(&self) -> bool {
        self.ended_at.is_none() && self.cancelled.is_none()
    }

    /// Whether one run of the job serves this round and others.
    pub fn shares(&self, job: &RoundJob) -> bool {
        job.card.reads == Reads::Nothing && self.plan.is_sharing()
    }

    pub fn job(&self, name: &JobName) -> Option<&RoundJob> {
        self.jobs.iter().find(|job| job.card.name == *name)
    }
}

/// What the rules need to know of a job. The whole definition is stored apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobCard {
    pub name: JobName,
    pub matrix: IndexMap<String, String>,
    pub definition: Definition,
    pub recipe: Recipe,
    pub inputs: Inputs,
    pub required: bool,
    pub needs: Vec<JobName>,
    /// Those of its needs that give it artifacts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suppliers: Vec<JobName>,
    pub executor: ExecutorName,
    /// The pool, and how many of it.
    pub devices: Option<(PoolName, usize)>,
    pub dependencies: Vec<Alias>,
    /// The patterns of the labels that it sees; absent for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<Vec<String>>,
    /// The commit counts towards its identity, and not only the tree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub history: bool,
    /// How much of the tree counts towards its identity.
    #[serde(default, skip_serializing_if = "Reads::is_everything")]
    pub reads: Reads,
    pub retry_after: Duration,
    pub retry_times: u32,
    pub controls: bool,
    /// A Jenkins job that does its own checkout, and may have built something else.
    pub unpinned: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rerun: Option<RerunRule>,
    /// Among its round's waiting jobs the highest starts first, and equals in their order.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub priority: usize,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoundJob {
    pub card: JobCard,
    /// Oldest first. A result kept from an earlier round is here too, with that round's id.
    pub attempts: Vec<Attempt>,
    /// The reruns that gather evidence about its failures, on either side; oldest first.
    pub samples: Vec<Attempt>,
}

impl RoundJob {
    /// From its attempts and its samples together, oldest first.
    pub fn new(card: JobCard, all: Vec<Attempt>) -> Self {
        let (samples, attempts) = all.into_iter().partition(Attempt::is_sample);
        Self { card, attempts, samples }
    }

    /// The newest of its attempts and samples, which is the only one that may not have ended.
    pub fn newest(&self) -> Option<&Attempt> {
        self.attempts.last().into_iter().chain(self.samples.last()).max_by_key(|attempt| attempt.id)
    }

    pub fn newest_mut(&mut self) -> Option<&mut Attempt> {
        self.attempts.last_mut().into_iter().chain(self.samples.last_mut()).max_by_key(|attempt| attempt.id)
    }

    /// Whether its latest attempt has failed, and reruns have yet to say what follows, or have just excused it.
    pub fn is_under_inquiry(&self) -> bool {
        self.latest().is_some_and(|attempt| {
            let is_open = !matches!(attempt.inquiry, Some(Inquiry::Failed { .. }));
            attempt.state == AttemptState::Failed && attempt.report.reach.is_some() && is_open
        })
    }

    pub fn latest(&self) -> Option<&Attempt> {
        self.attempts.last()
    }

    /// Whether `fail_fast` keeps it waiting for another job's blame.
    pub fn is_held(&self) -> bool {
        self.latest().is_some_and(|attempt| attempt.is_held && attempt.state == AttemptState::Waiting)
    }

    /// Whether `fail_fast` has cancelled it.
    pub fn is_spared(&self) -> bool {
        self.latest().is_some_and(|attempt| attempt.is_held && attempt.state == AttemptState::Cancelled)
    }

    /// A job under inquiry is still running.
    pub fn state(&self) -> AttemptState {
        if self.is_under_inquiry() {
            return AttemptState::Running;
        }
        self.latest().map_or(AttemptState::Waiting, |attempt| attempt.state)
    }
}

/// How many jobs are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub error: usize,
    pub cancelled: usize,
    pub skipped: usize,
    pub blocked: usize,
    pub running: usize,
    pub waiting: usize,
}

impl Tally {
    pub fn of<'a>(jobs: impl IntoIterator<Item = &'a RoundJob>) -> Self {
        let mut tally = Self::default();
        for job in jobs {
            *match job.state() {
                AttemptState::Passed => &mut tally.passed,
                AttemptState::Failed => &mut tally.failed,
                AttemptState::Error => &mut tally.error,
                AttemptState::Cancelled => &mut tally.cancelled,
                AttemptState::Skipped => &mut tally.skipped,
                AttemptState::Blocked => &mut tally.blocked,
                AttemptState::Running => &mut tally.running,
                AttemptState::Waiting | AttemptState::Submitting | AttemptState::Queued => &mut tally.waiting,
            } += 1;
        }
        tally
    }

    pub fn unfinished(self) -> usize {
        self.running + self.waiting
    }

    /// How many jobs apply to the change.
    pub fn unskipped(self) -> usize {
        self.passed + self.failed + self.error + self.cancelled + self.blocked + self.running + self.waiting
    }
}

/// "3 failed, 2 passed".
impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counts = [
            (self.failed, "failed"),
            (self.error, "could not run"),
            (self.blocked, "blocked"),
            (self.passed, "passed"),
            (self.running, "running"),
            (self.waiting, "waiting"),
            (self.cancelled, "cancelled"),
            (self.skipped, "skipped"),
        ];
        let parts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, state)| format!("{n} {state}")).collect();
        if parts.is_empty() { f.write_str("no jobs") } else { f.write_str(&parts.join(", ")) }
    }
}
