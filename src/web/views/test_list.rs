//! The test cases with their history, the worst first.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::repos::Repos;
use crate::model::{Search, url_part};
use crate::store::CaseQuery;
use crate::view::TestHistory;
use crate::web::visit::Visit;

const TESTS_A_PAGE: usize = 50;
/// Of a strip, and of a plot of durations.
const MARKS: u32 = 30;

#[derive(Serialize, JsonSchema)]
pub struct TestList {
    /// The flaky first, and then by their failures.
    pub tests: Vec<TestHistory>,
    /// The address of the next page, relative to this one. Null on the last.
    pub next: Option<String>,
}

impl TestList {
    pub fn read(Visit { backend, query, .. }: &Visit) -> Result<Self> {
        let repos = Repos::read(&backend.store)?;
        let page = query.page.unwrap_or(1).max(1);
        let mut cases = backend.store.list_cases(&CaseQuery {
            repos: repos.watched(backend).collect(),
            search: Search::new(&query.q, &backend.masker),
            skip: (page - 1).saturating_mul(TESTS_A_PAGE),
            most: Some(TESTS_A_PAGE + 1),
            latest: MARKS,
            periods: MARKS,
            ..CaseQuery::default()
        })?;
        let next = (cases.len() > TESTS_A_PAGE).then(|| format!("?q={}&page={}", url_part(&query.q), page + 1));
        cases.truncate(TESTS_A_PAGE);
        Ok(Self { tests: cases.into_iter().map(Into::into).collect(), next })
    }
}
