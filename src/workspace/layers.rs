//! A commit's history as layers: packs of which each holds what one commit adds to an earlier one.
//!
//! A commit gets only the layers of commits in its own history. So pull requests share their target's layers, and
//! none gets another's objects.

use anyhow::Result;

use super::git::leading_sha;
use super::mirror::Mirror;
use super::shelf::{Entry, Pack, Shelf};
use crate::model::Sha;

/// New layers end this many first parents back. The first parent of a merge for testing is its target, and the older
/// ones serve controls, amended commits, and targets that have branched off.
const CUTS: [usize; 5] = [1024, 128, 16, 1, 0];

/// Each costs every checkout two links, and git a look at one more index.
const MOST_LAYERS: usize = 48;

impl Mirror {
    /// Oldest first. It makes those that are missing. The caller holds `shelving`.
    pub async fn layers_of(&self, commit: &Sha) -> Result<Vec<Pack>> {
        if let Some(entry) = self.use_entry(commit.as_str()).await? {
            return Ok(entry.packs);
        }
        let (line, mut layers) = self.way_to_known_layers(commit).await?;
        for tip in CUTS.iter().filter_map(|back| line.get(*back)) {
            // A merge for testing may pass the limit by one. Else each pull request would repack its target's layers.
            if tip != commit || layers.len() > MOST_LAYERS {
                layers.truncate(layers_to_build_on(&Vec::from_iter(layers.iter().map(|layer| layer.bytes))));
            }
            let excluded = layers.last().map(|layer| format!("^{}\n", layer.tip)).unwrap_or_default();
            layers.extend(self.pack(format!("{tip}\n{excluded}"), tip).await?);
            self.add_entry(tip.as_str(), Entry { packs: layers.clone(), refs: Vec::new() }).await?;
        }
        Ok(layers)
    }

    /// The commit and its first parents, as far as the first that has layers, which is left out; and those layers.
    async fn way_to_known_layers(&self, commit: &Sha) -> Result<(Vec<Sha>, Vec<Pack>)> {
        let known = self.in_folder(|dir| Ok(Shelf::of(dir).keys())).await?;
        let mut line = Vec::new();
        // Listing a whole history takes long, and the nearest layers are seldom far away.
        for limit in [256, i32::MAX as usize] {
            let range = [format!("--skip={}", line.len()), format!("--max-count={limit}"), commit.to_string()];
            let listed = self.run(self.git().args(["rev-list", "--first-parent"]).args(range).args(["--"])).await?;
            for ancestor in listed.split_inclusive(|byte| *byte == b'\n') {
                let ancestor = leading_sha(ancestor)?;
                if known.contains(ancestor.as_str())
                    && let Some(entry) = self.use_entry(ancestor.as_str()).await?
                {
                    return Ok((line, entry.packs));
                }
                line.push(ancestor);
            }
            if line.len() < limit {
                break;
            }
        }
        Ok((line, Vec::new()))
    }

    /// Puts the objects of these revisions, one a line, on the shelf. Nothing if there are none.
    pub async fn pack(&self, revisions: String, tip: &Sha) -> Result<Option<Pack>> {
        let scratch = self.in_folder(|dir| Shelf::of(dir).scratch()).await?;
        // A login node has a hundred cores, and each thread would take memory of its own.
        let git =
            self.git().args(["pack-objects", "-q", "--revs", "--non-empty", "--delta-base-offset", "--threads=2"]);
        let id = self.run(git.args([scratch.path().join("pack")]).input(revisions)).await?;
        let id = (!id.is_empty()).then(|| leading_sha(&id)).transpose()?;
        let tip = tip.clone();
        let add = move |dir: &_| id.map(|id| Shelf::of(dir).add_pack(scratch.path(), id, tip)).transpose();
        Ok(self.in_folder(add).await?)
    }

    pub async fn use_entry(&self, key: &str) -> Result<Option<Entry>> {
        let key = key.to_owned();
        let now = self.now();
        Ok(self.in_folder(move |dir| Ok(Shelf::of(dir).use_entry(&key, now))).await?)
    }

    pub async fn add_entry(&self, key: &str, entry: Entry) -> Result<()> {
        let key = key.to_owned();
        let now = self.now();
        Ok(self.in_folder(move |dir| Shelf::of(dir).add_entry(&key, &entry, now)).await?)
    }
}

/// How many of the layers with these sizes a new one builds on. It replaces the rest, which older workspaces keep,
/// so that is done only when there are too many, and never to a layer that outweighs those above it.
fn layers_to_build_on(sizes: &[u64]) -> usize {
    if sizes.len() < MOST_LAYERS {
        return sizes.len();
    }
    let is_heavy = |index: &usize| sizes[*index] >= sizes[index + 1..].iter().sum();
    (0..MOST_LAYERS * 3 / 4).rfind(is_heavy).map_or(1, |index| index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_small_layers_become_one_and_the_heavy_ones_stay() {
        let mut sizes = vec![10, 9000, 20, 500];
        sizes.resize(MOST_LAYERS - 1, 3);
        assert_eq!(layers_to_build_on(&sizes), MOST_LAYERS - 1);
        sizes.push(3);
        assert_eq!(layers_to_build_on(&sizes), 4);
        assert_eq!(layers_to_build_on(&[3; MOST_LAYERS]), 1);
    }
}
