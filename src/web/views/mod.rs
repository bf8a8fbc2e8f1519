//! What `/api` answers and the pages show. These shapes are promised to users: fields are added, never changed,
//! and no stored type is let through.

mod attempt;
mod health;
mod overview;
mod round;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

pub use attempt::{AttemptBrief, AttemptView};
pub use health::{DAYS, Health, JobHealth};
pub use overview::{Overview, Polling, verdict_name};
pub use round::{JobView, RoundView};

use crate::model::*;
use crate::store::Store;

/// The repositories that the store knows, which rounds name only by id.
struct Repos(BTreeMap<RepoId, Repo>);

/// What a round is of.
#[derive(Clone, Serialize)]
pub struct Topic {
    repository: Option<RepoName>,
    purpose: &'static str,
    pull: Option<PullNumber>,
    target: Branch,
    head: Sha,
}

#[derive(Serialize)]
struct RoundBrief {
    id: RoundId,
    #[serde(flatten)]
    topic: Topic,
    trigger: &'static str,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
    /// Absent until it has ended.
    counts: Option<JobCounts>,
}

#[derive(Serialize)]
struct JobCounts {
    passed: usize,
    failed: usize,
    error: usize,
    cancelled: usize,
    skipped: usize,
    blocked: usize,
    running: usize,
    waiting: usize,
}

#[derive(Serialize)]
struct TestCounts {
    passed: u64,
    failed: u64,
    skipped: u64,
}

#[derive(Serialize)]
struct CauseView {
    kind: &'static str,
    message: String,
    count: u64,
    file: Option<String>,
    line: Option<u32>,
    /// An attempt that has it, and the line of its log.
    attempt: Option<AttemptId>,
    log_line: Option<u64>,
}

#[derive(Serialize)]
struct Named {
    name: String,
    value: String,
}

impl Repos {
    fn read(store: &Store) -> Result<Self> {
        Ok(Self(store.repos()?.into_iter().map(|watched| (watched.repo.id, watched.repo)).collect()))
    }

    /// By name, and only those that the settings still have.
    fn watched<'a>(&'a self, backend: &'a super::Backend) -> impl Iterator<Item = &'a Repo> {
        // Until its first sweep a repository is known only by name; after it, also under a new one.
        backend.handle.health().into_iter().filter_map(|health| {
            self.0.values().find(|repo| health.id.map_or(repo.name == health.name, |id| id == repo.id))
        })
    }

    fn topic(&self, plan: &Plan) -> Topic {
        Topic {
            repository: plan.repo.and_then(|id| self.0.get(&id)).map(|repo| repo.name.clone()),
            purpose: plan.purpose().as_str(),
            pull: plan.subject.pull(),
            target: plan.target.clone(),
            head: plan.head.clone(),
        }
    }

    fn brief(&self, round: &Round) -> RoundBrief {
        RoundBrief {
            id: round.id,
            topic: self.topic(&round.plan),
            trigger: trigger_name(&round.plan.trigger),
            started_at: round.started_at,
            ended_at: round.ended_at,
            counts: round.ended_at.map(|_| round.tally.into()),
        }
    }
}

fn trigger_name(trigger: &Trigger) -> &'static str {
    match trigger {
        Trigger::First => "first",
        Trigger::Resumed => "resumed",
        Trigger::Retry => "retry",
        Trigger::TargetMoved => "target_moved",
        Trigger::TargetMended => "target_mended",
        Trigger::MergeQueue => "merge_queue",
        Trigger::Unblocked => "unblocked",
        Trigger::Requested(_) => "requested",
    }
}

fn named<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Vec<Named> {
    pairs.into_iter().map(|(name, value)| Named { name: name.clone(), value: value.clone() }).collect()
}

impl From<Tally> for JobCounts {
    fn from(Tally { passed, failed, error, cancelled, skipped, blocked, running, waiting }: Tally) -> Self {
        Self { passed, failed, error, cancelled, skipped, blocked, running, waiting }
    }
}

impl From<Totals> for TestCounts {
    fn from(Totals { passed, failed, skipped }: Totals) -> Self {
        Self { passed, failed, skipped }
    }
}

impl CauseView {
    fn new(cause: &Cause, seen_in: Option<&Attempt>) -> Self {
        let there =
            seen_in.iter().flat_map(|attempt| &attempt.report.causes).find(|it| it.signature == cause.signature);
        Self {
            kind: cause.kind.as_str(),
            message: cause.message.clone(),
            count: cause.count,
            file: cause.file.clone(),
            line: cause.line,
            attempt: seen_in.map(|attempt| attempt.id),
            log_line: there.and_then(|cause| cause.log_line),
        }
    }
}
