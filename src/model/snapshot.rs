//! What the bot last read of a pull request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Activity, Alias, Login, Pull, RepoId, Sha, Timestamp};

/// One reading of a pull request and all that its rules depend on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub repo: RepoId,
    /// Read after `activity`, so its head is at least as new as any event.
    pub pull: Pull,
    /// When the reading began, and when `pull` was read, by GitHub's clock.
    pub began: Timestamp,
    pub at: Timestamp,
    pub activity: Activity,
    /// Whether each person is trusted. Someone whose lookup failed is absent.
    pub trust: BTreeMap<Login, bool>,
    /// Some lookup failed.
    pub is_in_doubt: bool,
    /// Absent when the target branch is gone.
    pub tip: Option<Sha>,
    pub upstream: Vec<Upstream>,
}

/// What a `Depends-On` line names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upstream {
    pub url: String,
    /// Absent unless it is a pull request of a listed dependency.
    pub found: Option<UpstreamPull>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UpstreamPull {
    pub alias: Alias,
    pub repo: RepoId,
    pub pull: Pull,
}
