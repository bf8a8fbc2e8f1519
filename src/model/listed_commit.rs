//! A commit of a tested branch, as the dashboard lists it.

use serde::{Deserialize, Serialize};

use super::{Sha, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedCommit {
    pub commit: Sha,
    pub tree: Sha,
    pub subject: String,
    /// The name that git has, which anyone can choose.
    pub author: String,
    pub date: Timestamp,
}
