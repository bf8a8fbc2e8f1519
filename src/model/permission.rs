//! What GitHub lets a person do in the watched repositories.

use std::collections::BTreeMap;

use serde::Serialize;

use super::RepoId;

/// GitHub counts triage as `Read`, and maintain as `Write`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Permission {
    None,
    Read,
    Write,
    Admin,
}

#[derive(Clone, Debug, Default)]
pub struct Permissions {
    pub by_repo: BTreeMap<RepoId, Permission>,
    /// Some lookup failed, and its repository is missing.
    pub is_in_doubt: bool,
}
