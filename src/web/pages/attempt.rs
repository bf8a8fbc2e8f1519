//! An attempt's page, with a window of its log.

use std::collections::HashSet;
use std::fmt::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::with;
use crate::web::log::{Line, Span, WINDOW, Window, WindowAt};
use crate::web::templates::escape;
use crate::web::views::AttemptJson;
use crate::web::visit::Visit;

pub fn attempt(visit: &Visit) -> Result<Value> {
    let found @ (_, attempt) = &visit.attempt()?;
    let cause_lines = || attempt.report.causes.iter().filter_map(|cause| cause.log_line);
    let place = visit.place().or(cause_lines().next().map(WindowAt::Around)).unwrap_or(WindowAt::After(0));
    let log = visit.logs.window(&visit.backend, attempt, place)?.map(|window| log(&window, &cause_lines().collect()));
    let asked = if let Some(WindowAt::Around(line)) = visit.place() { Some(line) } else { None };
    let follows = !attempt.state.has_ended() && matches!(place, WindowAt::After(_));
    with(AttemptJson::read(&visit.backend, found)?, json!({ "window": log, "follows": follows, "asked": asked }))
}

fn log(window: &Window, causes: &HashSet<u64>) -> Value {
    let first = window.lines.first().map_or(window.total_lines + 1, |line| line.line);
    let last = window.lines.last().map_or(window.total_lines, |line| line.line);
    let row = |Line { line, spans, .. }: &Line| {
        let is_step = window.steps.binary_search_by_key(line, |step| step.line).is_ok();
        let kind = if is_step {
            "step"
        } else if causes.contains(line) {
            "cause"
        } else {
            ""
        };
        json!({ "line": line, "kind": kind, "html": html(spans) })
    };
    json!({
        "rows": Vec::from_iter(window.lines.iter().map(row)),
        "steps": window.steps,
        "total_lines": window.total_lines,
        "bytes": window.bytes,
        "first": first,
        "last": last,
        "earlier": (first > 1).then(|| first.saturating_sub(WINDOW).max(1)),
        "later": (last < window.total_lines).then_some(last + 1),
    })
}

fn html(spans: &[Span]) -> String {
    spans.iter().fold(String::new(), |mut html, Span { colour, is_bold, text }| {
        let _ = match (*colour, is_bold) {
            ("", false) => write!(html, "{}", escape(text)),
            (_, false) => write!(html, r#"<span class="{colour}">{}</span>"#, escape(text)),
            (_, true) => write!(html, r#"<b class="{colour}">{}</b>"#, escape(text)),
        };
        html
    })
}
