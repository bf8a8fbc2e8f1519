//! What GitHub is known to show, as it is stored: one value in each slot.

use serde::{Deserialize, Serialize};

use crate::github::{CheckRun, CheckState, FoundCheck};
use crate::model::{
    Branch, CheckRunId, CommentId, IssueNumber, PullNumber, RoundId, Sha, StatusState, Timestamp, digest,
};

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
    /// GitHub refused the last write, so it does not show what `digest` stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusals: Option<Refusals>,
}

/// Refused writes in a row. They are stored, so that each process from cron does not start afresh.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Refusals {
    pub count: u32,
    pub last_at: Timestamp,
}

impl CheckShown {
    pub fn move_to(&mut self, generation: u32) {
        self.generation = generation;
        self.id = None;
        self.annotated = None;
        self.annotations.clear();
    }

    /// Takes account of GitHub's newest run, which a restored database may not know.
    /// Returns the run to update, or nothing if it takes a new one to show `wanted`.
    pub fn catch_up(&mut self, newest: FoundCheck, wanted: CheckState) -> Option<CheckRunId> {
        let is_spent = newest.is_stale || newest.has_concluded && !wanted.is_conclusion();
        let generation = newest.generation.saturating_add(is_spent.into());
        if generation > self.generation {
            self.move_to(generation);
        }
        (newest.generation == self.generation).then_some(newest.id)
    }

    /// `wanted` as a run of this generation, with the annotations that it lacks. Those count as sent from now on.
    pub fn still_to_send(&mut self, wanted: &CheckRun) -> CheckRun {
        let external_id = format!("{}:{}", wanted.external_id, self.generation);
        let mut check = CheckRun { external_id, ..wanted.clone() };
        check.annotations.retain(|annotation| !self.annotations.contains(&digest(annotation)));
        self.annotations.extend(check.annotations.iter().map(digest));
        check
    }

    /// Has it looked up and written again, as urgently as a green one.
    pub fn in_doubt(self) -> Self {
        Self { id: None, digest: None, may_be_green: true, ..self }
    }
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
