//! Calls about commits: branch tips, statuses and check runs, with GitHub's limits.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::call::{Call, Outcome, not_found, require, valid};
use crate::demo::hub::auth::{BOT, Caller};
use crate::demo::hub::http::Reply;
use crate::demo::hub::records::{Access, HubCheck, HubStatus};

impl Call<'_> {
    pub(super) fn get_branch(&self, repo: u64, branch: &str) -> Outcome {
        let commit = self.world.repos[&repo].branches.get(branch).ok_or_else(not_found)?;
        self.found(self.reference_json(branch, commit))
    }

    pub(super) fn reference_json(&self, branch: &str, commit: &str) -> Value {
        let url = self.world.api_url() + &self.request.path;
        let object = json!({"type": "commit", "sha": commit, "url": url});
        json!({"ref": format!("refs/heads/{branch}"), "node_id": "REF", "url": url, "object": object})
    }

    fn require_commit(&self, repo: u64, commit: &str) -> Outcome<()> {
        let is_head =
            self.world.repos[&repo].issues.values().flat_map(|issue| &issue.pull).any(|pull| pull.head == commit);
        let exists = is_head || self.world.git.ask(repo, &["cat-file", "-e", &format!("{commit}^{{commit}}")]).is_ok();
        require(exists, 422, &format!("No commit found for SHA: {commit}"))
    }

    pub(super) fn create_status(&mut self, repo: u64, commit: &str) -> Outcome {
        self.authorize(repo, "statuses", Access::Write)?;
        self.require_commit(repo, commit)?;
        let status = HubStatus {
            commit: commit.into(),
            context: self.body["context"].as_str().unwrap_or("default").into(),
            state: self.text("state")?,
            description: self.body["description"].as_str().unwrap_or_default().into(),
            url: self.body["target_url"].as_str().map(Into::into),
            at: self.world.now(),
        };
        valid(["error", "failure", "pending", "success"].contains(&status.state.as_str()), "state")?;
        valid(
            fits(&self.body["description"], 140) && status.description.chars().all(|c| c.len_utf8() < 4),
            "description",
        )?;
        let json = self.world.status_json(&status, self.caller.login());
        let statuses = &mut self.world.repo(repo).statuses;
        let earlier = statuses.iter().filter(|other| other.commit == commit && other.context == status.context).count();
        require(earlier < 1000, 422, "This SHA and context has reached the maximum number of statuses.")?;
        statuses.push(status);
        Ok(Reply::json(201, json))
    }

    pub(super) fn get_statuses(&self, repo: u64, commit: &str) -> Outcome {
        let repo = &self.world.repos[&repo];
        let all = repo.statuses.iter().filter(|status| status.commit == commit);
        let latest = BTreeMap::from_iter(all.map(|status| (&status.context, status)));
        let any = |state| latest.values().any(|status| status.state == state);
        let state = match any("failure") || any("error") {
            true => "failure",
            false if latest.is_empty() || any("pending") => "pending",
            false => "success",
        };
        let statuses = Value::from_iter(latest.values().map(|status| self.world.status_json(status, BOT)));
        let url = self.world.api_url() + &self.request.path;
        self.found(json!({"state": state, "sha": commit, "total_count": latest.len(), "statuses": statuses,
            "repository": self.world.repo_json(repo), "commit_url": url, "url": url}))
    }

    pub(super) fn create_check(&mut self, repo: u64) -> Outcome {
        let commit = self.text("head_sha")?;
        let name = self.text("name")?;
        self.require_commit(repo, &commit)?;
        let created_at = self.world.now();
        let blank = HubCheck {
            id: self.world.new_id(),
            commit,
            name,
            state: "queued".into(),
            created_at,
            ..HubCheck::default()
        };
        let check = self.changed_check(repo, blank)?;
        let json = self.world.check_json(&check);
        self.world.repo(repo).checks.push(check);
        Ok(Reply::json(201, json))
    }

    pub(super) fn update_check(&mut self, repo: u64, id: u64) -> Outcome {
        self.age_checks(repo);
        let checks = &self.world.repos[&repo].checks;
        let place = checks.iter().position(|check| check.id == id).ok_or_else(not_found)?;
        let check = self.changed_check(repo, checks[place].clone())?;
        let json = self.world.check_json(&check);
        self.world.repo(repo).checks[place] = check;
        Ok(Reply::json(200, json))
    }

    fn changed_check(&self, repo: u64, mut check: HubCheck) -> Outcome<HubCheck> {
        require(!matches!(self.caller, Caller::User(_)), 403, "You must authenticate via a GitHub App.")?;
        self.authorize(repo, "checks", Access::Write)?;
        let body = &self.body;
        let output = &self.body["output"];
        valid(body["status"] != "completed" || body["conclusion"].is_string(), "conclusion")?;
        // GitHub accepts a request to make a concluded run pending again, and keeps the conclusion.
        let status = if check.is_completed() { &Value::Null } else { &body["status"] };
        for (field, value) in [
            (&mut check.state, body.get("conclusion").unwrap_or(status)),
            (&mut check.name, &body["name"]),
            (&mut check.external_id, &body["external_id"]),
            (&mut check.title, &output["title"]),
            (&mut check.summary, &output["summary"]),
        ] {
            *field = value.as_str().unwrap_or(field).into();
        }
        check.url = body["details_url"].as_str().map(Into::into).or(check.url);
        check.actions = body["actions"].as_array().cloned().unwrap_or(check.actions);
        let annotations = output["annotations"].as_array().cloned().unwrap_or_default();
        let fitting = |action: &Value| {
            fits(&action["identifier"], 20) && fits(&action["label"], 20) && fits(&action["description"], 40)
        };
        valid(check.summary.len() <= 65_535, "summary")?;
        valid(check.actions.len() <= 3 && check.actions.iter().all(fitting), "actions")?;
        valid(annotations.len() <= 50 && annotations.iter().all(|note| fits(&note["title"], 255)), "annotations")?;
        check.annotations.extend(annotations);
        Ok(check)
    }

    fn age_checks(&mut self, repo: u64) {
        let now = self.world.now();
        self.world.repo(repo).age_checks(now);
    }

    pub(super) fn list_checks(&mut self, repo: u64, commit: &str) -> Outcome {
        self.age_checks(repo);
        let name = self.request.parameter("check_name");
        let wanted = |check: &&HubCheck| check.commit == commit && name.as_ref().is_none_or(|name| *name == check.name);
        let checks: Vec<_> = self.world.repos[&repo].checks.iter().rev().filter(wanted).collect();
        let (page, link) = self.page(&checks);
        let runs: Value = page.iter().map(|check| self.world.check_json(check)).collect();
        self.found(json!({"total_count": checks.len(), "check_runs": runs})).map(link)
    }
}

fn fits(text: &Value, characters: usize) -> bool {
    text.as_str().unwrap_or_default().chars().count() <= characters
}
