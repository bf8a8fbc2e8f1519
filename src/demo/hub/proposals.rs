//! How people open pull requests on the stand-in.

use super::git::Commit;
use super::pull::HubPull;
use super::records::{Access, HubIssue, Pull};
use super::repo::HubRepo;

impl HubRepo {
    /// Opens a pull request from `branch` of `source`, which is this repository or a fork of it.
    pub fn open_pull(&self, author: &str, source: &HubRepo, branch: &str, target: &str) -> HubPull {
        self.add_pulls(author, source, target, vec![(branch.into(), source.tip(branch))]).remove(0)
    }

    /// Opens a pull request of one commit against the default branch: from a fork, unless the author may write here.
    pub fn propose(&self, author: &str, commit: impl Into<Commit>) -> HubPull {
        let source = self.source_of(author);
        let target = self.default_branch();
        let branch = format!("change-{}", self.record().issues.len() + 1);
        source.set_branch(&branch, &self.tip(&target));
        source.commit(&branch, commit);
        self.open_pull(author, &source, &branch, &target)
    }

    /// Like [`Self::propose`], but cheap for thousands. Each pull request adds one file of its own.
    pub fn propose_many(&self, author: &str, count: usize) -> Vec<HubPull> {
        let source = self.source_of(author);
        let target = self.default_branch();
        let tip = self.tip(&target);
        let first = self.record().issues.len() + 1;
        let branches: Vec<_> = (first..first + count).map(|number| format!("change-{number}")).collect();
        let mut world = self.world.lock();
        let commits = world.commit_each(Some(&tip), branches.iter().map(|name| [(format!("{name}.txt"), name)].into()));
        let heads: Vec<_> = branches.into_iter().zip(commits).collect();
        world.git.set_refs(source.id, heads.iter().map(|(name, head)| (format!("refs/heads/{name}"), Some(&**head))));
        world.repo(source.id).branches.extend(heads.clone());
        drop(world);
        self.add_pulls(author, &source, &target, heads)
    }

    pub fn pull(&self, number: u64) -> Option<HubPull> {
        let is_pull = self.record().issues.get(&number)?.pull.is_some();
        is_pull.then(|| HubPull { world: self.world.clone(), key: (self.id, number) })
    }

    fn source_of(&self, author: &str) -> Self {
        let may_write = self.record().access_of(author) >= Access::Write;
        if may_write { self.clone() } else { self.fork(author) }
    }

    fn add_pulls(&self, author: &str, source: &Self, target: &str, heads: Vec<(String, String)>) -> Vec<HubPull> {
        let blank = Pull { head_repo: source.id, target: target.into(), base_sha: self.tip(target), ..Pull::default() };
        let mut world = self.world.lock();
        let open = |(head_branch, head)| {
            let author = author.into();
            let title = format!("Merge {head_branch}");
            let pull = Some(Pull { head_branch, head, ..blank.clone() });
            world.add_issue(self.id, HubIssue { author, title, pull, ..HubIssue::default() })
        };
        let keys: Vec<_> = heads.into_iter().map(open).collect();
        let head_ref =
            |key: &_| (format!("refs/pull/{}/head", world.issue(*key).number), Some(&*world.issue(*key).pull().head));
        world.git.set_refs(self.id, keys.iter().map(head_ref));
        keys.into_iter().map(|key| HubPull { world: self.world.clone(), key }).collect()
    }
}
