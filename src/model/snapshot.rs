//! What the bot last read of a pull request.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Activity, Alias, Login, Pull, RepoId, Sha, TeamName, Timestamp};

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
    /// Whether each person with a new override is in one of the overriders' teams. A failed lookup is absent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub in_overrider_team: BTreeMap<Login, bool>,
    /// Some lookup failed.
    pub is_in_doubt: bool,
    /// There were too many people to look up at once, so some are absent from `trust` until a later reading.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_lookups_left: bool,
    /// Absent in what an earlier version stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust_basis: Option<TrustBasis>,
    /// Absent when the target branch is gone.
    pub tip: Option<Sha>,
    pub upstream: Vec<Upstream>,
}

/// As much of the settings' `trusted` as a snapshot's trust rests on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrustBasis {
    pub teams: BTreeSet<TeamName>,
    /// Those of the listed users who have a part in the pull request.
    pub users: BTreeSet<Login>,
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
