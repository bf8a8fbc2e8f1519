//! One request to the dashboard: what it asks for, and the masking of its answer.

use std::collections::HashMap;

use anyhow::Result;
use axum::http::Uri;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::backend::Backend;
use super::log::Logs;
use super::login::Asker;
use super::refused::not_found;
use crate::model::{Attempt, AttemptId, JobCard, Masker, Round, RoundId};

/// One request, with a connection of its own to the store.
pub struct Visit<'a> {
    pub backend: Backend,
    pub logs: &'a Logs,
    pub asker: &'a Asker,
    pub uri: &'a Uri,
    pub query: Parameters,
    pub path: PathParts,
}

/// Which part of a list is wanted. A number that cannot be read counts as absent, which gives the first page.
#[derive(Deserialize)]
#[serde(from = "HashMap<String, String>")]
pub struct Parameters {
    pub page: Option<usize>,
    pub q: String,
    pub sort: String,
    /// The round that a page of older ones follows.
    pub before: Option<u64>,
    /// The one branch to show, as `OWNER/NAME:BRANCH`. Empty for all.
    pub branch: String,
    /// How many of a branch's newest commits to leave out.
    pub skip: usize,
    pub days: Option<u32>,
}

impl From<HashMap<String, String>> for Parameters {
    fn from(query: HashMap<String, String>) -> Self {
        let text = |name: &str| query.get(name).cloned().unwrap_or_default();
        Self {
            page: text("page").parse().ok(),
            q: text("q"),
            sort: text("sort"),
            before: text("before").parse().ok(),
            branch: text("branch"),
            skip: text("skip").parse().unwrap_or(0),
            days: text("days").parse().ok(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PathParts {
    id: String,
    pub file: String,
}

impl PathParts {
    /// One that the visitor may not see is refused like one that does not exist.
    pub fn round(&self, backend: &Backend) -> Result<Round> {
        let found = self.id.parse().ok().map(|id| backend.store.round(RoundId(id))).transpose()?.flatten();
        found.filter(|round| backend.may_see_round(&round.plan)).ok_or_else(|| not_found("round"))
    }
}

impl Visit<'_> {
    pub fn round(&self) -> Result<Round> {
        self.path.round(&self.backend)
    }

    pub fn attempt(&self) -> Result<(JobCard, Attempt)> {
        let found = self.path.id.parse().ok().map(|id| self.backend.store.attempt(AttemptId(id)));
        match found.transpose()?.flatten() {
            Some((card, attempt)) if self.backend.may_see_round(&self.backend.store.plan(attempt.round)?) => {
                Ok((card, attempt))
            }
            _ => Err(not_found("attempt")),
        }
    }

    /// Every text of a view is masked on its way out, whatever it came from.
    pub fn masked(&self, view: impl Serialize) -> Result<Value> {
        let mut value = serde_json::to_value(view)?;
        mask(&mut value, &self.backend.masker);
        Ok(value)
    }
}

pub fn mask(value: &mut Value, masker: &Masker) {
    match value {
        Value::String(text) => *text = masker.mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, masker)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask(field, masker)),
        _ => {}
    }
}
