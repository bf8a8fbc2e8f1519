//! Commits and trees, with just enough content to merge them and to know which jobs fail on them.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::history::{Flavour, Version};
use crate::model::Sha;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Commit(usize);

/// Its index, and a number that is the same for the trees which differ only in their documents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tree(usize, u64);

fn sha(index: usize) -> Sha {
    // Padding by `format!` is a twentieth of a history's time.
    let digits = index.to_string();
    ("0".repeat(40 - digits.len()) + &digits).try_into().unwrap()
}

impl Commit {
    pub fn sha(self) -> Sha {
        sha(self.0)
    }

    pub fn of(sha: &Sha) -> Self {
        Self(sha.as_str()[32..].parse().unwrap())
    }
}

impl Tree {
    /// What a job without a checkout sees.
    pub const NONE: Self = Self(usize::MAX, u64::MAX);

    pub fn without_docs(self) -> Self {
        Self(usize::MAX, self.1)
    }

    /// The merge of two trees, with this index.
    fn merged(index: usize, parents: (Self, Self)) -> Self {
        let mut sources = DefaultHasher::new();
        (parents.0.1, parents.1.1).hash(&mut sources);
        Self(index, sources.finish())
    }

    pub fn sha(self) -> Sha {
        sha(self.0)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Content {
    /// What made it: the change of a head, or the last push to a branch.
    pub flavour: Flavour,
    pub breaks_build: bool,
    pub breaks_board: bool,
    pub is_racy: bool,
    has_duplicate: bool,
    pub jobs: Version,
    /// For a merge, the trees of the tip and of the head.
    merge_of: Option<(Tree, Tree)>,
}

impl Content {
    fn of(flavour: Flavour, jobs: Version) -> Self {
        let is_racy = flavour == Flavour::Racy;
        Self { flavour, breaks_build: false, breaks_board: false, is_racy, has_duplicate: false, jobs, merge_of: None }
    }
}

struct CommitData {
    tree: Tree,
    /// Its first parent, if it is on a branch.
    parent: Option<Commit>,
    /// For a merge that was made for a test, the head.
    tested_head: Option<Commit>,
}

#[derive(Default)]
pub struct Objects {
    commits: Vec<CommitData>,
    trees: Vec<Content>,
}

impl Objects {
    fn add(&mut self, content: Content, parent: Option<Commit>) -> Commit {
        let index = self.trees.len();
        self.trees.push(content);
        self.commit(Tree(index, index as u64), parent, None)
    }

    fn commit(&mut self, tree: Tree, parent: Option<Commit>, tested_head: Option<Commit>) -> Commit {
        self.commits.push(CommitData { tree, parent, tested_head });
        Commit(self.commits.len() - 1)
    }

    pub fn root(&mut self) -> Commit {
        self.head(Flavour::Plain)
    }

    pub fn head(&mut self, flavour: Flavour) -> Commit {
        self.add(Content::of(flavour, Version::Original), None)
    }

    pub fn amend(&mut self, head: Commit) -> Commit {
        self.commit(self.tree(head), None, None)
    }

    /// A commit on top of another that changes only documents.
    pub fn document(&mut self, commit: Commit) -> Commit {
        self.trees.push(Content { merge_of: None, ..self.content(commit) });
        self.commit(Tree(self.trees.len() - 1, self.tree(commit).1), Some(commit), None)
    }

    /// A push to a branch. It mends whatever code it does not break, and leaves the job file unless it says otherwise.
    pub fn advance(&mut self, tip: Commit, flavour: Flavour) -> Commit {
        let jobs = if let Flavour::Jobs(version) = flavour { version } else { self.content(tip).jobs };
        self.add(Content { breaks_build: flavour == Flavour::Broken, ..Content::of(flavour, jobs) }, Some(tip))
    }

    /// A commit on `parent` with another tree, and all the faults of `like`.
    pub fn pile(&mut self, parent: Commit, like: Commit) -> Commit {
        self.add(Content { merge_of: None, ..self.content(like) }, Some(parent))
    }

    pub fn tree(&self, commit: Commit) -> Tree {
        self.commits[commit.0].tree
    }

    pub fn parent(&self, commit: Commit) -> Option<Commit> {
        self.commits[commit.0].parent
    }

    pub fn content(&self, commit: Commit) -> Content {
        self.trees[self.tree(commit).0]
    }

    /// The heads that were merged onto `tip` for a test, to give `commit`; the first comes first.
    pub fn heads_merged(&self, tip: Commit, commit: Commit) -> Vec<Commit> {
        let merges = std::iter::successors(Some(commit), |commit| self.parent(*commit)).take_while(|it| *it != tip);
        let mut heads = Vec::from_iter(merges.filter_map(|merge| self.commits[merge.0].tested_head));
        heads.reverse();
        heads
    }

    pub fn clash(&self, tip: Commit, head: Commit) -> bool {
        [tip, head].iter().all(|commit| self.content(*commit).flavour == Flavour::Clashing)
    }

    /// Absent if nobody has merged the two.
    pub fn merged_tree(&self, tip: Commit, head: Commit) -> Option<Tree> {
        let parents = (self.tree(tip), self.tree(head));
        self.trees
            .iter()
            .position(|content| content.merge_of == Some(parents))
            .map(|index| Tree::merged(index, parents))
    }

    pub fn tested_merge(&self, tip: Commit, head: Commit) -> Option<Commit> {
        self.commits.iter().position(|data| (data.parent, data.tested_head) == (Some(tip), Some(head))).map(Commit)
    }

    /// The same two commits always give the same commit, and the same two trees the same tree.
    pub fn merge(&mut self, tip: Commit, head: Commit) -> Commit {
        if let Some(commit) = self.tested_merge(tip, head) {
            return commit;
        }
        let tree = self.merged_tree(tip, head).unwrap_or_else(|| {
            let base = self.content(tip);
            let flavour = self.content(head).flavour;
            self.trees.push(Content {
                flavour,
                breaks_board: base.breaks_board
                    || flavour == Flavour::Broken
                    || base.has_duplicate && flavour == Flavour::Duplicating,
                has_duplicate: base.has_duplicate || flavour == Flavour::Duplicating,
                is_racy: base.is_racy || flavour == Flavour::Racy,
                jobs: if let Flavour::Jobs(version) = flavour { version } else { base.jobs },
                merge_of: Some((self.tree(tip), self.tree(head))),
                ..base
            });
            Tree::merged(self.trees.len() - 1, (self.tree(tip), self.tree(head)))
        });
        self.commit(tree, Some(tip), Some(head))
    }

    /// A merge group of GitHub's, which is a new commit each time.
    pub fn group(&mut self, onto: Commit, head: Commit) -> Commit {
        let tested = self.merge(onto, head);
        self.commit(self.tree(tested), Some(onto), Some(head))
    }

    /// GitHub's own merge, which has the tested tree in another commit.
    pub fn land(&mut self, tip: Commit, head: Commit) -> Commit {
        let tested = self.merge(tip, head);
        self.commit(self.tree(tested), Some(tip), None)
    }
}
