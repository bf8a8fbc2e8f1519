//! The exact code that a round tests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Alias, Branch, IgnoreList, Label, Pull, PullNumber, Sha, TreePart};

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

impl Change {
    /// `base_url` stands in for a fork that is gone.
    pub fn of(pull: &Pull, base_url: &str) -> Self {
        let url = pull.head_repo.as_ref().map_or(base_url, |repo| &repo.clone_url).into();
        Self { pull: Some(pull.number), head: Pin { url, branch: pull.head_branch.clone(), sha: pull.head.clone() } }
    }
}

/// The digest of the tags in a commit's history, with what each points to. The mirror keeps the tags under it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TagSet(pub String);

/// The tags as they were when a round started. A set is absent where there are none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RoundTags {
    pub of_commit: Option<TagSet>,
    /// Of the commit that a control tests.
    pub of_base: Option<TagSet>,
}

impl RoundTags {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// What `autotester run` has learnt from the repository of the tree that it tests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkTree {
    /// For each branch, the newest of its commits that the tree builds on.
    pub branches: BTreeMap<Branch, Sha>,
    pub caches: Option<SharedCaches>,
}

/// The bot's caches of the repository that a work tree is a clone of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedCaches {
    /// The name of their folder.
    pub scope: String,
    /// Whether the bot's jobs may get what this tree's jobs write there.
    pub is_trusted: bool,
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
    #[serde(default, skip_serializing_if = "RoundTags::is_empty")]
    pub tags: RoundTags,
    /// What the jobs with `paths_ignore` read of `tree`, and of the tree that a control tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<TreePart>,
    /// Absent for the bot's rounds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work_tree: Option<WorkTree>,
}

impl Sources {
    /// A commit as it is: nothing is merged onto it, and it has no submodules, labels or tags yet.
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
            tags: RoundTags::default(),
            parts: Vec::new(),
            work_tree: None,
        }
    }

    /// The digest of what is left of a tree without these paths, if it is known.
    pub fn part(&self, tree: &Sha, without: &IgnoreList) -> Option<&String> {
        self.parts.iter().find(|part| part.tree == *tree && part.without == *without).map(|part| &part.digest)
    }

    /// The branches of `origin` in a checkout: the target, or all those of a work tree.
    pub fn origin_branches(&self) -> BTreeMap<Branch, Sha> {
        let mut branches = BTreeMap::from([(self.base.branch.clone(), self.base.sha.clone())]);
        branches.extend(self.work_tree.iter().flat_map(|work_tree| work_tree.branches.clone()));
        branches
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

    /// Where the merges begin: the base, unless the code is a commit that GitHub has merged already.
    pub fn start(&self) -> &Sha {
        if self.source().sha == self.commit { &self.commit } else { &self.base.sha }
    }

    /// The commits to merge onto the start, in order. A head that is the start itself needs no merge.
    pub fn commits_to_merge(&self) -> impl Iterator<Item = &Sha> {
        self.changes.iter().map(|change| &change.head.sha).filter(|head| *head != self.start())
    }
}

/// A URL that is fit to show, or to give to a job. Over HTTP the user's name goes too, since it may be a token.
pub fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    let Some((credentials, _)) = authority.rsplit_once('@') else { return url.to_owned() };
    let place = &rest[credentials.len() + 1..];
    if scheme.to_ascii_lowercase().starts_with("http") {
        return format!("{scheme}://{place}");
    }
    let user = credentials.split(':').next().unwrap_or(credentials);
    format!("{scheme}://{user}@{place}")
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

#[cfg(test)]
mod tests {
    use super::without_credentials;

    #[test]
    fn a_url_loses_its_credentials_and_nothing_else() {
        for (url, shown) in [
            ("https://ci:p@ss:word@example.org:8443/a@b.git", "https://example.org:8443/a@b.git"),
            ("HTTPS://token@example.org/a", "HTTPS://example.org/a"),
            ("ssh://git:password@example.org/a", "ssh://git@example.org/a"),
            ("https://example.org/a@b", "https://example.org/a@b"),
            ("git@example.org:a/b.git", "git@example.org:a/b.git"),
        ] {
            assert_eq!(without_credentials(url), shown);
        }
    }
}
