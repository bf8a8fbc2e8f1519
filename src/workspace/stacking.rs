//! What it takes to put one pull request on top of others that are not merged yet.

use anyhow::Result;

use super::merging::Merge;
use super::mirror::Mirrors;
use crate::model::{MERGE_MESSAGE, Sha};

/// GitHub rebases no more.
const MOST_REBASED: usize = 100;

impl Mirrors {
    /// The commits of `head` that `base` lacks, oldest first.
    pub async fn commits_beyond(&self, url: &str, base: &Sha, head: &Sha) -> Result<Vec<Sha>> {
        let mirror = self.mirror(url);
        let range = format!("{base}..{head}");
        let _reading = mirror.objects.read().await;
        let listed = mirror.git().args(["rev-list", "--reverse", "--topo-order", "--no-merges", &range]).run().await?;
        String::from_utf8_lossy(&listed).lines().map(|line| line.parse().map_err(anyhow::Error::msg)).collect()
    }

    /// The tree that comes of replaying `commits` on `onto`. Absent if one is in conflict, or they are too many.
    pub async fn rebased_tree(&self, url: &str, onto: &Sha, commits: &[Sha]) -> Result<Option<Sha>> {
        if commits.len() > MOST_REBASED {
            return Ok(None);
        }
        let mut tree = self.tree(url, onto).await?;
        for commit in commits {
            // With the commit's parent as its own, a merge brings in just what that commit changes.
            let parent = self.first_parent(url, commit).await?;
            let stand_in = self.mirror(url).commit(&tree, &parent, MERGE_MESSAGE).await?;
            let Merge::Clean { tree: next, .. } = self.merge(url, &stand_in, commit).await? else { return Ok(None) };
            tree = next;
        }
        Ok(Some(tree))
    }
}
