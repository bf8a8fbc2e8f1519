//! A cause that a branch itself has, as the templates see it.

use serde::Serialize;

use super::markdown::Markdown;
use crate::model::{Branch, JobName, Sha, clip};
use crate::view::{self, Breakage};

#[derive(Clone, Debug, Serialize)]
pub struct BreakageView {
    title: &'static str,
    message: String,
    place: Option<String>,
    job: JobName,
    is_mended: bool,
    /// The range, and what the search has found.
    trace: Option<Markdown>,
    culprit: Option<Sha>,
    /// The first line for the culprit's pull request.
    notice: Markdown,
}

impl BreakageView {
    pub fn new(branch: &Branch, breakage: &Breakage) -> Self {
        let cause = breakage.cause();
        let trace = breakage.trace();
        Self {
            title: view::cause_title(cause.kind, None),
            message: clip(&cause.message, 1000),
            place: cause.place().map(|place| clip(&place, 200)),
            job: breakage.complaint().witness.clone(),
            is_mended: breakage.is_mended(),
            trace: trace.as_ref().and_then(view::trace_text).map(Into::into),
            culprit: trace.as_ref().and_then(|trace| trace.culprit()).map(|culprit| culprit.commit.clone()),
            notice: view::culprit_notice(branch, breakage).into(),
        }
    }
}
