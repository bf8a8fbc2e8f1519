//! Test cases and review findings, whatever format they were read from.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResultFormat {
    Junit,
    Ctest,
    Tap,
    Tsv,
    Scenarios,
    Findings,
    Sarif,
}

impl ResultFormat {
    /// Review tools report findings rather than cases, and having none is a pass.
    pub fn is_review(self) -> bool {
        matches!(self, Self::Findings | Self::Sarif)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaseStatus {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    pub status: CaseStatus,
    /// Why it failed or was skipped.
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Nesting::is_plain")]
    pub nesting: Nesting,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub millis: Option<u32>,
}

/// A case's duration, if `seconds` can be one.
pub fn millis_of(seconds: f64) -> Option<u32> {
    let millis = (seconds * 1000.).round();
    (0. ..=f64::from(u32::MAX)).contains(&millis).then_some(millis as u32)
}

/// Where a case stands in its result file, which decides how a filter names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Nesting {
    /// The file names it, and nothing is inside it.
    #[default]
    Plain,
    /// A CTest test: a command, which may run cases of its own.
    Program,
    /// A GoogleTest or Catch2 case, found in the output of the CTest test of this name.
    Inside(Arc<str>),
}

impl Nesting {
    pub fn is_plain(&self) -> bool {
        *self == Self::Plain
    }
}

/// What tells a case from the others of its job.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CaseId {
    pub name: String,
    #[serde(default, skip_serializing_if = "Nesting::is_plain")]
    pub nesting: Nesting,
}

impl CaseId {
    pub fn program(name: &str) -> Self {
        Self { name: name.to_owned(), nesting: Nesting::Program }
    }

    /// The name of the CTest test that it is inside.
    pub fn within(&self) -> Option<&str> {
        let Nesting::Inside(program) = &self.nesting else { return None };
        Some(program)
    }

    /// Its name in the result file, which for an inner case is that of its CTest test.
    pub fn listed_name(&self) -> &str {
        self.within().unwrap_or(&self.name)
    }
}

/// "blas.axpy in blas_unit".
impl std::fmt::Display for CaseId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.within().map_or(Ok(()), |program| write!(f, " in {program}"))
    }
}

impl Case {
    pub fn plain(name: impl Into<String>, status: CaseStatus, message: Option<String>) -> Self {
        Self { name: name.into(), status, message, nesting: Nesting::Plain, millis: None }
    }

    pub fn id(&self) -> CaseId {
        CaseId { name: self.name.clone(), nesting: self.nesting.clone() }
    }

    /// `class.name`, as GoogleTest has it, unless the name already starts with its class.
    pub fn full_name(class: &str, name: &str) -> String {
        let repeats = name.strip_prefix(class).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', ':', ' ']));
        if class.is_empty() || repeats { name.to_owned() } else { format!("{class}.{name}") }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl Totals {
    pub fn of(cases: &[Case]) -> Self {
        let count = |status| cases.iter().filter(|case| case.status == status).count() as u64;
        Self {
            passed: count(CaseStatus::Passed),
            failed: count(CaseStatus::Failed),
            skipped: count(CaseStatus::Skipped),
        }
    }
}

/// "3 failed, 120 passed".
impl std::fmt::Display for Totals {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counts = [(self.failed, "failed"), (self.passed, "passed"), (self.skipped, "skipped")];
        let parts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, status)| format!("{n} {status}")).collect();
        f.write_str(&parts.join(", "))
    }
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            passed: sum.passed + next.passed,
            failed: sum.failed + next.failed,
            skipped: sum.skipped + next.skipped,
        })
    }
}

/// The worst sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
pub enum Severity {
    P1,
    P2,
    P3,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub title: String,
    pub body: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// An entry of a disabled-test list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DisabledTest {
    /// `*` is a wildcard.
    pub name: String,
    pub reason: Option<String>,
}
