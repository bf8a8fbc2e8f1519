//! Merges without a work tree that give what `git merge` gives in one, on every version of git.

use std::process::Output;

use anyhow::Result;

use super::blocking::off_thread;
use super::git::{Git, failure, leading_sha};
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
        let contained = mirror.git().args(["merge-base", "--is-ancestor", source.as_str(), target.as_str()]);
        let reading = mirror.objects.read().await;
        let both = tokio::try_join!(mirror.merge_trees(target, source), contained.output());
        drop(reading);
        let (merged, contained) = mirror.note_damage(both).await?;
        let tree = match (merged.status.code(), leading_sha(&merged.stdout)) {
            (Some(0), Ok(tree)) => tree,
            (Some(1), Ok(_)) => return Ok(Merge::Conflict(conflicts(&merged))),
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
}

impl Mirror {
    /// A merge obeys the target's `.gitattributes`, such as `merge=union`. Git before 2.43 reads them only from a work
    /// tree, so where they can matter the merge is made again, in a work tree that holds nothing else.
    async fn merge_trees(&self, target: &Sha, source: &Sha) -> Result<Output> {
        let options = ["merge-tree", "--write-tree", "--name-only", "--messages", "-z"];
        let merge = |git: Git| git.args(options).args([target.as_str(), source.as_str()]).output();
        let plain = merge(self.git()).await?;
        // Git has a message for each file whose contents it merged.
        if fields(&plain).skip(1).all(<[u8]>::is_empty) {
            return Ok(plain);
        }
        let files = self.git().args(["ls-tree", "-r", "-z", target.as_str()]).run().await?;
        let is_attributes = |file: &&[u8]| {
            file.starts_with(b"100") && (file.ends_with(b"\t.gitattributes\0") || file.ends_with(b"/.gitattributes\0"))
        };
        let attributes = Vec::from_iter(files.split_inclusive(|byte| *byte == 0).filter(is_attributes)).concat();
        if attributes.is_empty() {
            return Ok(plain);
        }
        let scratch = self.in_folder(|dir| tempfile::tempdir_in(dir)).await?;
        let work_tree = scratch.path().join("tree");
        let index = scratch.path().join("index");
        tokio::fs::create_dir(&work_tree).await?;
        let inside = || self.git().env("GIT_WORK_TREE", &work_tree).env("GIT_INDEX_FILE", &index).inside(&work_tree);
        inside().args(["update-index", "-z", "--index-info"]).input(attributes).run().await?;
        inside().args(["checkout-index", "--all"]).run().await?;
        let merged = merge(inside()).await;
        off_thread(|| scratch.close()).await?;
        merged
    }

    /// The same tree and parents always give the same commit.
    pub async fn commit(&self, tree: &Sha, parents: impl IntoIterator<Item = &Sha>, message: &str) -> Result<Sha> {
        let git = MERGE_IDENTITY.iter().fold(self.git(), |git, (name, value)| git.env(name, value));
        let git = git.args(["commit-tree", tree.as_str(), "-m", message]);
        let git = parents.into_iter().fold(git, |git, parent| git.args(["-p", parent.as_str()]));
        let _reading = self.objects.read().await;
        let commit = leading_sha(&self.note_damage(git.run().await).await?)?;
        self.keep(&commit).await?;
        Ok(commit)
    }
}

/// The tree, the files in conflict, an empty field, and the messages.
fn fields(merged: &Output) -> impl Iterator<Item = &[u8]> {
    merged.stdout.split(|byte| *byte == 0)
}

fn conflicts(merged: &Output) -> Vec<String> {
    let files = fields(merged).skip(1).take_while(|file| !file.is_empty());
    files.map(|file| String::from_utf8_lossy(file).into_owned()).collect()
}
