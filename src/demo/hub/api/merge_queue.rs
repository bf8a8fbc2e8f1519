//! Calls about merge queues, and about the rules of a branch.

use serde_json::{Value, json};

use super::call::{Call, Outcome, not_found, require, valid};
use crate::demo::hub::auth::Caller;
use crate::demo::hub::http::Reply;
use crate::demo::hub::merge_queue::CHECK_TIMEOUT;
use crate::demo::hub::records::Access;
use crate::demo::hub::required_checks::RuleKind;
use crate::demo::hub::world::IssueKey;

fn result(status: &str, message: &str) -> Value {
    json!({"status": status, "details": {"message": message}})
}

impl Call<'_> {
    pub(super) fn list_branches(&self, repo: u64, prefix: &str) -> Outcome {
        let matching = self.world.repos[&repo].branches.iter().filter(|(name, _)| name.starts_with(prefix));
        self.found(matching.map(|(name, commit)| self.reference_json(name, commit)).collect())
    }

    /// The stand-in only enqueues. It does that at once, and keeps the result for whoever asks.
    pub(super) fn merge_async(&mut self, key: IssueKey) -> Outcome {
        self.authorize(key.0, "contents", Access::Write)?;
        valid(self.body["merge_action"] == "merge_queue", "merge_action")?;
        let repo = &self.world.repos[&key.0];
        let issue = self.world.issue(key);
        let pull = issue.pull();
        if let Some(commit) = &pull.merge_commit {
            return Ok(Reply::json(200, json!({"status": "merged", "details": {"message": "Merged", "sha": commit}})));
        } else if repo.is_queued(key.1) {
            return Ok(Reply::json(200, result("enqueued", "Pull request is already in the merge queue")));
        } else if !issue.is_open() || pull.draft {
            return Ok(Reply::json(400, result("failed", "Pull request is closed or a draft")));
        }
        let head = self.body["sha"].as_str().unwrap_or(&pull.head).to_owned();
        let refusal = match repo.merge_refusal(&head) {
            _ if head != pull.head => Some("Head branch was modified".into()),
            _ if !repo.queues.contains_key(&pull.target) => Some("The base branch has no merge queue".into()),
            refusal => refusal,
        };
        if refusal.is_none() {
            self.world.enqueue(key, self.caller.login());
        }
        let uuid = uuid::Uuid::new_v4().to_string();
        let end = refusal.map_or(result("enqueued", "Added to the merge queue"), |reason| result("failed", &reason));
        self.world.repo(key.0).merge_results.insert(uuid.clone(), end);
        let details = json!({"message": "Accepted", "uuid": uuid, "merge_method": "default",
                             "merge_action": "merge_queue", "expected_head_sha": head});
        Ok(Reply::json(202, json!({"status": "pending", "details": details})))
    }

    pub(super) fn get_merge_result(&self, repo: u64, uuid: &str) -> Outcome {
        self.found(self.world.repos[&repo].merge_results.get(uuid).ok_or_else(not_found)?.clone())
    }

    pub(super) fn list_rules(&self, repo: u64, branch: &str) -> Outcome {
        let repo = &self.world.repos[&repo];
        let queue = repo.queues.get(branch).map(|queue| {
            json!({"type": "merge_queue", "parameters": {
                "check_response_timeout_minutes": CHECK_TIMEOUT.as_mins(), "grouping_strategy": "ALLGREEN",
                "max_entries_to_build": 100, "max_entries_to_merge": 1, "min_entries_to_merge": 1,
                "min_entries_to_merge_wait_minutes": 0, "merge_method": queue.method.to_uppercase()}})
        });
        let required = &repo.required_checks;
        let checks = (required.kind == RuleKind::Ruleset).then(|| {
            let contexts = Value::from_iter(required.names.iter().map(|name| json!({"context": name})));
            json!({"type": "required_status_checks", "parameters": {
                "required_status_checks": contexts, "strict_required_status_checks_policy": required.is_strict}})
        });
        self.list(&Vec::from_iter(queue.into_iter().chain(checks)), Value::clone)
    }

    pub(super) fn get_required_checks(&self, repo: u64) -> Outcome {
        let repo = &self.world.repos[&repo];
        let may_read = match &self.caller {
            Caller::User(login) => repo.access_of(login) == Access::Admin,
            _ => self.world.accounts.app_permissions.contains_key("administration"),
        };
        require(may_read, 403, "Resource not accessible by integration")?;
        let required = &repo.required_checks;
        require(
            required.kind == RuleKind::BranchProtection && !required.names.is_empty(),
            404,
            "Branch not protected",
        )?;
        let url = self.world.api_url() + &self.request.path;
        let checks = Value::from_iter(required.names.iter().map(|name| json!({"context": name, "app_id": null})));
        self.found(json!({"url": url, "contexts_url": url, "strict": required.is_strict, "contexts": required.names,
                          "checks": checks}))
    }
}
