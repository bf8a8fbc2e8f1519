//! A test case with its history, as `autotester tests` and the dashboard give it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{CaseSummary, CauseCount, Flake, JobName, LatestResult, RepoName, TimedPass, url_part};

/// A name's first bytes are enough to find it by, and a comment has little room.
const LONGEST_SEARCH: usize = 200;

/// The history of one test case in one job.
#[derive(Serialize, JsonSchema)]
pub struct TestHistory {
    pub repository: RepoName,
    pub job: JobName,
    pub name: String,
    /// The CTest test that it is inside.
    pub within: Option<String>,
    /// Its passes and failures, reruns included.
    pub runs: u32,
    /// Of any cause.
    pub failures: u32,
    /// It has both failed and passed on the same inputs.
    pub is_flaky: bool,
    pub flake: Option<Flake>,
    /// How many reruns there have been for its sake.
    pub reruns: u32,
    /// Of its passes.
    pub mean_millis: Option<u32>,
    /// Its latest results on the target's own code, newest first.
    pub on_target: Vec<LatestResult>,
    /// Its latest results on pull requests, newest first.
    pub on_pulls: Vec<LatestResult>,
    /// Passes from all through its history, oldest first. It is left out if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub durations: Vec<TimedPass>,
    /// Of its latest failures, the commonest first.
    pub causes: Vec<CauseCount>,
}

impl From<CaseSummary> for TestHistory {
    fn from(summary: CaseSummary) -> Self {
        Self {
            repository: summary.repository,
            job: summary.job,
            within: summary.case.within().map(str::to_owned),
            name: summary.case.name,
            runs: summary.runs,
            failures: summary.failures,
            is_flaky: summary.flake.is_some(),
            flake: summary.flake,
            reruns: summary.reruns,
            mean_millis: summary.mean_millis,
            on_target: summary.on_target,
            on_pulls: summary.on_pulls,
            durations: summary.durations,
            causes: summary.causes,
        }
    }
}

/// Where the dashboard has the history of the case with this name, from its root.
pub fn history_path(name: &str) -> String {
    let start = (0..=LONGEST_SEARCH).rev().find_map(|end| name.get(..end)).unwrap_or_default();
    // A search takes a number for a whole one.
    let words = if start == name { name } else { start.trim_end_matches(|letter: char| letter.is_ascii_digit()) };
    format!("tests?q={}", url_part(words))
}
