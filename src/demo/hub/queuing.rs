//! What people do with a merge queue of the stand-in, and what they see there.

use serde_json::{Value, json};

use super::pull::HubPull;
use super::queue_records::{HubGroup, MergeQueue};
use super::repo::HubRepo;

impl HubRepo {
    /// Gives the branch a merge queue by a ruleset. It waits for the checks that [`Self::require_checks`] names.
    pub fn require_merge_queue(&self, branch: &str, method: &'static str) {
        self.record().queues.insert(branch.into(), MergeQueue { method, entries: Vec::new() });
    }

    /// Turns on "Require branches to be up to date before merging". Only the routes that tell of rules go by it.
    pub fn require_up_to_date_branches(&self) {
        self.record().required_checks.is_strict = true;
    }

    /// Each queue's in its order.
    pub fn groups(&self) -> Vec<HubGroup> {
        self.world.lock().tend_queues();
        let repo = self.record();
        repo.queues.values().flat_map(|queue| &queue.entries).filter_map(|entry| entry.group.clone()).collect()
    }

    /// The body of a `merge_group` delivery. With a reason the group is `destroyed`, and else `checks_requested`.
    pub fn merge_group_event(&self, group: &HubGroup, reason: Option<&str>) -> Value {
        let tree = self.git(&["rev-parse", &format!("{}^{{tree}}", group.commit)]);
        let message = self.git(&["log", "-1", "--format=%B", &group.commit]);
        let person = json!({"name": "Hub", "email": "hub@example.org"});
        let commit = json!({"id": group.commit, "tree_id": tree, "message": message, "timestamp": group.created_at,
                            "author": person, "committer": person});
        let merge_group = json!({"head_sha": group.commit, "head_ref": format!("refs/heads/{}", group.branch),
                                 "base_sha": group.parent, "base_ref": format!("refs/heads/{}", group.target),
                                 "head_commit": commit});
        let world = self.world.lock();
        let repository = world.repo_json(&world.repos[&self.id]);
        let mut event = json!({"action": "checks_requested", "merge_group": merge_group, "repository": repository});
        if let Some(reason) = reason {
            event["action"] = "destroyed".into();
            event["reason"] = reason.into();
        }
        event
    }
}

impl HubPull {
    /// Adds it to its target's queue whatever its own checks say, as where the rules require none of a pull request.
    pub fn enqueue(&self, user: &str) {
        self.world.lock().enqueue(self.key, user);
    }

    pub fn dequeue(&self, user: &str) {
        let mut world = self.world.lock();
        let target = world.issue(self.key).pull().target.clone();
        world.dequeue(self.key, &target, user);
    }
}
