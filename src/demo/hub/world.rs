//! The stand-in's whole state, and the changes that both people and the API make to it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::auth::Accounts;
use super::git::{Commit, Git};
use super::http::{API_PREFIX, Exchange};
use super::records::{Event, HubComment, HubIssue, Repo};
use crate::model::Clock;

/// A repository's id, and the number of an issue or pull request in it.
pub type IssueKey = (u64, u64);

pub struct World {
    pub url: String,
    pub clock: Clock,
    pub git: Git,
    pub accounts: Accounts,
    pub repos: BTreeMap<u64, Repo>,
    /// The state of a membership, by team and login in lower case.
    pub teams: BTreeMap<(String, String), Option<&'static str>>,
    pub deleted_users: BTreeSet<String>,
    /// Counts what changes the look of pull requests without touching them, such as a rename.
    pub epoch: u64,
    pub log: Vec<Exchange>,
    last_id: u64,
}

impl World {
    pub fn new(url: String, git: Git) -> Self {
        Self {
            url,
            clock: Clock::default(),
            git,
            accounts: Accounts::new(),
            repos: BTreeMap::new(),
            teams: BTreeMap::new(),
            deleted_users: BTreeSet::new(),
            epoch: 0,
            log: Vec::new(),
            last_id: 1000,
        }
    }

    pub fn api_url(&self) -> String {
        format!("{}{API_PREFIX}", self.url)
    }

    /// GitHub's times are whole seconds.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_second(self.clock.now().as_second()).expect("a whole second is in range")
    }

    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn add_repo(&mut self, name: &str) -> u64 {
        let id = self.new_id();
        let mut repo = Repo { id, name: name.into(), default_branch: "main".into(), ..Repo::default() };
        let siblings = self.repos.values().filter(|other| other.owner() == repo.owner());
        repo.installation = siblings.filter_map(|other| other.installation).next().or(Some(id));
        self.git.create(id);
        self.repos.insert(id, repo);
        id
    }

    pub fn repo(&mut self, id: u64) -> &mut Repo {
        self.repos.get_mut(&id).expect("the repository was deleted")
    }

    /// By its name, or else by one that it had.
    pub fn find_repo(&self, name: &str) -> Option<&Repo> {
        let matches = |other: &String| other.eq_ignore_ascii_case(name);
        let current = self.repos.values().find(|repo| matches(&repo.name));
        current.or_else(|| self.repos.values().find(|repo| repo.former_names.iter().any(matches)))
    }

    pub fn commit(&mut self, parent: Option<&str>, commit: Commit) -> String {
        self.commit_each(parent, [commit]).remove(0)
    }

    /// Makes siblings, on no branch yet.
    pub fn commit_each(&mut self, parent: Option<&str>, commits: impl IntoIterator<Item = Commit>) -> Vec<String> {
        let numbered: Vec<_> = commits.into_iter().map(|commit| (self.new_id(), commit)).collect();
        self.git.commit_each(parent, numbered, self.now())
    }

    /// Moves a branch, and with it the open pull requests that come from it.
    pub fn set_branch(&mut self, repo: u64, branch: &str, commit: &str) {
        self.git.set_refs(repo, [(format!("refs/heads/{branch}"), Some(commit))]);
        self.repo(repo).branches.insert(branch.into(), commit.into());
        self.repo(repo).pushed_at = self.now();
        let comes_from = |issue: &HubIssue| issue.pull().head_repo == repo && issue.pull().head_branch == branch;
        for key in self.open_pulls(|_, issue| comes_from(issue) && issue.pull().head != commit) {
            self.set_head(key, commit);
        }
    }

    pub fn set_head(&mut self, key: IssueKey, commit: &str) {
        self.git.set_refs(key.0, [(format!("refs/pull/{}/head", key.1), Some(commit))]);
        let issue = self.touch(key);
        let earlier = std::mem::replace(&mut issue.pull_mut().head, commit.into());
        let author = issue.author.clone();
        if !self.git.is_ancestor(&earlier, commit) {
            self.add_event(key, "head_ref_force_pushed", &author, None);
        }
    }

    /// The open pull requests that `wanted` picks, given the id of their repository.
    pub fn open_pulls(&self, wanted: impl Fn(u64, &HubIssue) -> bool) -> Vec<IssueKey> {
        let all = self.repos.values().flat_map(|repo| repo.issues.values().map(|issue| (repo.id, issue)));
        all.filter(|(repo, issue)| issue.is_open() && issue.pull.is_some() && wanted(*repo, issue))
            .map(|(repo, issue)| (repo, issue.number))
            .collect()
    }

    pub fn add_issue(&mut self, repo: u64, issue: HubIssue) -> IssueKey {
        let now = self.now();
        self.repo(repo).open_issues += 1;
        let issues = &mut self.repo(repo).issues;
        let number = issues.len() as u64 + 1;
        issues.insert(number, HubIssue { number, created_at: now, updated_at: now, ..issue });
        (repo, number)
    }

    pub fn issue(&self, (repo, number): IssueKey) -> &HubIssue {
        &self.repos[&repo].issues[&number]
    }

    /// For a change that leaves `updated_at` alone.
    pub fn issue_mut(&mut self, (repo, number): IssueKey) -> &mut HubIssue {
        self.repo(repo).issues.get_mut(&number).expect("no such issue")
    }

    /// For a change that moves `updated_at`.
    pub fn touch(&mut self, key: IssueKey) -> &mut HubIssue {
        let now = self.now();
        let revision = self.new_id();
        let issue = self.issue_mut(key);
        issue.updated_at = now;
        issue.revision = revision;
        issue
    }

    pub fn add_event(&mut self, key: IssueKey, kind: &'static str, actor: &str, label: Option<String>) {
        let event = Event { id: self.new_id(), kind, actor: actor.into(), label, at: self.now() };
        self.touch(key).events.push(event);
    }

    pub fn set_open(&mut self, key: IssueKey, actor: &str, open: bool) {
        if self.issue(key).is_open() != open {
            self.issue_mut(key).closed_at = (!open).then_some(self.now());
            let count = &mut self.repo(key.0).open_issues;
            *count = if open { *count + 1 } else { *count - 1 };
            self.add_event(key, if open { "reopened" } else { "closed" }, actor, None);
        }
    }

    /// Creates the label if the repository lacks it.
    pub fn add_label(&mut self, key: IssueKey, actor: &str, name: &str) {
        let repo = self.repo(key.0);
        let label = repo.label(name).cloned().unwrap_or_else(|| name.into());
        if !repo.labels.contains(&label) {
            repo.labels.push(label.clone());
        }
        if !self.issue(key).labels.contains(&label) {
            self.issue_mut(key).labels.push(label.clone());
            self.add_event(key, "labeled", actor, Some(label));
        }
    }

    /// False if the label was not there.
    pub fn remove_label(&mut self, key: IssueKey, actor: &str, name: &str) -> bool {
        let labels = &mut self.issue_mut(key).labels;
        let Some(place) = labels.iter().position(|label| label.eq_ignore_ascii_case(name)) else { return false };
        let label = labels.remove(place);
        self.add_event(key, "unlabeled", actor, Some(label));
        true
    }

    pub fn add_comment(&mut self, key: IssueKey, author: &str, body: &str) -> u64 {
        let id = self.new_id();
        let now = self.now();
        let author = author.into();
        let body = body.into();
        let comment = HubComment { id, author, body, reactions: Vec::new(), created_at: now, updated_at: now };
        self.touch(key).comments.push(comment);
        id
    }

    pub fn comment(&mut self, key: IssueKey, id: u64) -> &mut HubComment {
        self.issue_mut(key).comments.iter_mut().find(|comment| comment.id == id).expect("no such comment")
    }

    pub fn edit_comment(&mut self, key: IssueKey, id: u64, body: &str) {
        let now = self.touch(key).updated_at;
        let comment = self.comment(key, id);
        comment.body = body.into();
        comment.updated_at = now;
    }

    /// The target's new tip, or nothing if the pull request does not merge cleanly.
    pub fn merge(&mut self, key: IssueKey, actor: &str, method: &str) -> Option<String> {
        let issue = self.issue(key);
        let target = issue.pull().target.clone();
        let message = format!("{} (#{})", issue.title, key.1);
        let tip = self.repos[&key.0].branches.get(&target)?;
        let commit = self.git.merge(tip, &issue.pull().head, method, &message, self.now()).ok()?;
        self.land(key, actor, &commit);
        Some(commit)
    }

    /// Moves the target to a commit that merges the pull request.
    pub fn land(&mut self, key: IssueKey, actor: &str, commit: &str) {
        let target = self.issue(key).pull().target.clone();
        self.issue_mut(key).pull_mut().merge_commit = Some(commit.into());
        self.add_event(key, "merged", actor, None);
        self.set_open(key, actor, false);
        self.set_branch(key.0, &target, commit);
    }
}
