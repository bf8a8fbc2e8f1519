//! What differs between two commits that a mirror already has.

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::mirror::Mirrors;
use crate::model::{Sha, Submodule};

/// Git knows this tree without having it stored.
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// What a tree has at a path that is no folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum TreeEntry {
    File,
    /// With the blob that says where it leads.
    Link(Sha),
    /// With the submodule's commit.
    Submodule(Sha),
}

pub(super) struct Difference {
    pub path: PathBuf,
    pub before: Option<TreeEntry>,
    pub after: Option<TreeEntry>,
}

impl Mirrors {
    /// A renamed file counts under both of its names.
    pub async fn changed_paths(&self, url: &str, from: &Sha, to: &Sha) -> Result<Vec<String>> {
        let differences = self.differences(url, Some(from), to).await?;
        Ok(differences.iter().map(|difference| difference.path.to_string_lossy().into_owned()).collect())
    }

    /// The changed paths as path filters must see them, which includes those inside the `submodules` of `to`.
    ///
    /// A path that ends in `/` stands for a folder in which anything may have changed: a submodule whose two versions
    /// cannot be compared, or a link that may lead to a folder.
    pub async fn touched_paths(
        &self,
        url: &str,
        from: &Sha,
        to: &Sha,
        submodules: &[Submodule],
    ) -> Result<Vec<String>> {
        let mut touched = Vec::new();
        let mut open = self.differences(url, Some(from), to).await?;
        while let Some(difference) = open.pop() {
            let path = difference.path.display();
            touched.push(path.to_string());
            match self.differences_inside(&difference, submodules).await {
                Some(inside) => open.extend(inside),
                None => touched.push(format!("{path}/")),
            }
        }
        touched.sort();
        Ok(touched)
    }

    /// What differs below the path. Absent when that cannot be known.
    async fn differences_inside(&self, outer: &Difference, submodules: &[Submodule]) -> Option<Vec<Difference>> {
        let (from, to) = match (&outer.before, &outer.after) {
            (None | Some(TreeEntry::File), None | Some(TreeEntry::File)) => return Some(Vec::new()),
            (None | Some(TreeEntry::File), Some(TreeEntry::Submodule(to))) => (None, to),
            (Some(TreeEntry::Submodule(from)), Some(TreeEntry::Submodule(to))) => (Some(from), to),
            _ => return None,
        };
        let submodule = submodules.iter().find(|submodule| outer.path.as_os_str() == submodule.path.as_str())?;
        let inside = self.differences(&submodule.url, from, to).await.ok()?;
        Some(inside.into_iter().map(|inner| Difference { path: outer.path.join(inner.path), ..inner }).collect())
    }

    /// Without `from`, all that `to` holds is new.
    pub(super) async fn differences(&self, url: &str, from: Option<&Sha>, to: &Sha) -> Result<Vec<Difference>> {
        let from = from.map_or(EMPTY_TREE, Sha::as_str);
        let args = ["diff-tree", "-r", "--no-renames", "--ignore-submodules=none", "--raw", "-z", from, to.as_str()];
        let output = self.ask(url, &args).await?;
        let fields = Vec::from_iter(output.split(|byte| *byte == 0));
        let read = |pair: &[&[u8]]| difference(pair[0], pair[1]).context("git listed a change in an unknown form");
        fields.chunks_exact(2).map(read).collect()
    }

    /// The lines of `path` in `to` that were added or changed.
    pub async fn changed_lines(&self, url: &str, from: &Sha, to: &Sha, path: &str) -> Result<Vec<RangeInclusive<u32>>> {
        let args = ["diff-tree", "-r", "--no-renames", "-U0", from.as_str(), to.as_str(), "--", path];
        Ok(String::from_utf8_lossy(&self.ask(url, &args).await?).lines().filter_map(added_lines).collect())
    }
}

/// Reads `:OLD_MODE NEW_MODE OLD_OBJECT NEW_OBJECT STATUS`.
fn difference(header: &[u8], path: &[u8]) -> Option<Difference> {
    let header = str::from_utf8(header).ok()?.strip_prefix(':')?;
    let [old_mode, new_mode, old_object, new_object, _] = Vec::from_iter(header.split(' '))[..] else { return None };
    Some(Difference {
        path: OsStr::from_bytes(path).into(),
        before: tree_entry(old_mode, old_object.parse().ok()?),
        after: tree_entry(new_mode, new_object.parse().ok()?),
    })
}

fn tree_entry(mode: &str, object: Sha) -> Option<TreeEntry> {
    match mode {
        "000000" => None,
        "120000" => Some(TreeEntry::Link(object)),
        "160000" => Some(TreeEntry::Submodule(object)),
        _ => Some(TreeEntry::File),
    }
}

/// Reads a hunk's header, `@@ -7,2 +9,3 @@`.
fn added_lines(line: &str) -> Option<RangeInclusive<u32>> {
    let added = line.strip_prefix("@@ -")?.split(' ').nth(1)?.strip_prefix('+')?;
    let (first, count) = added.split_once(',').unwrap_or((added, "1"));
    let first: u32 = first.parse().ok()?;
    Some(first..=first + count.parse::<u32>().ok()?.checked_sub(1)?)
}
