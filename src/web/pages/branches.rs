//! The page of branches: each one's results as a table of commits by jobs.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use anyhow::Result;
use serde_json::{Value, json};

use super::with::with;
use crate::model::{AttemptState, JobName, Search};
use crate::web::views::{BranchJson, Branches, CommitJson, branch_label};
use crate::web::visit::{Parameters, Visit};

const MOST_COLUMNS: usize = 150;
/// With more, their names stand upright.
const MOST_WIDE_COLUMNS: usize = 6;

pub fn branches(visit: &Visit) -> Result<Value> {
    let search = Search::new(&visit.query.q, &visit.backend.masker);
    let sections = Branches::read(visit)?.branches.into_iter().map(|branch| section(branch, &search));
    let Parameters { q, branch, skip, .. } = &visit.query;
    Ok(json!({ "branches": sections.collect::<Result<Vec<_>>>()?, "only": branch, "skip": skip, "q": q }))
}

fn section(mut branch: BranchJson, search: &Search) -> Result<Value> {
    let mut columns = columns(&branch.commits, search);
    let more_columns = columns.split_off(columns.len().min(MOST_COLUMNS)).len();
    let rows = take(&mut branch.commits).into_iter().map(|commit| row(commit, &columns));
    let more = json!({
        "label": branch_label(&branch.repository, &branch.name),
        "commits": rows.collect::<Result<Vec<_>>>()?,
        "columns": columns,
        "more_columns": more_columns,
        "is_dense": columns.len() > MOST_WIDE_COLUMNS,
    });
    with(branch, more)
}

/// The jobs that the search finds. Those whose newest result is a failure come first, where even a phone shows them.
fn columns(commits: &[CommitJson], search: &Search) -> Vec<JobName> {
    let mut states = BTreeMap::<_, Vec<_>>::new();
    for result in commits.iter().flat_map(|commit| &commit.results) {
        states.entry(&result.job).or_default().push(result.state);
    }
    let text = |job: &JobName, states: &[AttemptState]| {
        states.iter().fold(job.to_string(), |text, state| text + " is:" + state.shown())
    };
    let mut jobs = Vec::from_iter(states);
    jobs.retain(|(job, states)| search.is_empty() || search.finds(&text(job, states)));
    let is_result = |state: &&AttemptState| matches!(state, AttemptState::Passed | AttemptState::Failed);
    jobs.sort_by_key(|(_, states)| states.iter().find(is_result) != Some(&AttemptState::Failed));
    jobs.into_iter().map(|(job, _)| job.clone()).collect()
}

/// A cell is null where nothing is known.
fn row(mut commit: CommitJson, columns: &[JobName]) -> Result<Value> {
    let results = take(&mut commit.results);
    let by_job: HashMap<_, _> = results.iter().map(|result| (&result.job, result)).collect();
    let cells = Vec::from_iter(columns.iter().map(|job| by_job.get(job)));
    with(commit, json!({ "cells": cells, "is_untested": results.is_empty() }))
}
