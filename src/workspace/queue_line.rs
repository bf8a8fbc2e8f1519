//! The commits that GitHub has put on a target to make a merge group.

use anyhow::Result;

use super::mirror::Mirrors;
use crate::model::{QueueCommit, Sha};

impl Mirrors {
    /// The first parents from `commit` back to what `tip` holds, oldest first. None if they never get there.
    pub async fn line_to(&self, url: &str, tip: &Sha, commit: &Sha) -> Result<Vec<QueueCommit>> {
        let range = format!("{tip}..{commit}");
        let listed = self.ask(url, &["rev-list", "--first-parent", "--parents", "--reverse", &range, "--"]).await?;
        let mut line = Vec::new();
        for ids in String::from_utf8_lossy(&listed).lines() {
            let ids = ids.split(' ').map(str::parse).collect::<Result<Vec<Sha>, _>>()?;
            let [commit, parent, merged @ ..] = &ids[..] else { return Ok(Vec::new()) };
            line.push(QueueCommit { commit: commit.clone(), parent: parent.clone(), merged: merged.to_vec() });
        }
        Ok(line)
    }
}
