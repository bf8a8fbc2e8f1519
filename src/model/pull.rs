//! A pull request as GitHub shows it. A missing `Login` is a deleted account.

use serde::{Deserialize, Serialize};

use super::{Branch, CommentId, EventId, Label, Login, PullNumber, RepoId, RepoName, ReviewId, Sha, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    pub id: RepoId,
    pub name: RepoName,
    pub owner: Option<Login>,
    pub clone_url: String,
    pub html_url: String,
    pub default_branch: Branch,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pull {
    pub number: PullNumber,
    pub title: String,
    pub html_url: String,
    pub author: Option<Login>,
    pub state: PullState,
    pub draft: bool,
    pub head: Sha,
    pub head_branch: Branch,
    /// Absent when the fork was deleted.
    pub head_repo: Option<HeadRepo>,
    pub target: Branch,
    pub labels: Vec<Label>,
    /// Each address that the description gives after `Depends-On:`, or the text there if it holds none.
    pub depends_on: Vec<String>,
    pub created_at: Timestamp,
    /// A hint that something happened; not everything moves it.
    pub updated_at: Timestamp,
}

impl Pull {
    pub fn has(&self, label: &Label) -> bool {
        self.labels.contains(label)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "is")]
pub enum PullState {
    Open,
    Closed,
    Merged { commit: Sha, at: Timestamp },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeadRepo {
    pub id: RepoId,
    pub owner: Option<Login>,
    pub clone_url: String,
}

/// What people have done on a pull request, each list oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub events: Vec<Event>,
    /// Only those that hold a command, cut down to their commands, or start with the status marker, cut down to that.
    pub comments: Vec<Comment>,
    pub reviews: Vec<Review>,
    /// The submitted reviews whose own text holds a command, whatever their verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub review_texts: Vec<ReviewText>,
    /// There was too much to read, so the lists are empty and prove nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flood: Option<Flood>,
}

/// The most comments of one pull request that are read. So many reviews and so many events are read too.
pub const LONGEST_CONVERSATION: usize = 5000;
/// The same while the hour's quota of requests is low.
pub const LONGEST_CONVERSATION_ON_LOW_QUOTA: usize = 500;

/// Which limit a pull request's conversation has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flood {
    TooLong,
    /// It is read when there is quota again.
    TooLongForNow,
}

impl Flood {
    pub fn limit(self) -> usize {
        match self {
            Self::TooLong => LONGEST_CONVERSATION,
            Self::TooLongForNow => LONGEST_CONVERSATION_ON_LOW_QUOTA,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub id: EventId,
    pub at: Timestamp,
    pub actor: Option<Login>,
    pub kind: EventKind,
}

/// The kinds that matter to the rules; the others are dropped on reading.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Labeled(Label),
    Unlabeled(Label),
    ForcePushed,
    Retargeted,
}

/// Starts each of the HTML comments by which the bot finds what it wrote.
pub const MARKER_PREFIX: &str = "<!-- autotester:";
/// Starts the status comment.
pub const STATUS_MARKER: &str = "<!-- autotester:status -->";

/// Starts a line that is a command.
pub const COMMAND_PREFIX: &str = "/autotest";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    pub id: CommentId,
    pub author: Option<Login>,
    pub body: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// What a reviewer wrote when submitting. GitHub does not say whether it was edited since.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewText {
    pub id: ReviewId,
    pub author: Option<Login>,
    pub body: String,
    pub submitted_at: Timestamp,
    /// The head that the reviewer had before them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Sha>,
}

/// A submitted review that gives or gave a verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    pub id: ReviewId,
    pub author: Option<Login>,
    pub verdict: ReviewVerdict,
    /// GitHub may move this to a later head, so only the first value seen counts.
    pub commit: Option<Sha>,
    pub submitted_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewVerdict {
    Approved,
    ChangesRequested,
    Dismissed,
}

/// The state of a commit status. The worst sorts last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StatusState {
    Success,
    Pending,
    Error,
    Failure,
}
