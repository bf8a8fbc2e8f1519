//! The few fields that we read from GitHub's answers. Whatever is not essential may be null or absent.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::depends_on::dependencies;
use crate::model::{
    self, Branch, CheckRunId, CommentId, EventId, EventKind, IssueNumber, Login, MARKER_PREFIX, MOST_COMMAND_BYTES,
    OVERLONG_COMMANDS, PullNumber, PullState, RepoId, RepoName, ReviewId, ReviewVerdict, Sha, Timestamp, clip,
    command_lines,
};

/// Of a description's declared dependencies. Half as many are followed, and the rest are only shown.
const MOST_DEPENDENCIES: usize = 20;
/// Far more than an address or one of the bot's markers takes.
const LONGEST_LINE: usize = 300;

#[derive(Clone, Deserialize, Serialize)]
pub struct User {
    login: Option<Login>,
}

/// All deleted accounts show as null or as `ghost`, which must not pass for one person.
fn person(user: Option<User>) -> Option<Login> {
    user?.login.filter(|login| login.as_str() != "ghost")
}

#[derive(Deserialize)]
pub struct Repo {
    id: RepoId,
    full_name: Option<RepoName>,
    owner: Option<User>,
    clone_url: String,
    html_url: Option<String>,
    default_branch: Option<Branch>,
}

impl Repo {
    pub fn into_model(self, asked_for: &RepoName) -> model::Repo {
        model::Repo {
            id: self.id,
            name: self.full_name.unwrap_or_else(|| asked_for.clone()),
            owner: person(self.owner),
            html_url: self.html_url.unwrap_or_else(|| self.clone_url.trim_end_matches(".git").to_owned()),
            clone_url: self.clone_url,
            default_branch: self.default_branch.unwrap_or_else(|| "main".into()),
        }
    }
}

#[derive(Deserialize)]
pub struct Pull {
    number: PullNumber,
    title: Option<String>,
    body: Option<String>,
    html_url: Option<String>,
    user: Option<User>,
    state: Option<String>,
    draft: Option<bool>,
    head: Head,
    base: Base,
    labels: Option<Vec<Label>>,
    created_at: Option<Timestamp>,
    updated_at: Timestamp,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
pub struct Mergeability {
    pub mergeable_state: Option<String>,
}

#[derive(Deserialize)]
struct Head {
    sha: Sha,
    r#ref: Branch,
    repo: Option<HeadRepo>,
}

#[derive(Deserialize)]
struct HeadRepo {
    id: Option<RepoId>,
    owner: Option<User>,
    clone_url: Option<String>,
}

#[derive(Deserialize)]
struct Base {
    r#ref: Branch,
}

impl Pull {
    pub fn into_model(self) -> Arc<model::Pull> {
        // An open pull request has a `merge_commit_sha` too: that of GitHub's trial merge.
        let state = match (self.merged_at, self.merge_commit_sha.and_then(|sha| sha.parse().ok())) {
            (Some(at), Some(commit)) => PullState::Merged { commit, at },
            _ if self.state.is_some_and(|state| state != "open") => PullState::Closed,
            _ => PullState::Open,
        };
        let head_repo = self.head.repo.and_then(|HeadRepo { id, owner, clone_url }| {
            Some(model::HeadRepo { id: id?, owner: person(owner), clone_url: clone_url.unwrap_or_default() })
        });
        Arc::new(model::Pull {
            number: self.number,
            title: self.title.unwrap_or_default(),
            html_url: self.html_url.unwrap_or_default(),
            author: person(self.user),
            state,
            draft: self.draft.unwrap_or_default(),
            head: self.head.sha,
            head_branch: self.head.r#ref,
            head_repo,
            target: self.base.r#ref,
            labels: self.labels.into_iter().flatten().map(|label| label.name).collect(),
            depends_on: self.body.as_deref().map(first_dependencies).unwrap_or_default(),
            created_at: self.created_at.unwrap_or(self.updated_at),
            updated_at: self.updated_at,
        })
    }
}

/// What is cut short or left out is not understood, and so still bars automerge.
fn first_dependencies(description: &str) -> Vec<String> {
    let all = dependencies(description);
    let more = all.len().saturating_sub(MOST_DEPENDENCIES);
    let first = all.iter().take(MOST_DEPENDENCIES).map(|address| clip(address, LONGEST_LINE));
    first.chain((more > 0).then(|| format!("and {more} more"))).collect()
}

#[derive(Deserialize)]
pub struct Label {
    pub name: model::Label,
}

#[derive(Deserialize)]
pub struct Event {
    id: Option<EventId>,
    event: Option<String>,
    actor: Option<User>,
    created_at: Option<Timestamp>,
    label: Option<Label>,
}

impl Event {
    pub fn into_model(self) -> Option<model::Event> {
        let kind = match self.event?.as_str() {
            "labeled" => EventKind::Labeled(self.label?.name),
            "unlabeled" => EventKind::Unlabeled(self.label?.name),
            "head_ref_force_pushed" => EventKind::ForcePushed,
            "base_ref_changed" | "automatic_base_change_succeeded" => EventKind::Retargeted,
            _ => return None,
        };
        Some(model::Event { id: self.id?, at: self.created_at?, actor: person(self.actor), kind })
    }
}

#[derive(Deserialize)]
pub struct Comment {
    id: CommentId,
    user: Option<User>,
    body: Option<String>,
    created_at: Timestamp,
    updated_at: Option<Timestamp>,
}

impl Comment {
    /// Of its text, only the commands or the marker that it starts with are kept.
    pub fn into_model(self) -> Option<model::Comment> {
        let body = self.body?;
        let body = if body.starts_with(MARKER_PREFIX) {
            clip(body.split_inclusive("-->").next()?, LONGEST_LINE)
        } else {
            only_commands(&body)?
        };
        let Self { id, created_at, .. } = self;
        let updated_at = self.updated_at.unwrap_or(created_at);
        Some(model::Comment { id, author: person(self.user), body, created_at, updated_at })
    }
}

#[derive(Deserialize)]
pub struct Review {
    id: ReviewId,
    user: Option<User>,
    state: String,
    body: Option<String>,
    commit_id: Option<String>,
    submitted_at: Option<Timestamp>,
}

/// What the rules need of one submitted review. At least one part is there.
#[derive(Clone, Serialize)]
pub struct ReviewParts {
    pub verdict: Option<model::Review>,
    pub text: Option<model::ReviewText>,
}

impl Review {
    pub fn into_model(self) -> Option<ReviewParts> {
        let verdict = match self.state.to_ascii_uppercase().as_str() {
            "APPROVED" => Some(ReviewVerdict::Approved),
            "CHANGES_REQUESTED" => Some(ReviewVerdict::ChangesRequested),
            "DISMISSED" => Some(ReviewVerdict::Dismissed),
            "COMMENTED" => None,
            // A pending review is its author's draft.
            _ => return None,
        };
        let id = self.id;
        let submitted_at = self.submitted_at?;
        let author = person(self.user);
        let commit: Option<model::Sha> = self.commit_id.and_then(|sha| sha.parse().ok());
        let verdict = verdict.map(|verdict| model::Review {
            id,
            author: author.clone(),
            verdict,
            commit: commit.clone(),
            submitted_at,
        });
        let body = self.body.as_deref().and_then(only_commands);
        let text = body.map(|body| model::ReviewText { id, author, body, submitted_at, commit });
        (verdict.is_some() || text.is_some()).then_some(ReviewParts { verdict, text })
    }
}

/// Absent if the text has none. Each is a paragraph of its own, so that no markup reaches from one to the next.
fn only_commands(body: &str) -> Option<String> {
    let lines = command_lines(body);
    match lines.iter().map(|line| line.len()).sum() {
        0 => None,
        1..=MOST_COMMAND_BYTES => Some(lines.join("\n\n")),
        _ => Some(OVERLONG_COMMANDS.into()),
    }
}

/// An issue, for finding one of ours again.
#[derive(Clone, Deserialize, Serialize)]
pub struct Post {
    pub number: Option<IssueNumber>,
    /// Lists of issues hold the pull requests too.
    pull_request: Option<Value>,
    user: Option<User>,
    body: Option<String>,
}

impl Post {
    /// Only the lines with a marker are kept, since the cache would hold whole reports.
    pub fn if_marked(self) -> Option<Self> {
        let marked = self.body.iter().flat_map(|body| body.lines()).filter(|line| line.contains(MARKER_PREFIX));
        let marked = String::from_iter(marked);
        (!marked.is_empty() && self.pull_request.is_none()).then_some(Self { body: Some(marked), ..self })
    }

    pub fn is(&self, author: &Login, marker: &str) -> bool {
        person(self.user.clone()).as_ref() == Some(author)
            && self.body.as_ref().is_some_and(|body| body.contains(marker))
    }
}

#[derive(Deserialize)]
pub struct Statuses {
    pub statuses: Vec<Status>,
}

#[derive(Deserialize)]
pub struct Status {
    pub context: String,
    pub state: model::StatusState,
}

#[derive(Deserialize)]
pub struct CheckRuns {
    pub check_runs: Vec<CheckRun>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct CheckRun {
    pub id: CheckRunId,
    pub name: String,
    pub external_id: Option<String>,
    pub conclusion: Option<String>,
}

#[derive(Deserialize)]
pub struct UpdatedCheck {
    pub conclusion: Option<String>,
}

#[derive(Deserialize)]
pub struct Token {
    pub token: String,
    pub expires_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct App {
    pub slug: String,
}

#[derive(Deserialize)]
pub struct NewApp {
    pub id: u64,
    pub slug: String,
    pub html_url: String,
    pub pem: String,
    pub webhook_secret: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
}

#[derive(Deserialize)]
pub struct Me {
    pub login: Login,
}

#[derive(Deserialize)]
pub struct Installation {
    pub id: u64,
    pub permissions: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
pub struct Access {
    pub permission: String,
}

#[derive(Deserialize)]
pub struct Membership {
    pub state: String,
}

#[derive(Deserialize)]
pub struct Reference {
    pub object: Commit,
}

#[derive(Deserialize)]
pub struct Commit {
    pub sha: Sha,
}

#[derive(Deserialize)]
pub struct Created {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct CreatedIssue {
    pub number: IssueNumber,
}

/// The body of a failure.
#[derive(Deserialize)]
pub struct Complaint {
    message: String,
    errors: Option<Value>,
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.errors.iter().try_for_each(|errors| write!(f, " {errors}"))
    }
}
