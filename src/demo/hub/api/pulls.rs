//! Calls about pull requests.

use serde_json::json;

use super::call::{Call, Outcome, not_found, require, valid};
use crate::demo::hub::http::Reply;
use crate::demo::hub::records::{Access, HubIssue, Repo};
use crate::demo::hub::world::IssueKey;

impl Call<'_> {
    pub(super) fn pull_key(&self, repo: u64, number: &str) -> Outcome<IssueKey> {
        Some(self.issue_key(repo, number)?).filter(|key| self.world.issue(*key).pull.is_some()).ok_or_else(not_found)
    }

    pub(super) fn list_pulls(&self, repo: u64) -> Outcome {
        let pulls = self.select(repo, |issue| issue.pull.is_some());
        let (page, link) = self.page(&pulls);
        // These pages are large, so an unchanged one is not even built.
        let repo = &self.world.repos[&repo];
        let counters = |issue: &HubIssue| {
            [Some(repo), self.world.repos.get(&issue.pull().head_repo)].map(|repo| repo.map(Repo::counters))
        };
        let revisions: Vec<_> = page.iter().map(|issue| (issue.number, issue.revision, counters(issue))).collect();
        let build = || Reply::json(200, page.iter().map(|issue| self.world.listed_pull_json(repo, issue)).collect());
        Ok(link(self.conditional((revisions, self.world.epoch), build)))
    }

    pub(super) fn get_pull(&self, key: IssueKey) -> Outcome {
        self.found(self.world.pull_json(&self.world.repos[&key.0], self.world.issue(key)))
    }

    pub(super) fn list_reviews(&self, key: IssueKey) -> Outcome {
        self.list(&self.world.issue(key).pull().reviews, |review| self.world.review_json(key, review))
    }

    pub(super) fn merge(&mut self, key: IssueKey) -> Outcome {
        self.authorize(key.0, "contents", Access::Write)?;
        let method = self.body["merge_method"].as_str().unwrap_or("merge");
        valid(["merge", "squash", "rebase"].contains(&method), "merge_method")?;
        let issue = self.world.issue(key);
        require(issue.is_open(), 405, "Pull Request is not mergeable")?;
        require(!issue.pull().draft, 405, "Pull Request is still a draft")?;
        let guard_holds = self.body["sha"].as_str().is_none_or(|head| head == issue.pull().head);
        require(guard_holds, 409, "Head branch was modified. Review and try the merge again.")?;
        let has_queue = self.world.repos[&key.0].queues.contains_key(&issue.pull().target);
        require(!has_queue, 405, "Changes must be made through the merge queue")?;
        if let Some(reason) = self.world.repos[&key.0].merge_refusal(&issue.pull().head) {
            return Err(Reply::error(405, &reason));
        }
        let commit = self.world.merge(key, self.caller.login(), method);
        let commit = commit.ok_or_else(|| Reply::error(405, "Pull Request is not mergeable"))?;
        Ok(Reply::json(200, json!({"sha": commit, "merged": true, "message": "Pull Request successfully merged"})))
    }
}
