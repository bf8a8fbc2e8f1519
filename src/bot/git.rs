//! The engine's git work on one repository, done in the mirrors.

use std::collections::BTreeSet;

use anyhow::Result;
use async_trait::async_trait;
use futures::FutureExt;

use super::host::RepoHost;
use crate::config::{self, Job, Repository, Settings, SiteSettings};
use crate::engine::{Completed, Draft, Git, Merged};
use crate::model::{
    Base, Branch, Change, Code, DependencyPin, Pin, Pull, PullState, RoundTags, Sha, Sources, Submodule, TreePart,
    UpstreamPull, digest,
};
use crate::policy::{self, JobFile, JobFileError};
use crate::runner;
use crate::workspace::{Access, Merge, Mirrors, SubmoduleUse, Usability};

/// Far above the largest that `config` takes, which has the better message.
const LARGEST_JOB_FILE: u64 = 64 << 20;

#[async_trait]
impl Git for RepoHost {
    async fn fetch_pull(&self, pull: &Pull) -> Result<Option<Sha>> {
        let access = self.access().await?;
        let tip = self.mirrors().fetch_pull(self.url(), pull.number, &pull.head, &pull.target, Some(&access)).await?;
        self.note_fetched(&pull.target, tip.as_ref()).await;
        Ok(tip)
    }

    async fn fetch_branch(&self, branch: &Branch) -> Result<Option<Sha>> {
        let tip = self.mirrors().fetch_branch(self.url(), branch, Some(&self.access().await?)).await?;
        self.note_fetched(branch, tip.as_ref()).await;
        Ok(tip)
    }

    async fn fetch_commit(&self, branch: &Branch, commit: &Sha) -> Result<()> {
        let access = self.access().await?;
        if self.mirrors().fetch_commit(self.url(), commit, Some(&access)).await.is_ok() {
            return Ok(());
        }
        // Not every server gives out a commit by its name alone.
        self.mirrors().fetch_branch(self.url(), branch, Some(&access)).await?;
        self.mirrors().fetch_commit(self.url(), commit, Some(&access)).await
    }

    async fn merge(&self, tip: &Sha, head: &Sha) -> Result<Merged> {
        Ok(match self.mirrors().merge(self.url(), tip, head).await? {
            Merge::Clean { commit, tree } => Merged::Clean { commit, tree },
            Merge::Conflict(files) => Merged::Conflict(files),
        })
    }

    async fn tree(&self, commit: &Sha) -> Result<Sha> {
        self.mirrors().tree(self.url(), commit).await
    }

    async fn job_file(&self, commit: &Sha, path: &str) -> Result<JobFile> {
        let Some(bytes) = self.mirrors().read_file(self.url(), commit, path, LARGEST_JOB_FILE).await? else {
            return Ok(JobFile { digest: Some(String::new()), jobs: Err(JobFileError::Missing { path: path.into() }) });
        };
        let its_digest = Some(digest(&bytes));
        if let Some(parsed) = self.last_job_file.lock().clone().filter(|file| file.digest == its_digest) {
            return Ok(parsed);
        }
        let path = path.to_owned();
        let rules = self.watched.rules.clone();
        let settings = self.services.settings.clone();
        let jobs = tokio::task::spawn_blocking(move || parse_job_file(&path, &bytes, &rules, &settings)).await?;
        let file = JobFile { digest: its_digest, jobs: jobs.map(Into::into).map_err(JobFileError::Broken) };
        *self.last_job_file.lock() = Some(file.clone());
        Ok(file)
    }

    async fn changed_paths(&self, code: &Code) -> Result<Vec<String>> {
        let Sources { commit, submodules, .. } = &code.sources;
        self.mirrors().touched_paths(self.url(), &code.base.commit, commit, submodules).await
    }

    async fn complete(&self, draft: Draft<'_>, jobs: &[&Job]) -> Result<Completed> {
        let Draft { branch, tip, pull, commit, tree, base, upstream, labels } = draft;
        let access = &self.access().await?;
        let proposed = pull.filter(|pull| pull.state == PullState::Open);
        if proposed.is_some() {
            let wanted = SubmoduleUse::of(jobs.iter().map(|job| job.submodules));
            let usability = self.mirrors().usability(self.url(), commit, tip, wanted, Some(access)).await?;
            if let Usability::Unusable(advice) = usability {
                return Ok(Completed::Unusable(advice));
            }
        }
        let (base_tree, pins, submodules, newly_disabled, tags) = tokio::try_join!(
            self.mirrors().tree(self.url(), base),
            runner::pin_dependencies(self.mirrors(), jobs, Some(access)),
            self.submodules(jobs, commit, tip, access),
            self.newly_disabled(jobs, base, commit).map(Ok),
            self.tags(commit, base),
        )?;
        // A search for a culprit names no jobs, and its commits are old.
        if !jobs.is_empty() {
            self.note_disabled_lists(branch, tip).await?;
        }
        let mut dependencies = pins.clone();
        for UpstreamPull { alias, pull, .. } in upstream {
            let Some(DependencyPin { pin, .. }) = dependencies.iter_mut().find(|pin| pin.alias == *alias) else {
                continue;
            };
            self.mirrors().fetch_pull(&pin.url, pull.number, &pull.head, &pull.target, Some(access)).await?;
            pin.branch = pull.head_branch.clone();
            pin.sha = pull.head.clone();
        }
        let sources = Sources {
            alias: self.watched.rules.alias.clone(),
            base: Pin { url: self.url().into(), branch: branch.clone(), sha: tip.clone() },
            changes: proposed.map(|pull| Change::of(pull, self.url())).into_iter().collect(),
            merged_pull: pull.filter(|_| proposed.is_none()).map(|pull| pull.number),
            commit: commit.clone(),
            tree: tree.clone(),
            submodules,
            labels,
            tags,
            parts: self.parts(jobs, &[tree, &base_tree]).await?,
            work_tree: None,
        };
        let base = Base { commit: base.clone(), tree: base_tree, dependencies: pins };
        Ok(Completed::Code(Box::new(Code { sources, dependencies, base, newly_disabled })))
    }

    async fn control_code(&self, failed: &Code, dependencies: &[DependencyPin], jobs: &[&Job]) -> Result<Code> {
        let access = &self.access().await?;
        let Base { commit, tree, .. } = &failed.base;
        let pin = Pin { url: self.url().into(), branch: failed.sources.base.branch.clone(), sha: commit.clone() };
        for Pin { url, sha, .. } in dependencies.iter().map(|dependency| &dependency.pin).chain([&pin]) {
            self.mirrors().fetch_commit(url, sha, Some(access)).await?;
        }
        // The failed round has asked for a control with just these.
        let tags = &failed.sources.tags.of_base;
        let sources = Sources {
            tags: RoundTags { of_commit: tags.clone(), of_base: tags.clone() },
            submodules: self.submodules(jobs, commit, commit, access).await?,
            labels: failed.sources.labels.clone(),
            parts: self.parts(jobs, &[tree]).await?,
            ..Sources::of_commit(failed.sources.alias.clone(), pin, tree.clone())
        };
        Ok(Code { sources, dependencies: dependencies.to_vec(), base: failed.base.clone(), newly_disabled: Vec::new() })
    }

    async fn tip_before(&self, head: &Sha, commit: &Sha, tree: &Sha) -> Result<Sha> {
        self.mirrors().fetch_commit(self.url(), head, Some(&self.access().await?)).await?;
        tip_before(self.mirrors(), self.url(), head, commit, tree).await
    }

    fn public_message(&self, error: &anyhow::Error) -> String {
        let message = format!("{error:#}").replace(&*self.services.settings.state_dir.to_string_lossy(), "…");
        self.services.runner.masker().mask(&message)
    }
}

impl RepoHost {
    fn mirrors(&self) -> &Mirrors {
        &self.services.mirrors
    }

    fn url(&self) -> &str {
        self.watched.url()
    }

    /// Nothing is fetched onto a full disk.
    pub(super) async fn access(&self) -> Result<Access> {
        self.services.store.look_for_room().await?;
        let ca_file = self.services.settings.github.as_ref().and_then(|github| github.ca_file.clone());
        Ok(Access { url: self.url().into(), token: self.watched.client().git_token().await?, ca_file })
    }

    async fn tags(&self, commit: &Sha, base: &Sha) -> Result<RoundTags> {
        let of = |commit| self.mirrors().tags(self.url(), commit);
        let (of_commit, of_base) = tokio::try_join!(of(commit), of(base))?;
        Ok(RoundTags { of_commit, of_base })
    }

    /// Each tree is listed once, and gone through once for each distinct `paths_ignore`.
    async fn parts(&self, jobs: &[&Job], trees: &[&Sha]) -> Result<Vec<TreePart>> {
        let mut parts = Vec::new();
        let lists = policy::ignore_lists(jobs);
        for &tree in BTreeSet::from_iter(trees).into_iter().filter(|_| !lists.is_empty()) {
            let files = self.mirrors().files(self.url(), tree).await?;
            let (tree, lists) = (tree.clone(), lists.clone());
            let digest_each = move || Vec::from_iter(lists.iter().map(|list| policy::tree_part(&tree, &files, list)));
            parts.extend(tokio::task::spawn_blocking(digest_each).await?);
        }
        Ok(parts)
    }

    async fn submodules(&self, jobs: &[&Job], commit: &Sha, target: &Sha, access: &Access) -> Result<Vec<Submodule>> {
        if !jobs.iter().any(|job| job.submodules) {
            return Ok(Vec::new());
        }
        self.mirrors().submodules(self.url(), commit, target, Some(access)).await
    }
}

fn parse_job_file(path: &str, bytes: &[u8], rules: &Repository, settings: &Settings) -> Result<Vec<Job>, String> {
    let jobs = config::parse_jobs(path, bytes, &rules.inherited, SiteSettings::Known(settings));
    let jobs = jobs.map_err(|error| error.to_string())?;
    if jobs.iter().flat_map(|job| &job.dependencies).any(|dependency| dependency.alias == rules.alias) {
        return Err(format!("{path}: a dependency has the repository's own alias, {}", rules.alias));
    }
    Ok(jobs)
}

/// The target's tip before `head` was merged as `commit`. After a rebase that is not the first parent, but
/// the earliest ancestor which gives `tree` when `head` is merged into it.
async fn tip_before(mirrors: &Mirrors, url: &str, head: &Sha, commit: &Sha, tree: &Sha) -> Result<Sha> {
    /// GitHub rebases no more.
    const MOST_COMMITS: usize = 100;
    // The merges below would stop at a commit of its own that a later one undoes.
    if let Some(base) = mirrors.base_of_rebase(url, head, commit).await? {
        return Ok(base);
    }
    let mut ancestor = commit.clone();
    let mut tip = None;
    for _ in 0..MOST_COMMITS {
        let Some(parent) = mirrors.first_parent(url, &ancestor).await? else { break };
        ancestor = parent;
        tip.get_or_insert_with(|| ancestor.clone());
        match mirrors.merge(url, head, &ancestor).await? {
            Merge::Clean { tree: merged, .. } if merged != *tree => break,
            // The branch began here.
            Merge::Clean { commit, .. } if commit == *head => return Ok(ancestor),
            Merge::Clean { .. } => tip = Some(ancestor.clone()),
            // A commit of the pull request's own may clash with its later ones.
            Merge::Conflict(_) => {}
        }
    }
    Ok(tip.unwrap_or(ancestor))
}
