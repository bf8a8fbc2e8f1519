//! GitHub's merge queue, with the strategy ALLGREEN: a group for each entry, merged or dropped by its required checks.

use jiff::{SignedDuration, Timestamp};

use super::queue_records::{Entry, HubGroup};
use super::records::Repo;
use super::required_checks::CheckProgress;
use super::world::{IssueKey, World};

pub const CHECK_TIMEOUT: SignedDuration = SignedDuration::from_mins(60);

/// Who acts in the events of the queue.
const ACTOR: &str = "github-merge-queue[bot]";

enum Fate {
    Waits,
    Leaves,
    Passes,
}

impl Repo {
    pub fn is_queued(&self, number: u64) -> bool {
        self.queues.values().flat_map(|queue| &queue.entries).any(|entry| entry.number == number)
    }

    fn fate(&self, entry: &Entry, group: &HubGroup, now: Timestamp) -> Fate {
        let issue = &self.issues[&entry.number];
        let is_as_entered = issue.is_open() && issue.pull().head == entry.head && issue.pull().target == group.target;
        let progress = || self.required_checks.names.iter().map(|name| self.check_progress(&group.commit, name));
        if !is_as_entered || progress().any(|it| it == CheckProgress::Failing) {
            Fate::Leaves
        } else if progress().all(|it| it == CheckProgress::Passed) {
            Fate::Passes
        } else if now.duration_since(group.created_at) > CHECK_TIMEOUT {
            Fate::Leaves
        } else {
            Fate::Waits
        }
    }
}

impl World {
    fn entries(&mut self, repo: u64, target: &str) -> &mut Vec<Entry> {
        &mut self.repo(repo).queues.get_mut(target).expect("a branch with a merge queue").entries
    }

    pub fn enqueue(&mut self, key: IssueKey, actor: &str) {
        let pull = self.issue(key).pull().clone();
        self.entries(key.0, &pull.target).push(Entry { number: key.1, head: pull.head, group: None });
        self.add_event(key, "added_to_merge_queue", actor, None);
        self.tend_queues();
    }

    pub fn dequeue(&mut self, key: IssueKey, target: &str, actor: &str) {
        let entries = self.entries(key.0, target);
        let place = entries.iter().position(|entry| entry.number == key.1).expect("a queued pull request");
        let entry = entries.remove(place);
        self.destroy_group(key.0, entry.group);
        self.add_event(key, "removed_from_merge_queue", actor, None);
    }

    /// Does all that GitHub would have done by now, in every queue.
    pub fn tend_queues(&mut self) {
        let queues = self.repos.values().flat_map(|repo| repo.queues.keys().map(|target| (repo.id, target.clone())));
        for (repo, target) in Vec::from_iter(queues) {
            while self.let_one_go(repo, &target) {}
        }
    }

    /// Brings the groups up to date until an entry is merged or leaves, and tells whether one did.
    fn let_one_go(&mut self, repo: u64, target: &str) -> bool {
        let mut parent = self.repos[&repo].branches[target].clone();
        for (place, entry) in self.entries(repo, target).clone().into_iter().enumerate() {
            let key = (repo, entry.number);
            let current = entry.group.clone().filter(|group| group.parent == parent);
            let group = current.or_else(|| self.make_group(repo, target, &entry, &parent));
            self.entries(repo, target)[place].group.clone_from(&group);
            match group.map(|group| (self.repos[&repo].fate(&entry, &group, self.now()), group.commit)) {
                None | Some((Fate::Leaves, _)) => {}
                Some((Fate::Passes, commit)) if place == 0 => self.land(key, ACTOR, &commit),
                Some((Fate::Passes | Fate::Waits, commit)) => {
                    parent = commit;
                    continue;
                }
            }
            self.dequeue(key, target, ACTOR);
            return true;
        }
        false
    }

    /// In place of the one that the entry had. Absent for a conflict.
    fn make_group(&mut self, repo: u64, target: &str, entry: &Entry, parent: &str) -> Option<HubGroup> {
        self.destroy_group(repo, entry.group.clone());
        // The serial number tells apart groups that are made alike within one second.
        let message = format!("Merge pull request #{}\n\nGroup {}", entry.number, self.new_id());
        let commit =
            self.git.merge(parent, &entry.head, self.repos[&repo].queues[target].method, &message, self.now()).ok()?;
        let branch = format!("gh-readonly-queue/{target}/pr-{}-{parent}", entry.number);
        self.set_branch(repo, &branch, &commit);
        Some(HubGroup { target: target.into(), branch, commit, parent: parent.into(), created_at: self.now() })
    }

    fn destroy_group(&mut self, repo: u64, group: Option<HubGroup>) {
        if let Some(HubGroup { branch, .. }) = group {
            self.git.set_refs(repo, [(format!("refs/heads/{branch}"), None)]);
            self.repo(repo).branches.remove(&branch);
        }
    }
}
