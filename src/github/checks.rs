//! Check runs, cut to GitHub's limits. Only an App may write them.

use http::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::error::Result;
use super::repo::{PAGE_SIZE, RepoClient};
use super::wire;
use super::writes::fit;
use crate::model::{CheckRunId, Sha, clip, url_part};

const MAX_TEXT_BYTES: usize = 65_000;
const MAX_ANNOTATIONS: usize = 50;
const MAX_BUTTONS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CheckRun {
    pub name: String,
    pub external_id: String,
    pub state: CheckState,
    pub title: String,
    pub summary: String,
    pub url: Option<String>,
    /// Most important first: only the first 50 are sent.
    pub annotations: Vec<Annotation>,
    pub buttons: Vec<Button>,
}

/// Leaves out `neutral` and `skipped`, which would satisfy a required check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Queued,
    InProgress,
    Success,
    Failure,
    ActionRequired,
    Cancelled,
}

impl CheckState {
    pub fn is_conclusion(self) -> bool {
        !matches!(self, Self::Queued | Self::InProgress)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Annotation {
    pub path: String,
    pub line: u32,
    pub level: AnnotationLevel,
    pub title: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AnnotationLevel {
    Failure,
    Warning,
    Notice,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Button {
    pub id: String,
    pub label: String,
    pub description: String,
}

/// One of a series of runs that succeed each other, whose external ids are `SERIES:GENERATION`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FoundCheck {
    pub id: CheckRunId,
    pub generation: u32,
    pub has_concluded: bool,
    /// GitHub has concluded it by itself, after 14 days.
    pub is_stale: bool,
}

const STALE: &str = "stale";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckUpdate {
    Shown,
    /// The run has kept a conclusion that it had, so it takes a new run to show the state.
    Ignored,
}

impl RepoClient {
    pub async fn create_check(&self, commit: &Sha, check: &CheckRun) -> Result<CheckRunId> {
        let mut body = check.body();
        body["head_sha"] = json!(commit);
        Ok(CheckRunId(self.write(Method::POST, "check-runs", body).await?.json::<wire::Created>()?.id))
    }

    /// GitHub adds the annotations to the earlier ones, and a run that has concluded cannot be made pending again.
    pub async fn update_check(&self, id: CheckRunId, check: &CheckRun) -> Result<CheckUpdate> {
        let answer = self.write(Method::PATCH, &format!("check-runs/{id}"), check.body()).await?;
        Ok(match answer.json::<wire::UpdatedCheck>()?.conclusion {
            Some(conclusion) if conclusion == STALE || !check.state.is_conclusion() => CheckUpdate::Ignored,
            _ => CheckUpdate::Shown,
        })
    }

    /// Concludes a run as cancelled, and leaves its name as it is.
    pub async fn cancel_check(&self, id: CheckRunId, title: &str, summary: &str) -> Result<()> {
        let output = json!({"title": title, "summary": summary});
        let body = json!({"status": "completed", "conclusion": CheckState::Cancelled, "output": output});
        self.write(Method::PATCH, &format!("check-runs/{id}"), body).await.map(drop)
    }

    /// Our newest run of this name and series, which is the one that GitHub shows.
    pub async fn find_check(&self, commit: &Sha, name: &str, series: &str) -> Result<Option<FoundCheck>> {
        let mut route = format!("commits/{commit}/check-runs?check_name={}&filter=all", url_part(name));
        route += &format!("&per_page={PAGE_SIZE}");
        route.extend(self.account.app_key().map(|key| format!("&app_id={}", key.id)));
        let runs = self.read(self.url(&route), |list: wire::CheckRuns| list.check_runs).await?.value;
        let ours = runs.iter().filter(|run| run.name == name).filter_map(|run| {
            let generation = run.external_id.as_deref()?.strip_prefix(series)?.strip_prefix(':')?.parse().ok()?;
            let is_stale = run.conclusion.as_deref() == Some(STALE);
            Some(FoundCheck { id: run.id, generation, has_concluded: run.conclusion.is_some(), is_stale })
        });
        Ok(ours.max_by_key(|found| found.id))
    }
}

impl CheckRun {
    fn body(&self) -> Value {
        let annotations = self.annotations.iter().take(MAX_ANNOTATIONS).map(|annotation| {
            json!({
                "path": annotation.path,
                "start_line": annotation.line.max(1),
                "end_line": annotation.line.max(1),
                "annotation_level": annotation.level,
                "title": fit(&annotation.title, 255),
                "message": clip(&annotation.message, MAX_TEXT_BYTES),
            })
        });
        let actions = self.buttons.iter().take(MAX_BUTTONS).map(|Button { id, label, description }| {
            json!({"identifier": fit(id, 20), "label": fit(label, 20), "description": fit(description, 40)})
        });
        let mut body = json!({
            "name": self.name,
            "external_id": self.external_id,
            "status": self.state,
            "output": {
                "title": fit(&self.title, 255),
                "summary": clip(&self.summary, MAX_TEXT_BYTES),
                "annotations": Value::from_iter(annotations),
            },
            "actions": Value::from_iter(actions),
        });
        if self.state.is_conclusion() {
            body["status"] = json!("completed");
            body["conclusion"] = json!(self.state);
        }
        if let Some(url) = &self.url {
            body["details_url"] = json!(url);
        }
        body
    }
}
