//! What GitHub is known to show, as it is stored: one value in each slot.

use serde::{Deserialize, Serialize};

use crate::model::*;

#[derive(Default, Serialize, Deserialize)]
pub struct StatusShown {
    /// Absent while a write may or may not have taken effect.
    pub status: Option<(StatusState, String)>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommentShown {
    pub id: Option<CommentId>,
    /// Absent while a write may or may not have taken effect.
    pub digest: Option<String>,
    pub phase: Option<String>,
    pub progress_edits: u32,
    pub at: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckShown {
    pub id: Option<CheckRunId>,
    pub digest: Option<String>,
    pub may_be_green: bool,
    /// GitHub cannot take a conclusion back, so a check run that must wait again is succeeded by a new one.
    pub may_have_concluded: bool,
    pub generation: u32,
    /// Updates add to a check run's annotations, so each is sent once.
    pub annotations: Vec<String>,
    pub annotated: Option<RoundId>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct IssueShown {
    /// Absent when none is open.
    pub number: Option<IssueNumber>,
    pub digest: Option<String>,
    /// One may have been opened whose number never came back.
    pub in_doubt: bool,
}

impl IssueShown {
    pub fn may_be_open(&self) -> bool {
        self.number.is_some() || self.in_doubt
    }
}

pub fn status_slot(head: &Sha, context: &str) -> String {
    format!("status {head} {context}")
}

pub fn check_slot(number: PullNumber, head: &Sha) -> String {
    format!("check {number} {head}")
}

pub fn comment_slot(number: PullNumber) -> String {
    format!("comment {number}")
}

pub fn issue_slot(branch: &Branch) -> String {
    format!("issue {branch}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::samples::assert_read_whole;

    #[test]
    fn what_earlier_versions_published_is_still_read() {
        let slots = |kind| format!("published WHERE slot LIKE '{kind} %'");
        assert_read_whole::<StatusShown>("data", &slots("status"));
        assert_read_whole::<CommentShown>("data", &slots("comment"));
        assert_read_whole::<CheckShown>("data", &slots("check"));
        assert_read_whole::<IssueShown>("data", &slots("issue"));
        assert_read_whole::<bool>("data", &slots("once"));
    }
}
