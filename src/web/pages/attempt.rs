//! An attempt's page, with a window of its log.

use anyhow::Result;
use serde_json::{Value, json};

use super::log_rows::{html, plain_html};
use super::matches::SECONDS_BETWEEN_SEARCHES;
use super::with::with;
use crate::model::{Attempt, AttemptReport, JobCard, RoundJob, clip};
use crate::store::Store;
use crate::web::log::{Found, Line, LogQuery, Match, WINDOW, Window, WindowAt, search};
use crate::web::views::AttemptJson;
use crate::web::visit::Visit;

const SECONDS_BETWEEN_LOOKS: u32 = 2;
const LONGEST_HINT: usize = 200;

pub fn attempt(visit: &Visit) -> Result<Value> {
    let shown @ (card, attempt) = &visit.attempt()?;
    let report = &attempt.report;
    let query = LogQuery::of(visit.uri)?;
    let q = &visit.query.q;
    let found = if q.is_empty() { None } else { search(&visit.backend, attempt, q, query.line.unwrap_or(1), 1)? };
    let current = found.as_ref().and_then(|found| found.matches.first());
    let asked = current.map(|it| it.line).or(query.line);
    let causes = causes_in_log(report);
    let place = (asked.map(WindowAt::Around))
        .or(query.window(WindowAt::FromOrEnd))
        .or(causes.first().map(|(line, _)| WindowAt::Around(*line)))
        .unwrap_or(WindowAt::END);
    let centre = if let WindowAt::Around(line) = place { Some(line) } else { None };
    let is_at_end = matches!(place, WindowAt::After(_));

    let next_lines = query.more.map(|line| WindowAt::From(line.saturating_add(1)));
    let window = visit.logs.window(&visit.backend, attempt, next_lines.unwrap_or(place))?;
    // A page that is open already must not move its reader.
    let opening = window.as_ref().filter(|_| query.more.is_none());
    let seconds = if found.is_some() { SECONDS_BETWEEN_SEARCHES } else { SECONDS_BETWEEN_LOOKS };
    let more = json!({
        "window": window.as_ref().map(|window| log(window, &causes, q, current)),
        "follows": is_at_end && !attempt.state.has_ended(),
        "asked": asked,
        "opens_at": opening.zip(centre).map(|(window, line)| line.min(window.total_lines)),
        "opens_at_end": opening.is_some() && is_at_end,
        "cause_lines": cause_links(&causes, centre),
        "next_cause": next_cause(&causes, centre),
        "q": q,
        "found": found.as_ref().map(position),
        "every": can_change(&visit.backend.store, card, attempt)?.then_some(seconds),
        "most_listed": AttemptReport::MOST_ITEMS,
        "more_failed_cases": report.failed_case_count() - report.failed_cases.len(),
    });
    with(AttemptJson::read(&visit.backend, shown)?, more)
}

/// The page also tells of the job's reruns and later attempts, which may follow any failure until the round ends.
fn can_change(store: &Store, card: &JobCard, attempt: &Attempt) -> Result<bool> {
    let job = RoundJob::new(card.clone(), store.attempts_of(attempt.round, &card.name)?);
    if !attempt.state.has_ended() || job.newest().is_some_and(|newest| !newest.state.has_ended()) {
        return Ok(true);
    }
    Ok(!job.state().is_green() && store.round(attempt.round)?.is_some_and(|round| round.ended_at.is_none()))
}

/// The line and the message of each, with the worst first and no line twice.
fn causes_in_log(report: &AttemptReport) -> Vec<(u64, &str)> {
    let mut causes = Vec::new();
    for cause in &report.causes {
        let new_line = cause.log_line.filter(|line| causes.iter().all(|(known, _)| known != line));
        causes.extend(new_line.map(|line| (line, cause.message.as_str())));
    }
    causes
}

fn cause_links(causes: &[(u64, &str)], centre: Option<u64>) -> Vec<Value> {
    let link = |(ordinal, &(line, message)): (u32, &(u64, &str))| {
        let message = clip(message, LONGEST_HINT);
        json!({ "ordinal": ordinal, "line": line, "message": message, "is_current": centre == Some(line) })
    };
    (1..).zip(causes).map(link).collect()
}

/// The last is followed by the first. Absent if there is only one.
fn next_cause(causes: &[(u64, &str)], centre: Option<u64>) -> Option<u64> {
    let current = causes.iter().position(|(line, _)| centre == Some(*line));
    (causes.len() > 1).then(|| causes[current.map_or(0, |current| (current + 1) % causes.len())].0)
}

fn position(Found { total, skipped, matches, previous, next }: &Found) -> Value {
    let ordinal = (!matches.is_empty()).then_some(skipped + 1);
    json!({ "total": total, "ordinal": ordinal, "previous": previous, "next": next })
}

fn log(window: &Window, causes: &[(u64, &str)], searched: &str, current: Option<&Match>) -> Value {
    let first = window.lines.first().map_or(window.total_lines + 1, |line| line.line);
    let last = window.lines.last().map_or(window.total_lines, |line| line.line);
    let row = |Line { line, text, spans }: &Line| {
        let is_step = window.steps.binary_search_by_key(line, |step| step.line).is_ok();
        let kind = if is_step {
            "step"
        } else if causes.iter().any(|(cause, _)| cause == line) {
            "cause"
        } else {
            ""
        };
        let beyond_the_cut = current.filter(|found| found.line == *line && !text.contains(searched));
        let html = beyond_the_cut.map_or_else(|| html(spans, searched), |found| plain_html(&found.text, searched));
        json!({ "line": line, "kind": kind, "html": html })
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
