//! Brings branches, pull requests and single commits into a mirror, and with each of them the tags.

use anyhow::{Context, Result, ensure};

use super::git::{Access, Git, leading_sha};
use super::mirror::{BRANCHES, Mirror, Mirrors, plain_name};
use crate::model::{Branch, PullNumber, Sha, without_credentials};

/// What git says when a server has answered that it lacks a commit.
const SIGNS_OF_ABSENCE: [&str; 2] = ["not our ref", "no such remote ref"];

/// All of them, since git's own way of following tags would never drop or move one.
const TAGS: &str = "+refs/tags/*:refs/tags/*";
/// The file that tells a mirror from one of an earlier version, which fetched no tags.
const HAS_TAGS: &str = "has-tags";

/// What a server that did answer said of a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Present,
    Missing,
}

impl Mirrors {
    /// The branch's live tip, or nothing if there is no such branch.
    pub async fn fetch_branch(&self, url: &str, branch: &Branch, access: Option<&Access>) -> Result<Option<Sha>> {
        Ok(self.fetch(url, [&format!("refs/heads/{branch}")], access).await?.map(|[tip]| tip))
    }

    /// Fetches a pull request's `head` and its target together. Gives the target's tip, or nothing if it is gone.
    pub async fn fetch_pull(
        &self,
        url: &str,
        pull: PullNumber,
        head: &Sha,
        target: &Branch,
        access: Option<&Access>,
    ) -> Result<Option<Sha>> {
        let names = [&format!("refs/heads/{target}"), &format!("refs/pull/{pull}/head")];
        let tip = match self.fetch(url, names.map(String::as_str), access).await? {
            Some([tip, fetched]) if fetched == *head => return Ok(Some(tip)),
            Some([tip, _]) => Some(tip),
            None => self.fetch_branch(url, target, access).await?,
        };
        // The pull request's ref lags behind the API, or has moved on.
        if tip.is_some() {
            self.fetch_commit(url, head, access).await?;
        }
        Ok(tip)
    }

    /// The commit that a branch, a tag or a full SHA names.
    pub async fn fetch_reference(&self, url: &str, reference: &Branch, access: Option<&Access>) -> Result<Sha> {
        let object = if let Ok(commit) = reference.as_str().parse::<Sha>() {
            self.fetch_commit(url, &commit, access).await?;
            commit.to_string()
        } else if let Some(tip) = self.fetch_branch(url, reference, access).await? {
            return Ok(tip);
        } else {
            let name = reference.as_str();
            let name = if name.starts_with("refs/") { name.to_owned() } else { format!("refs/tags/{name}") };
            self.fetch(url, [&name], access).await?.with_context(|| {
                let url = without_credentials(url);
                format!("{url} has no branch or tag {:?}; a commit must be given by its full SHA", reference.as_str())
            })?;
            local_name(&name)
        };
        self.peel(url, &object, "commit").await
    }

    /// Does nothing if the mirror has the commit and all that it needs.
    pub async fn fetch_commit(&self, url: &str, commit: &Sha, access: Option<&Access>) -> Result<()> {
        let presence = self.fetch_commit_if_there(url, commit, access).await?;
        ensure!(presence == Presence::Present, "{}: it has no such commit", cannot_fetch(url, commit));
        Ok(())
    }

    pub(super) async fn fetch_commit_if_there(
        &self,
        url: &str,
        commit: &Sha,
        access: Option<&Access>,
    ) -> Result<Presence> {
        let mirror = self.mirror(url);
        let has_tags = tokio::fs::try_exists(mirror.dir.join(HAS_TAGS)).await.unwrap_or(false);
        if has_tags && !mirror.is_suspect().await && mirror.keep_if_there(commit).await? {
            return Ok(Presence::Present);
        }
        let _turn = mirror.fetching.lock().await;
        mirror.prepare().await?;
        if mirror.keep_if_there(commit).await? {
            if !has_tags && let Err(error) = mirror.fetch(url, &[], access).await {
                tracing::warn!("cannot fetch the tags of {}: {error:#}", without_credentials(url));
            }
            return Ok(Presence::Present);
        }
        let Err(error) = mirror.fetch(url, &[refspec(commit.as_str())?], access).await else {
            mirror.keep(commit).await?;
            return Ok(Presence::Present);
        };
        let message = error.to_string();
        if SIGNS_OF_ABSENCE.iter().any(|sign| message.contains(sign)) {
            return Ok(Presence::Missing);
        }
        if !message.contains("unadvertised object") {
            return Err(error.context(cannot_fetch(url, commit)));
        }
        // Servers that speak only git's first protocol give out nothing but their refs.
        let everything = ["+refs/heads/*:refs/all/heads/*".into()];
        mirror.fetch(url, &everything, access).await.with_context(|| cannot_fetch(url, commit))?;
        Ok(if mirror.keep_if_there(commit).await? { Presence::Present } else { Presence::Missing })
    }

    /// Where these refs point, or nothing if the server lacks one of them.
    pub(super) async fn fetch<const N: usize>(
        &self,
        url: &str,
        names: [&str; N],
        access: Option<&Access>,
    ) -> Result<Option<[Sha; N]>> {
        let refspecs = names.into_iter().map(refspec).collect::<Result<Vec<_>>>()?;
        let mirror = self.mirror(url);
        let _turn = mirror.fetching.lock().await;
        match mirror.fetch(url, &refspecs, access).await {
            Err(error) if error.to_string().contains("couldn't find remote ref") => return Ok(None),
            fetched => fetched.with_context(|| format!("cannot fetch from {}", without_credentials(url)))?,
        }
        let listed = tokio::fs::read(mirror.dir.join("FETCH_HEAD")).await?;
        // The tags follow, as they do among the refspecs.
        let tips =
            listed.split_inclusive(|byte| *byte == b'\n').take(N).map(leading_sha).collect::<Result<Vec<_>>>()?;
        for tip in &tips {
            mirror.keep(tip).await?;
        }
        tips.try_into().ok().context("git fetched other refs than it was asked for").map(Some)
    }
}

impl Mirror {
    /// An interrupted fetch can leave a commit without its files, so this walks down to what the refs hold.
    async fn keep_if_there(&self, commit: &Sha) -> Result<bool> {
        let _reading = self.objects.read().await;
        let walk = self.git().args(["rev-list", "--quiet", "--objects", commit.as_str(), "--not", "--all"]);
        if walk.run().await.is_err() {
            return Ok(false);
        }
        self.keep(commit).await?;
        Ok(true)
    }

    /// Tries once more if the fault may be the mirror's own. The caller holds `fetching`.
    async fn fetch(&self, url: &str, refspecs: &[String], access: Option<&Access>) -> Result<()> {
        let attempt = async || {
            self.prepare().await?;
            let git = Git::remote(url, access)
                .env("GIT_DIR", &self.dir)
                .setting("fetch.writeCommitGraph", "false")
                .setting("fetch.pruneTags", "false")
                .args(["fetch", "--quiet", "--no-tags", "--prune", "--update-shallow"])
                .args(["--no-recurse-submodules", "--no-auto-maintenance", "--", url]);
            let fetched = self.run(git.args(refspecs).args([TAGS])).await;
            *self.found_tags.lock() = Default::default();
            fetched?;
            anyhow::Ok(tokio::fs::write(self.dir.join(HAS_TAGS), "").await?)
        };
        let Err(error) = attempt().await else { return Ok(()) };
        let is_locked = error.to_string().contains(".lock");
        if self.is_suspect().await || (is_locked && self.break_locks().await?) { attempt().await } else { Err(error) }
    }
}

fn cannot_fetch(url: &str, commit: &Sha) -> String {
    format!("cannot fetch commit {commit} from {}", without_credentials(url))
}

fn refspec(name: &str) -> Result<String> {
    let is_syntax = |c: char| c.is_ascii_control() || " :*?[\\^~".contains(c);
    ensure!(!name.contains(is_syntax), "{name:?} is not a name that git allows");
    Ok(format!("+{name}:{}", local_name(name)))
}

/// It is a digest, so that a branch `a` that is gone cannot stand in the way of `a/b`.
fn local_name(name: &str) -> String {
    let place = if name.starts_with("refs/heads/") { BRANCHES } else { "refs/fetched/" };
    format!("{place}{}", plain_name(name))
}
