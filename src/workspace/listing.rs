//! All the files of a tree that a mirror already has.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};

use super::blocking::off_thread;
use super::mirror::Mirrors;
use crate::model::{Sha, TreeFile};

impl Mirrors {
    /// In git's order, which goes by the paths alone.
    pub async fn files(&self, url: &str, tree: &Sha) -> Result<Vec<TreeFile>> {
        let output = self.ask(url, &["ls-tree", "-r", "-z", tree.as_str()]).await?;
        let read = move || Ok(output.split_inclusive(|byte| *byte == 0).map(tree_file).collect::<Option<_>>());
        off_thread(read).await?.context("git listed a file in an unknown form")
    }
}

/// Reads `MODE TYPE OBJECT\tPATH\0`.
fn tree_file(record: &[u8]) -> Option<TreeFile> {
    let mut fields = record.strip_suffix(b"\0")?.splitn(2, |byte| *byte == b'\t');
    let version = str::from_utf8(fields.next()?).ok()?;
    Some(TreeFile {
        path: OsStr::from_bytes(fields.next()?).into(),
        version: version.into(),
        may_hold_files: !version.starts_with("100"),
    })
}
