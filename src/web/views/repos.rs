//! Says what a round is of, which takes the name of its repository.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::parts::JobCounts;
use crate::model::{
    Branch, Cause, Plan, PullNumber, Purpose, Repo, RepoId, RepoName, Round, RoundId, Sha, Tally, TimeSchema, Timestamp,
};
use crate::store::Store;
use crate::view::{self, TriggerWord, VerdictWord};
use crate::web::Backend;

/// The repositories that the store knows, which rounds name only by id.
pub(super) struct Repos(BTreeMap<RepoId, Repo>);

/// What a round is of.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Topic {
    pub repository: Option<RepoName>,
    purpose: Purpose,
    /// The pull request that it tests, before or after the merge.
    pub pull: Option<PullNumber>,
    /// The branch that it tests, or tests a merge into.
    target: Branch,
    head: Sha,
    /// What the round is of, for people.
    pub topic: String,
}

/// A round as lists show it.
#[derive(Serialize, JsonSchema)]
pub(super) struct RoundBrief {
    id: RoundId,
    #[serde(flatten)]
    pub topic: Topic,
    trigger: TriggerWord,
    #[schemars(with = "TimeSchema")]
    started_at: Timestamp,
    #[schemars(with = "Option<TimeSchema>")]
    ended_at: Option<Timestamp>,
    /// In a list it is null until the round has ended.
    pub counts: Option<JobCounts>,
    /// What it came to, if it had no job to count, as after a conflict.
    pub bare_verdict: Option<VerdictWord>,
}

impl Repos {
    pub fn read(store: &Store) -> Result<Self> {
        Ok(Self(store.repos()?.into_iter().map(|watched| (watched.repo.id, watched.repo)).collect()))
    }

    /// By name, and only those that the settings still have and the visitor may see.
    pub fn watched<'a>(&'a self, backend: &'a Backend) -> impl Iterator<Item = &'a Repo> {
        // Until its first sweep a repository is known only by name; after it, also under a new one.
        let all = backend.handle.health().into_iter().filter_map(|health| {
            self.0.values().find(|repo| health.id.map_or(repo.name == health.name, |id| id == repo.id))
        });
        all.filter(|repo| backend.may_see(repo.id))
    }

    pub fn topic(&self, plan: &Plan) -> Topic {
        let repository = plan.repo.and_then(|id| self.0.get(&id)).map(|repo| &repo.name);
        Topic {
            repository: repository.cloned(),
            purpose: plan.purpose(),
            pull: plan.subject.pull(),
            target: plan.target.clone(),
            head: plan.head.clone(),
            topic: view::topic(plan, repository).to_string(),
        }
    }

    pub fn place_url(&self, plan: &Plan, cause: &Cause) -> Option<String> {
        view::place_url(&self.0.get(&plan.repo?)?.html_url, plan, cause.file.as_ref()?, cause.line)
    }

    pub fn brief(&self, round: &Round) -> RoundBrief {
        let is_bare = round.ended_at.is_some() && view::tally(round) == Tally::default();
        RoundBrief {
            id: round.id,
            topic: self.topic(&round.plan),
            trigger: view::trigger_word(&round.plan.trigger),
            started_at: round.started_at,
            ended_at: round.ended_at,
            counts: round.ended_at.map(|_| round.tally.into()),
            bare_verdict: is_bare.then(|| view::verdict_word(&view::outcome(round))),
        }
    }
}
