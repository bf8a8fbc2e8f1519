//! The test report that Jenkins' JUnit plugin keeps with a build.

use serde::Deserialize;

use super::api::Api;
use crate::executor::ExecutorResult;
use crate::model::{Case, CaseStatus, millis_of};

const SUITES: &str = "suites[cases[className,name,status,duration,errorDetails,errorStackTrace,skippedMessage]]";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TestReport {
    suites: Vec<Suite>,
    /// A matrix build has a report for each of its cells.
    child_reports: Vec<Child>,
}

#[derive(Deserialize)]
struct Child {
    result: Option<TestReport>,
}

#[derive(Deserialize)]
struct Suite {
    cases: Vec<ReportedCase>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReportedCase {
    class_name: Option<String>,
    name: String,
    status: String,
    /// In seconds.
    duration: Option<f64>,
    error_details: Option<String>,
    error_stack_trace: Option<String>,
    skipped_message: Option<String>,
}

/// Nothing if the build reported no case.
pub async fn cases(api: &Api, job: &str, number: u64) -> ExecutorResult<Option<Vec<Case>>> {
    let url = api.job_url(job, &format!("{number}/testReport/api/json"));
    let report: TestReport =
        api.get(url, &format!("{SUITES},childReports[result[{SUITES}]]")).await?.unwrap_or_default();
    let children = report.child_reports.into_iter().filter_map(|child| child.result).flat_map(|child| child.suites);
    let cases: Vec<_> = report.suites.into_iter().chain(children).flat_map(|suite| suite.cases).map(case).collect();
    Ok((!cases.is_empty()).then_some(cases))
}

fn case(reported: ReportedCase) -> Case {
    let said = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let (status, message) = match &*reported.status {
        "PASSED" | "FIXED" => (CaseStatus::Passed, None),
        "SKIPPED" => (CaseStatus::Skipped, said(reported.skipped_message)),
        _ => (CaseStatus::Failed, said(reported.error_details).or(said(reported.error_stack_trace))),
    };
    let name = Case::full_name(&reported.class_name.unwrap_or_default(), &reported.name);
    Case { millis: reported.duration.and_then(millis_of), ..Case::plain(name, status, message) }
}
