//! All that the engine needs of the world, for one repository.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::ledger::{PullRow, SavedWith};
use super::queue_host::GitHubQueue;
use super::task::Wake;
use crate::config::Job;
use crate::model::{
    Attempt, Branch, ButtonPress, CancelReason, Code, DependencyPin, Label, LoggedCommit, Plan, Pull, PullNumber,
    Round, RoundId, Sha, Snapshot, Standing, StatusState, Timestamp, UpstreamPull,
};
use crate::policy::{
    Announcement, Breakage, Explained, JobFile, LabelChange, MergeAttempt, PlannedJob, Record, Shown, Stacking,
};

pub trait Host: Waker + Forge + Git + History + Batches + GitHubQueue + Machines + Display + Send + Sync {}

impl<T: Waker + Forge + Git + History + Batches + GitHubQueue + Machines + Display + Send + Sync> Host for T {}

pub trait Waker {
    /// By the bot's clock.
    fn now(&self) -> Timestamp;
    fn wake(&self, wake: Wake);
}

/// GitHub, apart from what is shown there.
#[async_trait]
pub trait Forge {
    /// Whether idle pull requests are worth reading.
    fn has_spare_quota(&self) -> bool;
    /// Reads anew the pull request of which `row` is known. Absent if it does not exist.
    async fn observe(&self, row: &PullRow, buttons: &[ButtonPress]) -> Result<Option<Snapshot>>;
    /// What an address in `Depends-On` names. Absent unless it is a pull request of a listed dependency.
    async fn upstream_pull(&self, address: &str) -> Result<Option<UpstreamPull>>;
    async fn branch_tip(&self, branch: &Branch) -> Result<Option<Sha>>;
    async fn recently_closed(&self) -> Result<Vec<Arc<Pull>>>;
    /// Merges only if the head is still `head`. `tip` is what the merge is expected to replace.
    async fn merge_pull(&self, number: PullNumber, head: &Sha, tip: &Sha) -> Result<MergeAttempt>;
}

pub enum Merged {
    Clean {
        commit: Sha,
        tree: Sha,
    },
    /// With the files in conflict.
    Conflict(Vec<String>),
}

/// The code of a round, before its jobs have said what else they need.
pub struct Draft<'a> {
    pub branch: &'a Branch,
    /// The branch's commit on which it builds.
    pub tip: &'a Sha,
    /// The pull request that is merged into that for the test, or that has landed as that.
    pub pull: Option<&'a Pull>,
    pub commit: &'a Sha,
    pub tree: &'a Sha,
    /// The commit that controls test.
    pub base: &'a Sha,
    pub upstream: &'a [UpstreamPull],
    pub labels: Vec<Label>,
}

pub enum Completed {
    Code(Box<Code>),
    /// Why the tree cannot be checked out, through its author's fault.
    Unusable(String),
}

/// The mirrors. Whatever fetches may fail, or take any time.
#[async_trait]
pub trait Git {
    /// Fetches the head and the target, and gives the target's tip. Absent when that branch is gone.
    async fn fetch_pull(&self, pull: &Pull) -> Result<Option<Sha>>;
    async fn fetch_branch(&self, branch: &Branch) -> Result<Option<Sha>>;
    /// A commit that is or was on the branch, or was proposed to it.
    async fn fetch_commit(&self, branch: &Branch, commit: &Sha) -> Result<()>;
    async fn merge(&self, tip: &Sha, head: &Sha) -> Result<Merged>;
    async fn tree(&self, commit: &Sha) -> Result<Sha>;
    /// The repository's own job file at `path`.
    async fn job_file(&self, commit: &Sha, path: &str) -> Result<JobFile>;
    /// What differs between the code and its base, inside submodules too.
    async fn changed_paths(&self, code: &Code) -> Result<Vec<String>>;
    /// Pins the dependencies and submodules that the jobs need.
    async fn complete(&self, draft: Draft<'_>, jobs: &[&Job]) -> Result<Completed>;
    /// The base of a failed round's code, with these dependency commits.
    async fn control_code(&self, failed: &Code, dependencies: &[DependencyPin], jobs: &[&Job]) -> Result<Code>;
    /// The branch's tip before `head` was merged into it as `commit`, whose tree is `tree`.
    async fn tip_before(&self, head: &Sha, commit: &Sha, tree: &Sha) -> Result<Sha>;
    /// An error as people may be shown it, without secrets or the machine's own paths.
    fn public_message(&self, error: &anyhow::Error) -> String;
}

#[async_trait]
pub trait Batches {
    /// Whether GitHub says that a rule of its target keeps the pull request from being merged.
    async fn is_blocked(&self, number: PullNumber) -> Result<bool>;
    /// Puts `head` on `onto`, which is `tip` with a batch's earlier members.
    async fn stack(&self, tip: &Sha, onto: &Sha, head: &Sha) -> Result<Stacking>;
}

#[async_trait]
pub trait History {
    /// The first parents of `newest`, oldest first, back to the first one that `old` has in its history too. They are
    /// of the dependency at that address, or else the repository's own. Empty if there is no such commit.
    async fn first_parents(&self, dependency: Option<&str>, newest: &Sha, old: &Sha) -> Result<Vec<LoggedCommit>>;
    /// The closed and merged pull requests, at least those that have changed since then.
    async fn closed_since(&self, since: Timestamp) -> Result<Vec<Arc<Pull>>>;
}

#[async_trait]
pub trait Machines {
    /// Stores the round together with `with`, and has its jobs run.
    fn open_round(&self, plan: &Plan, jobs: &[PlannedJob], with: SavedWith) -> Result<RoundId>;
    fn cancel(&self, round: RoundId, reason: &CancelReason) -> Result<()>;
    /// Lets a round start jobs again, if it was held when this bot took it over.
    fn release(&self, round: RoundId);
    async fn has_artifacts(&self, pass: &Attempt) -> bool;
    /// Notes in each job that has an image what that holds now. It may take long.
    async fn pin_images(&self, jobs: &mut [Job]);
}

/// All that GitHub is to show of a pull request.
pub struct PullReport<'a> {
    pub snapshot: &'a Snapshot,
    pub record: &'a Record,
    /// Absent for one that gets no comment of its own.
    pub standing: Option<&'a Standing>,
    /// The state of the tests' status on its head, which other pull requests may share.
    pub tests_shown: Option<StatusState>,
    pub rounds: &'a [Round],
    pub shown: &'a Shown<Explained>,
    pub announcements: Vec<Announcement>,
    pub labels: Vec<LabelChange>,
    /// When the snapshot's reading began, if that was just now.
    pub read_at: Option<Timestamp>,
}

/// The publisher. Its writes are queued, and take effect later.
#[async_trait]
pub trait Display {
    /// Finds out whether GitHub shows other statuses on the head than were last written, to have them written again.
    async fn verify(&self, pull: &Pull);
    /// Has the head's statuses written ahead of any report, if they show a green that no longer holds.
    fn withdraw(&self, pull: &Pull) -> Result<()>;
    /// Whether GitHub shows all three statuses green on `head`, after giving them a while to get there.
    async fn shows_green(&self, head: &Sha) -> Result<bool>;
    async fn show_pull(&self, report: PullReport<'_>) -> Result<()>;
    /// `rounds` hold each scheduled job's latest result, newest first, and `is_red` is of those.
    fn show_branch(&self, branch: &Branch, rounds: &[Explained], is_red: bool, breakages: &[Breakage]) -> Result<()>;
}
