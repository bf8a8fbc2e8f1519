//! A commit of a tested branch, with each job's result on it.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::parts::JobCounts;
use crate::model::{
    AttemptId, AttemptState, Branch, JobName, ListedCommit, Login, Pull, PullNumber, Repo, RoundId, Sha, Tally,
    TimeSchema, Timestamp,
};
use crate::store::Store;
use crate::view::{self, CommitMark, CommitResult};

#[derive(Serialize, JsonSchema)]
pub struct CommitJson {
    commit: Sha,
    url: String,
    subject: String,
    /// The name that git has.
    author: String,
    /// When it was committed, by its own word.
    #[schemars(with = "TimeSchema")]
    date: Timestamp,
    /// The pull request that landed as this commit, if the bot saw it.
    pull: Option<PullBrief>,
    mark: Option<CommitMark>,
    counts: JobCounts,
    /// By job. A job of which nothing is known on this commit is absent.
    pub results: Vec<ResultJson>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct PullBrief {
    number: PullNumber,
    title: String,
    url: String,
    author: Option<Login>,
}

/// A job's latest result on a commit; without one, its run that is under way, or else its result on the same tree.
#[derive(Serialize, JsonSchema)]
pub struct ResultJson {
    pub job: JobName,
    pub state: AttemptState,
    round: RoundId,
    /// It is null while the job waits for one that it needs.
    attempt: Option<AttemptId>,
    /// It ran on the same tree, for a pull request, a batch or a merge group.
    is_before_merge: bool,
    /// The job has both passed and failed on this code.
    is_disputed: bool,
    /// Why it ran, for people.
    occasion: String,
}

impl CommitJson {
    pub(super) fn read(
        store: &Store,
        repo: &Repo,
        branch: &Branch,
        listed: &ListedCommit,
        mark: Option<CommitMark>,
    ) -> Result<Self> {
        let rounds = store.rounds_of_commit(repo.id, branch, listed)?;
        let results = view::commit_results(&listed.commit, &rounds);
        Ok(Self {
            commit: listed.commit.clone(),
            url: view::commit_url(repo, &listed.commit),
            subject: listed.subject.clone(),
            author: listed.author.clone(),
            date: listed.date,
            pull: store.pull_merged_as(repo.id, &listed.commit)?.map(PullBrief::from),
            mark,
            counts: Tally::of(results.iter().map(|result| result.job)).into(),
            results: results.iter().map(ResultJson::new).collect(),
        })
    }
}

impl From<Pull> for PullBrief {
    fn from(Pull { number, title, html_url, author, .. }: Pull) -> Self {
        Self { number, title, url: html_url, author }
    }
}

impl ResultJson {
    fn new(&CommitResult { round, job, is_disputed }: &CommitResult) -> Self {
        Self {
            job: job.card.name.clone(),
            state: job.state().outward(),
            round: round.id,
            attempt: view::telling_attempt(job).map(|attempt| attempt.id),
            is_before_merge: !round.plan.subject.is_target(),
            is_disputed,
            occasion: view::occasion(&round.plan),
        }
    }
}
