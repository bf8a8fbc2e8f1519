//! What the stand-in stores of a merge queue.

use jiff::Timestamp;

pub struct MergeQueue {
    /// `merge`, `squash` or `rebase`.
    pub method: &'static str,
    pub entries: Vec<Entry>,
}

#[derive(Clone)]
pub struct Entry {
    pub number: u64,
    pub head: String,
    pub group: Option<HubGroup>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HubGroup {
    pub target: String,
    pub branch: String,
    pub commit: String,
    /// The target's tip, or the commit of the group ahead.
    pub parent: String,
    pub(super) created_at: Timestamp,
}
