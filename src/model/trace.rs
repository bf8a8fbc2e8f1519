//! Where on a branch a cause came from, as far as the search for its commit has found out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Alias, PullNumber, Sha, Timestamp};

/// How sure a blame of the change, the target or a dependency is, or the naming of a commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    /// It rests on too few samples of something that could be flaky.
    #[default]
    Likely,
    /// By the counts, or because such a cause does not come and go.
    Shown,
}

impl Certainty {
    pub fn is_likely(&self) -> bool {
        *self == Self::Likely
    }
}

/// One of a history of first parents, as git has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedCommit {
    pub commit: Sha,
    pub tree: Sha,
    pub subject: String,
    pub is_merge: bool,
    pub date: Timestamp,
}

/// One step of a branch or of a dependency: a commit, or all those that one pull request landed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    /// The last of them.
    pub commit: Sha,
    /// The tip that it replaced.
    pub before: Sha,
    /// Absent for a dependency, which the readers may not be allowed to see.
    pub subject: Option<String>,
    pub pull: Option<PullNumber>,
    pub dependency: Option<Alias>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommitRange {
    pub dependency: Option<Alias>,
    pub good: Sha,
    pub bad: Sha,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    /// From the last pass to the failure; one for each repository that has moved. Empty if no pass is known.
    pub ranges: Vec<CommitRange>,
    pub outcome: SearchOutcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SearchOutcome {
    NotSearched,
    Running,
    Culprit(Landing, Certainty),
    Narrowed(Vec<CommitRange>, SearchLimit),
    /// The job once passed at this commit, and now has the cause there.
    OldPassFails(Sha, Likeness),
    /// The oldest commit that could be tried has the cause too.
    Older(Sha),
    /// Its cases have both passed and failed on one commit.
    Flaky,
    /// The commit that showed the cause does not show it again.
    NotReproduced,
}

/// Why a search has ended with a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SearchLimit {
    /// Commits in it fail otherwise, or could not be run.
    Skips,
    /// The last pass and the first failure had other fingerprints.
    Tools,
    Time,
}

/// How like a run of a search an earlier pass was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Likeness {
    Same,
    /// It had a pull request merged in, other dependency commits or labels, or another definition.
    Near,
}

impl Trace {
    pub fn not_searched() -> Self {
        Self { ranges: Vec::new(), outcome: SearchOutcome::NotSearched }
    }

    pub fn culprit(&self) -> Option<&Landing> {
        let SearchOutcome::Culprit(landing, _) = &self.outcome else { return None };
        Some(landing)
    }
}
