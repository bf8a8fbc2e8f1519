//! The paths that a commit can hold, but that Linux or git refuses to make.

use std::path::Path;

use anyhow::{Context, Result};

use super::differences::{Difference, TreeEntry};
use super::git::failure;
use super::mirror::Mirrors;
use super::tree_error::TreeError;
use crate::model::{Sha, clip};

/// `NAME_MAX`, in bytes.
const LONGEST_NAME: usize = 255;
/// `PATH_MAX`, less its final NUL. It also holds for where a link leads.
const LONGEST_PATH: usize = 4095;

impl Mirrors {
    /// Checks the paths that `to` adds or changes. Without `from`, that is all of them.
    pub(super) async fn check_paths(&self, url: &str, from: Option<&Sha>, to: &Sha) -> Result<(), TreeError> {
        let mut changed = self.differences(url, from, to).await?;
        changed.retain(|difference| difference.after.is_some());
        for Difference { path, .. } in &changed {
            if path.iter().any(|name| name.len() > LONGEST_NAME) {
                return Err(unusable(path, &format!("has a name of more than {LONGEST_NAME} bytes. Shorten it")));
            }
            if path.as_os_str().len() > LONGEST_PATH {
                return Err(unusable(path, &format!("is more than {LONGEST_PATH} bytes long. Shorten it")));
            }
        }
        if let Some(path) = self.impossible_link(url, &changed).await? {
            let fault = format!("is a link whose target is empty or more than {LONGEST_PATH} bytes long. Replace it");
            return Err(unusable(path, &fault));
        }
        if let Some(path) = self.reserved_path(url, to, &changed).await? {
            return Err(unusable(path, "has a name that git keeps for itself. Rename or remove it"));
        }
        Ok(())
    }

    async fn impossible_link<'a>(&self, url: &str, changed: &'a [Difference]) -> Result<Option<&'a Path>> {
        let link = |difference: &'a Difference| match &difference.after {
            Some(TreeEntry::Link(blob)) => Some((difference.path.as_path(), blob)),
            _ => None,
        };
        let links = Vec::from_iter(changed.iter().filter_map(link));
        if links.is_empty() {
            return Ok(None);
        }
        let blobs: String = links.iter().map(|(_, blob)| format!("{blob}\n")).collect();
        let mirror = self.mirror(url);
        let sizes = mirror.run(mirror.git().args(["cat-file", "--batch-check=%(objectsize)"]).input(blobs)).await?;
        for ((path, _), size) in links.into_iter().zip(String::from_utf8_lossy(&sizes).lines()) {
            let size: usize = size.parse().with_context(|| format!("git cannot read a link: {size}"))?;
            if !(1..=LONGEST_PATH).contains(&size) {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// Git refuses `..`, and `.git` in each spelling that some file system accepts. So git itself is asked.
    async fn reserved_path<'a>(&self, url: &str, commit: &Sha, changed: &'a [Difference]) -> Result<Option<&'a Path>> {
        let may_be_reserved = |path: &&Path| {
            let path = format!("/{}", path.display());
            path.contains("/.") || path.contains(['~', '\\'])
        };
        let doubtful = Vec::from_iter(changed.iter().map(|it| it.path.as_path()).filter(may_be_reserved));
        if doubtful.is_empty() {
            return Ok(None);
        }
        let mirror = self.mirror(url);
        // A dry run locks this index and never writes it.
        let index = mirror.dir.join(format!("index-{}", uuid::Uuid::new_v4()));
        let dry_run = mirror.git().env("GIT_INDEX_FILE", index).args(["read-tree", "--dry-run", commit.as_str()]);
        let _reading = mirror.objects.read().await;
        let output = dry_run.output().await?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() && !complaint.contains("invalid path") {
            return Err(failure(&output));
        }
        Ok(doubtful.into_iter().find(|path| complaint.contains(&format!("invalid path '{}'", path.display()))))
    }
}

fn unusable(path: &Path, fault_and_advice: &str) -> TreeError {
    TreeError::Unusable(format!("The path {} {fault_and_advice}, and push again.", clip(&path.to_string_lossy(), 120)))
}
