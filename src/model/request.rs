//! What people ask of the bot by label, comment or button, and what it answers.

use serde::{Deserialize, Serialize};

use super::{COMMAND_PREFIX, CommentId, EventId, Login, MARKER_PREFIX, ReviewId, Sha, Timestamp, spoken_lines};

/// More than this in one comment are not a person's typing.
const MOST_COMMANDS: usize = 10;
/// Of all the commands in one comment or review.
pub const MOST_COMMAND_BYTES: usize = 4000;
/// What is kept in place of commands that are longer.
pub const OVERLONG_COMMANDS: &str = "<!-- autotester:overlong -->";

/// How many retests of one head its author may ask for without being trusted.
pub const MOST_OUTSIDER_RETESTS: usize = 3;

/// The lines that start with a command. Those in a code block or an HTML comment are only talk, and the bot's own
/// comments hold none, even when it shares its account with a person.
pub fn command_lines(body: &str) -> Vec<&str> {
    if body.starts_with(MARKER_PREFIX) || !body.contains(COMMAND_PREFIX) {
        return Vec::new();
    }
    let is_command = |line: &&str| line.split(char::is_whitespace).next() == Some(COMMAND_PREFIX);
    spoken_lines(body).filter(is_command).take(MOST_COMMANDS).collect()
}

/// The label event, comment, review or button press that asked for something.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Label(EventId),
    Comment(CommentId),
    Review(ReviewId),
    /// With the webhook's delivery id, or one that the dashboard has made up.
    Button(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub origin: Origin,
    pub by: Option<Login>,
    #[serde(rename = "wish")]
    pub kind: RequestKind,
}

impl Request {
    pub fn is_by_label(&self) -> bool {
        matches!(self.origin, Origin::Label(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    /// Whatever has no fresh pass.
    Retest,
    RetestAll,
    RetestMatching(String),
    /// Several waiting `RetestMatching`, served by one round.
    RetestAny(Vec<String>),
    /// Test this head with its own changed job file.
    TryJobs(Sha),
    Run {
        jobs: String,
        cases: Vec<String>,
    },
}

impl RequestKind {
    pub fn is_run(&self) -> bool {
        matches!(self, Self::Run { .. })
    }

    /// Of the jobs that it names.
    pub fn patterns(&self) -> &[String] {
        match self {
            Self::RetestMatching(pattern) | Self::Run { jobs: pattern, .. } => std::slice::from_ref(pattern),
            Self::RetestAny(patterns) => patterns,
            Self::Retest | Self::RetestAll | Self::TryJobs(_) => &[],
        }
    }
}

/// The command that asks for it, without the prefix.
impl std::fmt::Display for RequestKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Retest => f.write_str("retest"),
            Self::RetestAll => f.write_str("retest all"),
            Self::RetestMatching(jobs) => write!(f, "retest {jobs}"),
            Self::RetestAny(patterns) => write!(f, "retest {}", patterns.join(" and ")),
            Self::TryJobs(head) => write!(f, "try-jobs {head}"),
            Self::Run { jobs, cases } => f.write_str(format!("run {jobs} {}", cases.join(" ")).trim_end()),
        }
    }
}

/// A press of a button: a check run's, which arrives only by webhook, or the dashboard's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ButtonPress {
    pub delivery: String,
    pub by: Login,
    pub head: Sha,
    #[serde(rename = "wish")]
    pub kind: ButtonKind,
    /// By GitHub's clock, so that a cancel spares what was asked for later. A webhook does not tell it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ButtonKind {
    Retest,
    RetestAll,
    Cancel,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PressAnswer {
    Accepted,
    NotAllowed,
    HeadMoved,
    /// As its command would have been.
    Refused(Refusal),
}

/// The ids of the check run's buttons.
pub const RETEST_BUTTON: &str = "retest";
pub const RETEST_ALL_BUTTON: &str = "retest-all";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub to: RemarkId,
    pub answer: Answer,
}

/// A comment or a review that holds commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum RemarkId {
    Comment(CommentId),
    Review { review: ReviewId },
}

impl RemarkId {
    pub fn origin(self) -> Origin {
        match self {
            Self::Comment(comment) => Origin::Comment(comment),
            Self::Review { review } => Origin::Review(review),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Accepted,
    Help,
    Refused(Refusal),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Unknown(String),
    /// With the command's right form.
    Usage(String),
    NotAFullSha,
    NotTheHead(Sha),
    Edited,
    Retargeted,
    Closed,
    Uninspected,
    Held,
    NothingRuns,
    NoSuchJob(String),
    /// A conflict or a broken job file is in the way.
    CannotRun,
    /// `try-jobs`, where the job file is the operator's and no pull request can change it.
    NoJobFile,
    TooLong,
    /// The author is not trusted, and has had all the retests of this head.
    RetestsSpent,
    NotAnOverrider,
    /// It may have been meant for another head or target.
    OverrideTooEarly,
    /// With the pattern.
    NothingToOverride(String),
}
