//! The tags in a commit's history, kept as a set under its digest so that a round's jobs all see the same.

use anyhow::Result;

use super::git::leading_sha;
use super::mirror::{Mirrors, plain_name};
use super::shelf::Entry;
use crate::model::{Sha, TagSet};

impl Mirrors {
    /// Those that the repository itself had at the last fetch. Nothing if there are none.
    pub async fn tags(&self, url: &str, commit: &Sha) -> Result<Option<TagSet>> {
        let mirror = self.mirror(url);
        // The search walks the whole history, and every attempt asks for its submodules and dependencies.
        let found = mirror.found_tags.lock().clone();
        let known = found.lock().get(commit).cloned();
        match known {
            Some(None) => return Ok(None),
            Some(Some(tags)) if self.has_tags(url, &tags).await? => return Ok(Some(tags)),
            _ => {}
        }
        let list = mirror.git().args(["for-each-ref", "--format=%(objectname) %(refname)", "--merged"]);
        let refs = mirror.run(list.args([commit.as_str(), "refs/tags"])).await?;
        let tags = (!refs.is_empty()).then(|| TagSet(plain_name(&refs)));
        if let Some(TagSet(key)) = &tags {
            let _shelving = mirror.shelving.lock().await;
            if mirror.use_entry(key).await?.is_none() {
                let mut revisions = format!("^{commit}\n");
                for line in refs.split_inclusive(|byte| *byte == b'\n') {
                    revisions += &format!("{}\n", leading_sha(line)?);
                }
                let packs = Vec::from_iter(mirror.pack(revisions, commit).await?);
                mirror.add_entry(key, Entry { packs, refs }).await?;
            }
        }
        found.lock().insert(commit.clone(), tags.clone());
        Ok(tags)
    }

    /// Whether a checkout can still get this set. A mirror that was made anew knows only the present tags.
    pub async fn has_tags(&self, url: &str, tags: &TagSet) -> Result<bool> {
        Ok(self.mirror(url).use_entry(&tags.0).await?.is_some())
    }
}
