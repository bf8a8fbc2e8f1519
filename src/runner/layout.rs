//! Makes an attempt's workspace: its checkouts, and the artifacts of the jobs that it needs.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use tokio::task::spawn_blocking;

use super::kept_artifacts::KeptArtifacts;
use super::left_files::mark_inherited_results;
use super::script_context;
use super::shared::RunnerContext;
use crate::config::Job;
use crate::executor::Folder;
use crate::model::{AttemptTag, Backoff, Code, DependencyPin, Plan, Sha, Sources, Submodule, TagSet};
use crate::workspace::{self, Access, Checkout, Merge, Mirrors};

pub(super) struct Layout<'a> {
    pub context: &'a RunnerContext,
    pub plan: &'a Plan,
    pub job: &'a Job,
    /// What it gets from the jobs that it needs.
    pub supplies: &'a [KeptArtifacts],
}

/// Removes the unfinished workspaces in an attempt's folder.
pub(super) async fn clear_drafts(folder: &Folder) -> Result<()> {
    let drafts = folder.0.join("drafts");
    Ok(spawn_blocking(move || workspace::remove_tree(&drafts)).await??)
}

impl Layout<'_> {
    /// The workspace appears whole or not at all. One that is there stays, since a submission that a crash cut
    /// short may be starting a job in it just now.
    pub async fn make(&self, folder: &Folder) -> Result<()> {
        tokio::fs::create_dir_all(&folder.0).await?;
        if self.job.jenkins.is_some() || tokio::fs::try_exists(folder.work()).await? {
            return Ok(());
        }
        let code = self.plan.code().context("the round has no code")?;
        // A git that outlived the last process may still be writing to that one's draft.
        let new_draft = || Folder(folder.0.join("drafts").join(AttemptTag::random().as_str()));
        let mut draft = new_draft();
        if let Err(error) = self.check_out(code, &draft).await {
            tracing::warn!("fetching the round's commits again: {error:#}");
            self.restore(code).await.with_context(|| format!("{error:#}; and its commits cannot be fetched again"))?;
            draft = new_draft();
            self.check_out(code, &draft).await?;
        }
        let job = self.job.clone();
        let supplies = self.supplies.to_vec();
        let checkout = draft.checkout();
        let history = folder.history();
        let finish = move || {
            supplies.iter().try_for_each(|supply| supply.hand_over(&checkout))?;
            mark_inherited_results(&job, &checkout)?;
            // A crash may have left one without its workspace.
            anyhow::Ok(workspace::remove_tree(&history)?)
        };
        spawn_blocking(finish).await??;
        tokio::fs::rename(draft.history(), folder.history()).await?;
        Ok(tokio::fs::rename(draft.work(), folder.work()).await?)
    }

    /// The URL, commit and place of each submodule and dependency. Submodules follow their parents.
    fn other_repositories(&self, code: &Code, folder: &Folder) -> Vec<(String, Sha, PathBuf)> {
        let submodules = code.sources.submodules.iter().filter(|_| self.job.submodules).cloned();
        let submodules = submodules.map(|Submodule { path, url, sha }| (url, sha, folder.checkout().join(path)));
        let dependencies = script_context::dependencies(code, self.job).into_iter();
        let dependencies = dependencies
            .map(|DependencyPin { alias, pin }| (pin.url, pin.sha, folder.dependencies().join(alias.as_str())));
        submodules.chain(dependencies).collect()
    }

    async fn check_out(&self, code: &Code, folder: &Folder) -> Result<()> {
        let mirrors = &self.context.mirrors;
        let sources = &code.sources;
        if self.job.checkout {
            let own = Checkout {
                url: sources.base.url.clone(),
                commit: sources.commit.clone(),
                tags: self.tags(sources).await?,
                branches: sources.origin_branches(),
            };
            mirrors.checkout(&own, &folder.checkout(), &folder.history()).await?;
        } else {
            tokio::fs::create_dir_all(folder.checkout()).await?;
            tokio::fs::create_dir_all(folder.history()).await?;
        }
        for (url, commit, into) in self.other_repositories(code, folder) {
            let tags = mirrors.tags(&url, &commit).await?;
            let other = Checkout { url, commit, tags, branches: Default::default() };
            mirrors.checkout(&other, &into, &folder.history()).await?;
        }
        Ok(())
    }

    /// Those with which the round began. Where the mirror has lost them the present ones will do, unless they differ
    /// and are part of the job's identity.
    async fn tags(&self, sources: &Sources) -> Result<Option<TagSet>> {
        let mirrors = &self.context.mirrors;
        let Some(frozen) = &sources.tags.of_commit else { return Ok(None) };
        if mirrors.has_tags(&sources.base.url, frozen).await? {
            return Ok(Some(frozen.clone()));
        }
        let present = mirrors.tags(&sources.base.url, &sources.commit).await?;
        ensure!(
            !self.job.history || present.as_ref() == Some(frozen),
            "the tags have changed since the round began, and the mirror has lost the earlier ones; ask for a retest"
        );
        Ok(present)
    }

    /// A mirror that was damaged or removed has lost the round's commits. Merging again gives the same one.
    async fn restore(&self, code: &Code) -> Result<()> {
        let mut backoff = Backoff::default();
        while let Err(error) = self.fetch_again(code).await {
            let pause = backoff.fail();
            if !backoff.is_worth_waiting_for() {
                return Err(error);
            }
            tokio::time::sleep(pause).await;
        }
        Ok(())
    }

    async fn fetch_again(&self, code: &Code) -> Result<()> {
        let RunnerContext { mirrors, git_access, .. } = self.context;
        let access = match git_access.as_ref().zip(self.plan.repo) {
            Some((git_access, repo)) => Some(git_access(repo).await?),
            None => None,
        };
        if self.job.checkout {
            merge_again(mirrors, &code.sources, access.as_ref()).await?;
        }
        for (url, commit, _) in self.other_repositories(code, &Folder(Default::default())) {
            mirrors.fetch_commit(&url, &commit, access.as_ref()).await?;
        }
        Ok(())
    }
}

/// Fetches the base and the changes, and repeats their merges. It fails unless they give the round's very commit.
async fn merge_again(mirrors: &Mirrors, sources: &Sources, access: Option<&Access>) -> Result<()> {
    let url = &sources.base.url;
    let mut merged = sources.start().clone();
    mirrors.fetch_commit(url, &merged, access).await?;
    for head in sources.commits_to_merge() {
        mirrors.fetch_commit(url, head, access).await?;
        match mirrors.merge(url, &merged, head).await? {
            Merge::Clean { commit, .. } => merged = commit,
            Merge::Conflict(_) => bail!("git now merges differently"),
        }
    }
    ensure!(merged == sources.commit, "git now merges differently");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::script::tests::Upstream;

    #[tokio::test]
    async fn a_new_mirror_gets_the_commit_of_two_changes_back() {
        let upstream = Upstream::with_changes(&["first", "second"]);
        let folder = tempfile::TempDir::new().unwrap();
        let mirrors = Mirrors::new(folder.path().into());
        let mut sources = upstream.sources.clone();
        merge_again(&mirrors, &sources, None).await.unwrap();
        assert_eq!(mirrors.tree(&sources.base.url, &sources.commit).await.unwrap(), sources.tree);

        sources.changes.reverse();
        let error = merge_again(&mirrors, &sources, None).await.unwrap_err();
        assert_eq!(error.to_string(), "git now merges differently");
    }
}
