//! The commits through which a branch has gone.

use anyhow::{Context, Result};

use super::fetch::Presence;
use super::git::Access;
use super::mirror::Mirrors;
use crate::model::{ListedCommit, LoggedCommit, Sha, Timestamp};

const MOST_COMMITS: &str = "--max-count=1000";
const MOST_LISTED_COMMITS: &str = "--max-count=500";

impl Mirrors {
    /// The first parents of `newest`, oldest first, back to the first one that `old` has in its history too.
    /// Empty if the server has no such commit.
    pub async fn first_parents(
        &self,
        url: &str,
        newest: &Sha,
        old: &Sha,
        access: Option<&Access>,
    ) -> Result<Vec<LoggedCommit>> {
        if self.fetch_commit_if_there(url, newest, access).await? == Presence::Missing {
            return Ok(Vec::new());
        }
        let mut log = self.log(url, &["--first-parent", MOST_COMMITS, newest.as_str(), &format!("^{old}")]).await?;
        // A root has no parent, and git is told to ignore that.
        let shared = log.last().map_or(newest.to_string(), |oldest| format!("{}^", oldest.commit));
        log.extend(self.log(url, &["--max-count=1", &shared]).await?);
        log.reverse();
        Ok(log)
    }

    /// The tip onto which `head` was rebased as `commit`, if all of its commits are found there by their subjects.
    pub async fn base_of_rebase(&self, url: &str, head: &Sha, commit: &Sha) -> Result<Option<Sha>> {
        let own = self.log(url, &["--no-merges", "--topo-order", head.as_str(), &format!("^{commit}")]).await?;
        let count = format!("--max-count={}", own.len() + 1);
        let mut landed = self.log(url, &["--first-parent", &count, commit.as_str()]).await?;
        let base = landed.pop().map(|base| base.commit);
        let is_copy = |(own, landed): (&LoggedCommit, &LoggedCommit)| own.subject == landed.subject && !landed.is_merge;
        Ok(base.filter(|_| !own.is_empty() && own.len() == landed.len() && own.iter().zip(&landed).all(is_copy)))
    }

    /// The latest first parents of a `tip` that has been fetched, newest first.
    pub async fn latest_commits(&self, url: &str, tip: &Sha) -> Result<Vec<ListedCommit>> {
        let log = self.log_with_authors(url, &["--first-parent", MOST_LISTED_COMMITS, tip.as_str()]).await?;
        let listed = |(LoggedCommit { commit, tree, subject, date, .. }, author)| ListedCommit {
            commit,
            tree,
            subject,
            author,
            date,
        };
        Ok(log.into_iter().map(listed).collect())
    }

    /// Newest first.
    async fn log(&self, url: &str, revisions: &[&str]) -> Result<Vec<LoggedCommit>> {
        Ok(self.log_with_authors(url, revisions).await?.into_iter().map(|(commit, _)| commit).collect())
    }

    async fn log_with_authors(&self, url: &str, revisions: &[&str]) -> Result<Vec<(LoggedCommit, String)>> {
        let args =
            [&["log", "--ignore-missing", "--format=%H%x00%T%x00%P%x00%ct%x00%an%x00%s"], revisions, &["--"]].concat();
        let log = self.ask(url, &args).await?;
        let logged = |line: &str| read_commit(line).with_context(|| format!("git's log has the line {line:?}"));
        String::from_utf8_lossy(&log).lines().map(logged).collect()
    }
}

fn read_commit(line: &str) -> Option<(LoggedCommit, String)> {
    let [commit, tree, parents, date, author, subject] = Vec::from_iter(line.splitn(6, '\0'))[..] else { return None };
    let date = date.parse().ok().and_then(|second| Timestamp::from_second(second).ok());
    let logged = LoggedCommit {
        commit: commit.parse().ok()?,
        tree: tree.parse().ok()?,
        subject: subject.into(),
        is_merge: parents.contains(' '),
        date: date.unwrap_or_default(),
    };
    Some((logged, author.into()))
}
