//! Calls about issues, and about what pull requests share with them: comments, labels and events.

use serde_json::json;

use super::call::{Call, Outcome, invalid, not_found, number, require, valid};
use crate::demo::hub::http::Reply;
use crate::demo::hub::records::{Access, HubIssue};
use crate::demo::hub::world::IssueKey;

const MAX_BODY_CHARACTERS: usize = 65_536;

impl Call<'_> {
    pub(super) fn issue_key(&self, repo: u64, segment: &str) -> Outcome<IssueKey> {
        let issue = self.world.repos[&repo].issues.get(&number(segment)?).ok_or_else(not_found)?;
        Ok((repo, issue.number))
    }

    fn comment_key(&self, repo: u64, id: u64) -> Outcome<IssueKey> {
        let holds = |issue: &&HubIssue| issue.comments.iter().any(|comment| comment.id == id);
        Ok((repo, self.world.repos[&repo].issues.values().find(holds).ok_or_else(not_found)?.number))
    }

    fn authorize_on(&self, key: IssueKey, access: Access) -> Outcome<()> {
        self.authorize(key.0, if self.world.issue(key).pull.is_some() { "pull_requests" } else { "issues" }, access)
    }

    fn markdown(&self) -> Outcome<String> {
        let body = self.text("body")?;
        valid(body.chars().count() <= MAX_BODY_CHARACTERS, "body").map(|()| body)
    }

    /// Filters and sorts as the query says.
    pub(super) fn select(&self, repo: u64, wanted: impl Fn(&HubIssue) -> bool) -> Vec<&HubIssue> {
        let [state, sort, direction] = ["state", "sort", "direction"].map(|name| self.request.parameter(name));
        let state = state.as_deref().unwrap_or("open");
        let all = self.world.repos[&repo].issues.values();
        let mut issues: Vec<_> =
            all.filter(|issue| wanted(issue) && (state == "all" || state == issue.state())).collect();
        if sort.as_deref() == Some("updated") {
            issues.sort_by_key(|issue| (issue.updated_at, issue.revision));
        }
        if direction.as_deref() != Some("asc") {
            issues.reverse();
        }
        issues
    }

    pub(super) fn list_issues(&self, repo: u64) -> Outcome {
        let creator = self.request.parameter("creator");
        let issues =
            self.select(repo, |issue| creator.as_ref().is_none_or(|who| who.eq_ignore_ascii_case(&issue.author)));
        self.list(&issues, |issue| self.world.issue_json((repo, issue.number)))
    }

    pub(super) fn create_issue(&mut self, repo: u64) -> Outcome {
        self.authorize(repo, "issues", Access::Read)?;
        let author = self.caller.login().into();
        let title = self.text("title")?;
        let body = self.markdown()?;
        valid(title.chars().count() <= 256, "title")?;
        let key = self.world.add_issue(repo, HubIssue { author, title, body, ..HubIssue::default() });
        Ok(Reply::json(201, self.world.issue_json(key)))
    }

    pub(super) fn edit_issue(&mut self, key: IssueKey) -> Outcome {
        self.authorize_on(key, Access::Triage)?;
        if self.body["body"].is_string() {
            self.world.touch(key).body = self.markdown()?;
        }
        if let Some(state) = self.body["state"].as_str() {
            self.world.set_open(key, self.caller.login(), state == "open");
        }
        Ok(Reply::json(200, self.world.issue_json(key)))
    }

    pub(super) fn list_events(&self, key: IssueKey) -> Outcome {
        self.list(&self.world.issue(key).events, |event| self.world.event_json(event))
    }

    pub(super) fn list_comments(&self, key: IssueKey) -> Outcome {
        self.list(&self.world.issue(key).comments, |comment| self.world.comment_json(key, comment))
    }

    pub(super) fn create_comment(&mut self, key: IssueKey) -> Outcome {
        self.authorize_on(key, Access::Read)?;
        let id = self.world.add_comment(key, self.caller.login(), &self.markdown()?);
        Ok(self.comment_reply(201, key, id))
    }

    pub(super) fn edit_comment(&mut self, repo: u64, id: u64) -> Outcome {
        let key = self.comment_key(repo, id)?;
        let own = self.world.comment(key, id).author == self.caller.login();
        self.authorize_on(key, if own { Access::Read } else { Access::Write })?;
        self.world.edit_comment(key, id, &self.markdown()?);
        Ok(self.comment_reply(200, key, id))
    }

    fn comment_reply(&mut self, status: u16, key: IssueKey, id: u64) -> Reply {
        let comment = self.world.comment(key, id).clone();
        Reply::json(status, self.world.comment_json(key, &comment))
    }

    pub(super) fn react(&mut self, repo: u64, id: u64) -> Outcome {
        let key = self.comment_key(repo, id)?;
        self.authorize_on(key, Access::Read)?;
        let reaction = (self.caller.login().to_owned(), self.text("content")?);
        let json = json!({"id": id, "node_id": "REA", "user": self.world.user_json(&reaction.0), "content": reaction.1,
                          "created_at": self.world.now()});
        let reactions = &mut self.world.comment(key, id).reactions;
        if reactions.contains(&reaction) {
            return Ok(Reply::json(200, json));
        }
        reactions.push(reaction);
        Ok(Reply::json(201, json))
    }

    pub(super) fn create_label(&mut self, repo: u64) -> Outcome {
        self.authorize(repo, "pull_requests", Access::Write)?;
        let name = self.text("name")?;
        valid(self.body["color"].as_str().is_none_or(|color| color.len() == 6 && hex::decode(color).is_ok()), "color")?;
        if self.world.repos[&repo].label(&name).is_some() {
            return Err(invalid("name", "already_exists"));
        }
        self.world.repo(repo).labels.push(name.clone());
        Ok(Reply::json(201, self.world.label_json(&name)))
    }

    pub(super) fn add_labels(&mut self, key: IssueKey) -> Outcome {
        self.authorize_on(key, Access::Triage)?;
        for label in self.body["labels"].as_array().ok_or_else(|| invalid("labels", "missing_field"))? {
            self.world.add_label(key, self.caller.login(), label.as_str().ok_or_else(|| invalid("labels", "invalid"))?);
        }
        Ok(Reply::json(200, self.world.labels_json(self.world.issue(key))))
    }

    pub(super) fn remove_label(&mut self, key: IssueKey, label: &str) -> Outcome {
        self.authorize_on(key, Access::Triage)?;
        require(self.world.remove_label(key, self.caller.login(), label), 404, "Label does not exist")?;
        Ok(Reply::json(200, self.world.labels_json(self.world.issue(key))))
    }
}
