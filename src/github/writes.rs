//! What the bot changes on GitHub, apart from check runs. No write is sent twice: that is the caller's decision.

use http::Method;
use serde::Serialize;
use serde_json::json;

use super::error::{Result, optional};
use super::repo::RepoClient;
use super::wire;
use crate::config::MergeMethod;
use crate::model::{CommentId, IssueNumber, Label, PullNumber, Sha, StatusState, url_part};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Status {
    pub context: String,
    pub state: StatusState,
    pub description: String,
    pub url: Option<String>,
}

/// The answer to a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Reaction {
    Accepted,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MergeAnswer {
    Merged(Sha),
    HeadMoved,
    /// GitHub's reason, such as a rule of branch protection.
    Refused(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum IssueState {
    Open,
    Closed,
}

impl RepoClient {
    /// A label that exists already stays as it is.
    pub async fn create_label(&self, label: &Label, color: &str, description: &str) -> Result<()> {
        let body = json!({"name": label, "color": color.trim_start_matches('#'), "description": fit(description, 100)});
        let answer = self.send(Method::POST, "labels", Some(body)).await?;
        if answer.status == 422 && answer.complaint().contains("already_exists") {
            return Ok(());
        }
        answer.success().map(drop)
    }

    pub async fn add_label(&self, number: PullNumber, label: &Label) -> Result<()> {
        self.write(Method::POST, &format!("issues/{number}/labels"), json!({"labels": [label]})).await.map(drop)
    }

    /// Succeeds also when the label is not there.
    pub async fn remove_label(&self, number: PullNumber, label: &Label) -> Result<()> {
        let route = format!("issues/{number}/labels/{}", url_part(label.as_str()));
        optional(self.send(Method::DELETE, &route, None).await?.success()).map(drop)
    }

    /// Comments on an issue or a pull request.
    pub async fn create_comment(&self, number: u64, body: &str) -> Result<CommentId> {
        let answer = self.write(Method::POST, &format!("issues/{number}/comments"), json!({"body": body})).await?;
        Ok(CommentId(answer.json::<wire::Created>()?.id))
    }

    pub async fn edit_comment(&self, id: CommentId, body: &str) -> Result<()> {
        self.write(Method::PATCH, &format!("issues/comments/{id}"), json!({"body": body})).await.map(drop)
    }

    /// GitHub keeps one reaction of a kind per account, so this may be repeated.
    pub async fn react(&self, id: CommentId, reaction: Reaction) -> Result<()> {
        let content = match reaction {
            Reaction::Accepted => "+1",
            Reaction::Refused => "confused",
        };
        let route = format!("issues/comments/{id}/reactions");
        self.write(Method::POST, &route, json!({"content": content})).await.map(drop)
    }

    pub async fn set_status(&self, commit: &Sha, status: &Status) -> Result<()> {
        let body = json!({
            "context": status.context,
            "state": status.state,
            "description": fit(&status.description, 140),
            "target_url": status.url,
        });
        self.write(Method::POST, &format!("statuses/{commit}"), body).await.map(drop)
    }

    /// Merges only if the head is still `head`. Nothing can guard the target.
    pub async fn merge(&self, number: PullNumber, head: &Sha, method: MergeMethod) -> Result<MergeAnswer> {
        let body = json!({"sha": head, "merge_method": method});
        let answer = self.send(Method::PUT, &format!("pulls/{number}/merge"), Some(body)).await?;
        Ok(match answer.status.as_u16() {
            409 => MergeAnswer::HeadMoved,
            403 | 405 | 422 => MergeAnswer::Refused(answer.complaint()),
            _ => MergeAnswer::Merged(answer.success()?.json::<wire::Commit>()?.sha),
        })
    }

    pub async fn create_issue(&self, title: &str, body: &str) -> Result<IssueNumber> {
        let answer = self.write(Method::POST, "issues", json!({"title": fit(title, 256), "body": body})).await?;
        Ok(answer.json::<wire::CreatedIssue>()?.number)
    }

    pub async fn edit_issue(&self, number: IssueNumber, body: &str, state: IssueState) -> Result<()> {
        self.write(Method::PATCH, &format!("issues/{number}"), json!({"body": body, "state": state})).await.map(drop)
    }
}

/// Text for one of GitHub's short fields: one line of at most `limit` characters, none of them four bytes long.
pub(super) fn fit(text: &str, limit: usize) -> String {
    let allowed = |c: char| match c {
        _ if c.is_control() => ' ',
        _ if c.len_utf8() == 4 => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    let fitted = text.chars().map(allowed);
    if text.chars().count() <= limit { fitted.collect() } else { fitted.take(limit - 1).chain(['…']).collect() }
}
