//! Merges and files of commits that a mirror already has.

use anyhow::{Result, bail, ensure};

use super::git::{failure, leading_sha, records};
use super::mirror::{Mirror, Mirrors};
use crate::model::{MERGE_IDENTITY, MERGE_MESSAGE, Sha};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merge {
    Clean {
        commit: Sha,
        tree: Sha,
    },
    /// The files in conflict; none when the two share no history.
    Conflict(Vec<String>),
}

impl Mirrors {
    /// The commit that `git merge --no-ff` of `source` makes on `target`: `target` itself if it already holds `source`.
    pub async fn merge(&self, url: &str, target: &Sha, source: &Sha) -> Result<Merge> {
        let mirror = self.mirror(url);
        let ours = target.as_str();
        let theirs = source.as_str();
        // A merge in a work tree obeys the target's .gitattributes, such as `merge=union`.
        let merge = mirror.git().setting("attr.tree", ours);
        let merge = merge.args(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs]);
        let contained = mirror.git().args(["merge-base", "--is-ancestor", theirs, ours]);
        let (merged, contained) = {
            let _reading = mirror.objects.read().await;
            tokio::try_join!(merge.output(), contained.output())?
        };
        let tree = match (merged.status.code(), leading_sha(&merged.stdout)) {
            (Some(0), Ok(tree)) => tree,
            (Some(1), Ok(_)) => return Ok(Merge::Conflict(records(&merged.stdout).skip(1).collect())),
            _ if merged.stderr.starts_with(b"fatal: refusing to merge unrelated") => {
                return Ok(Merge::Conflict(Vec::new()));
            }
            _ => return mirror.note_damage(Err(failure(&merged))).await,
        };
        if contained.status.success() {
            return Ok(Merge::Clean { commit: target.clone(), tree });
        }
        Ok(Merge::Clean { commit: mirror.commit(&tree, [target, source], MERGE_MESSAGE).await?, tree })
    }

    pub async fn tree(&self, url: &str, commit: &Sha) -> Result<Sha> {
        self.peel(url, commit, "tree").await
    }

    pub async fn first_parent(&self, url: &str, commit: &Sha) -> Result<Option<Sha>> {
        let parents = self.ask(url, &["log", "-1", "--format=%P", commit.as_str(), "--"]).await?;
        (!parents.trim_ascii().is_empty()).then(|| leading_sha(&parents)).transpose()
    }

    /// Nothing if the commit has no such file. Links within the commit are followed.
    pub async fn read_file(&self, url: &str, commit: &Sha, path: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        let path = path.trim_start_matches("./");
        ensure!(!path.contains('\n'), "{path:?} is not a usable path");
        let mirror = self.mirror(url);
        let look = mirror.git().args(["cat-file", "--batch-check", "--follow-symlinks"]);
        let found = mirror.run(look.input(format!("{commit}:{path}\n"))).await?;
        let found = String::from_utf8_lossy(&found);
        if found.ends_with(" missing\n") {
            // Git says the same when it is the commit that it lacks.
            return self.ask(url, &["ls-tree", commit.as_str(), "--", path]).await.map(|_| None);
        }
        let [blob, "blob", size] = found.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("{path} is not a file in commit {}", commit.short());
        };
        ensure!(size.parse::<u64>()? <= limit, "{path} has {size} bytes, over the limit of {limit}");
        self.ask(url, &["cat-file", "blob", blob]).await.map(Some)
    }

    pub(super) async fn peel(&self, url: &str, object: &Sha, kind: &str) -> Result<Sha> {
        leading_sha(&self.ask(url, &["rev-parse", "--verify", &format!("{object}^{{{kind}}}")]).await?)
    }

    pub(super) async fn ask(&self, url: &str, args: &[&str]) -> Result<Vec<u8>> {
        let mirror = self.mirror(url);
        mirror.run(mirror.git().args(args)).await
    }
}

impl Mirror {
    /// The same tree and parents always give the same commit.
    pub async fn commit(&self, tree: &Sha, parents: impl IntoIterator<Item = &Sha>, message: &str) -> Result<Sha> {
        let git = MERGE_IDENTITY.iter().fold(self.git(), |git, (name, value)| git.env(name, value));
        let git = git.args(["commit-tree", tree.as_str(), "-m", message]);
        let git = parents.into_iter().fold(git, |git, parent| git.args(["-p", parent.as_str()]));
        let commit = leading_sha(&self.run(git).await?)?;
        self.keep(&commit).await?;
        Ok(commit)
    }
}
