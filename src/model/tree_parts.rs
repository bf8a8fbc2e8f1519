//! How much of a tree a job reads.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::ids::Sha;

/// A digest of the patterns of a `paths_ignore`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct IgnoreList(pub String);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reads {
    #[default]
    Everything,
    AllBut(IgnoreList),
    /// It has no checkout.
    Nothing,
}

impl Reads {
    pub fn is_everything(&self) -> bool {
        *self == Self::Everything
    }
}

/// What is left of a tree without some paths.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreePart {
    pub tree: Sha,
    pub without: IgnoreList,
    /// Of the names, modes and contents that are left.
    pub digest: String,
}

/// What a tree has at a path that is no folder.
pub struct TreeFile {
    pub path: PathBuf,
    /// Its mode and its content's id, as git lists them.
    pub version: String,
    /// It is a submodule or a link, so files may lie behind it.
    pub may_hold_files: bool,
}
