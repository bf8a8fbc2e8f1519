//! The exact code that a round tests.

use serde::{Deserialize, Serialize};

use super::{Alias, Branch, Label, PullNumber, Sha};

/// A branch of a repository, resolved to one commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub url: String,
    pub branch: Branch,
    pub sha: Sha,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DependencyPin {
    pub alias: Alias,
    #[serde(flatten)]
    pub pin: Pin,
}

/// A submodule of the tested tree, with the URL that the target branch gives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Submodule {
    /// From the checkout's root. Nested submodules follow their parents.
    pub path: String,
    pub url: String,
    pub sha: Sha,
}

/// A head that is merged onto the base for testing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// The pull request that proposes it, if one does.
    pub pull: Option<PullNumber>,
    /// Its commit can be fetched from the base's URL too, even when the fork is gone.
    pub head: Pin,
}

/// The code that the jobs of a round test, frozen when the round starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sources {
    pub alias: Alias,
    /// A commit of the target branch.
    pub base: Pin,
    /// They are merged onto the base one by one, in this order. A run on the target itself has none.
    pub changes: Vec<Change>,
    /// In the round that follows a merge, the pull request that the base has just taken in.
    pub merged_pull: Option<PullNumber>,
    /// What is checked out: the last of the merges, or the base if there is nothing to merge.
    pub commit: Sha,
    pub tree: Sha,
    pub submodules: Vec<Submodule>,
    /// The pull request's labels other than the bot's own.
    pub labels: Vec<Label>,
}

impl Sources {
    /// A commit as it is: nothing is merged onto it, and it has no submodules or labels yet.
    pub fn of_commit(alias: Alias, base: Pin, tree: Sha) -> Self {
        Self {
            alias,
            commit: base.sha.clone(),
            base,
            changes: Vec::new(),
            merged_pull: None,
            tree,
            submodules: Vec::new(),
            labels: Vec::new(),
        }
    }

    /// What jobs are told is the source: the head of the last change, or the base if there is no change.
    pub fn source(&self) -> &Pin {
        self.changes.last().map_or(&self.base, |change| &change.head)
    }

    /// The one pull request that this code is tested for. Several changes together are nobody's in particular.
    pub fn pull(&self) -> Option<PullNumber> {
        match &self.changes[..] {
            [] => self.merged_pull,
            [change] => change.pull,
            _ => None,
        }
    }

    /// The commits to merge onto the base, in order. A head that is the base itself needs no merge.
    pub fn commits_to_merge(&self) -> impl Iterator<Item = &Sha> {
        self.changes.iter().map(|change| &change.head.sha).filter(|head| **head != self.base.sha)
    }
}

/// Each merge has a fixed author, date and message, so that anyone who repeats it gets the same commit.
pub const MERGE_IDENTITY: [(&str, &str); 6] = [
    ("GIT_AUTHOR_NAME", "autotester"),
    ("GIT_AUTHOR_EMAIL", "autotester@invalid"),
    ("GIT_AUTHOR_DATE", "2000-01-01T00:00:00Z"),
    ("GIT_COMMITTER_NAME", "autotester"),
    ("GIT_COMMITTER_EMAIL", "autotester@invalid"),
    ("GIT_COMMITTER_DATE", "2000-01-01T00:00:00Z"),
];
pub const MERGE_MESSAGE: &str = "Merge for testing";
