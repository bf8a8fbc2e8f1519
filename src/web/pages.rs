//! What each page adds to its view: a bounded share of long lists, and things to draw.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::charts;
use super::log::{Line, Span, WINDOW, Window, WindowAt};
use super::templates::escape;
use super::views::{AttemptJson, DAYS, Health, JobJson, Overview, ReportedRound, RoundJson};
use super::visit::Visit;
use crate::model::{Login, RoundJob};
use crate::view;

const PULLS_A_PAGE: usize = 50;
const JOBS_A_PAGE: usize = 100;
const QUEUE_SHOWN: usize = 25;
const TESTS_SHOWN: usize = 200;

#[derive(Serialize)]
struct Pager {
    first: usize,
    last: usize,
    total: usize,
    previous: Option<usize>,
    next: Option<usize>,
    q: String,
}

/// Keeps the items that match the visitor's search, and of those the page that was asked for.
fn turn_to<T>(visit: &Visit, items: &mut Vec<T>, size: usize, text: impl Fn(&T) -> String) -> Pager {
    let wanted = visit.query.q.to_lowercase();
    if !wanted.is_empty() {
        // Masked, or a search would spell a secret out letter by letter.
        let text = |item: &T| visit.backend.masker.mask(&text(item)).to_lowercase();
        items.retain(|item| wanted.split_whitespace().all(|word| text(item).contains(word)));
    }
    let total = items.len();
    let pages = items.len().div_ceil(size).max(1);
    let page = visit.query.page.unwrap_or(1).clamp(1, pages);
    items.truncate(page * size);
    items.drain(..(page - 1) * size);
    Pager {
        first: (page - 1) * size + 1,
        last: total.min(page * size),
        total,
        previous: (page > 1).then(|| page - 1),
        next: (page < pages).then(|| page + 1),
        q: visit.query.q.clone(),
    }
}

/// A view's own fields, and more beside them.
fn with(view: impl Serialize, more: Value) -> Result<Value> {
    let mut value = serde_json::to_value(view)?;
    if let (Some(fields), Value::Object(more)) = (value.as_object_mut(), more) {
        fields.extend(more);
    }
    Ok(value)
}

pub fn overview(visit: &Visit) -> Result<Value> {
    let mut view = Overview::read(&visit.backend)?;
    let mut verdicts = BTreeMap::<_, usize>::new();
    view.pulls.iter().for_each(|pull| *verdicts.entry(pull.verdict).or_default() += 1);
    let pager = turn_to(visit, &mut view.pulls, PULLS_A_PAGE, |pull| {
        let author = pull.author.as_ref().map_or("", Login::as_str);
        format!("{}#{} {} {author} {} is:{}", pull.repository, pull.number, pull.title, pull.branch, pull.verdict)
    });
    let executors = std::mem::take(&mut view.executors).into_iter().map(|mut executor| {
        let busy = executor.active.len();
        let waiting = executor.queue.len();
        executor.active.truncate(JOBS_A_PAGE);
        executor.queue.truncate(QUEUE_SHOWN);
        let more = busy + waiting - executor.active.len() - executor.queue.len();
        with(executor, json!({ "busy": busy, "waiting": waiting, "more": more }))
    });
    let executors = executors.collect::<Result<Vec<_>>>()?;
    with(view, json!({ "executors": executors, "verdicts": verdicts, "pager": pager }))
}

pub fn round(visit: &Visit) -> Result<Value> {
    let store = &visit.backend.store;
    let reported = ReportedRound::read(store, visit.round()?)?;
    let round = &reported.round;
    let now = visit.backend.handle.now();
    let mut view = RoundJson::read(store, &reported)?;
    view.jobs.clear();
    let mut jobs = Vec::from_iter(&round.jobs);
    if jobs.len() > JOBS_A_PAGE {
        jobs.sort_by_key(|job| (!job.state().is_red(), !job.state().holds_a_slot(), job.state().is_green()));
    }
    let pager = turn_to(visit, &mut jobs, JOBS_A_PAGE, |job| format!("{} is:{}", job.card.name, job.state().shown()));
    let has_artifacts =
        |job: &&RoundJob| job.latest().is_some_and(|it| it.kept_bytes.is_some() && !it.report.artifacts.is_empty());
    let rows = jobs.iter().map(|job| {
        let latest = job.latest().map(super::views::AttemptBrief::from);
        let more = json!({
            "latest": latest,
            "telling": view::telling_attempt(job).map(|attempt| attempt.id),
            "tries": view::tries(job).count(),
            "excused_seconds": view::run_time(job).filter(|_| view::is_excused(job)).map(|time| time.as_secs_f64()),
            "bars": charts::bars(job, round, now),
        });
        with(JobJson::new(job, round), more)
    });
    let more = json!({
        "jobs": rows.collect::<Result<Vec<_>>>()?,
        "has_artifacts": jobs.iter().any(has_artifacts),
        "is_long": round.jobs.len() > JOBS_A_PAGE,
        "grids": charts::grids(round),
        "pager": pager,
    });
    with(view, more)
}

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

pub fn health(visit: &Visit) -> Result<Value> {
    let mut view = Health::read(&visit.backend)?;
    let hours: f64 = view.jobs.iter().map(|job| job.total.machine_hours).sum();
    let most = view.jobs.first().map_or(0.0, |job| job.total.machine_hours).max(f64::MIN_POSITIVE);
    let pager = turn_to(visit, &mut view.jobs, PULLS_A_PAGE, |job| format!("{} {}", job.repository, job.name));
    let jobs = std::mem::take(&mut view.jobs).into_iter().map(|mut job| {
        let more = json!({ "columns": charts::columns(&job), "share": charts::tenths(job.total.machine_hours / most * 100.0) });
        job.days.clear();
        with(job, more)
    });
    let more = json!({
        "jobs": jobs.collect::<Result<Vec<_>>>()?,
        "days": DAYS,
        "machine_hours": hours,
        "flaky_count": view.flaky_tests.len(),
        "disabled_count": view.disabled_tests.len(),
        "has_several": visit.backend.settings.repositories.len() > 1,
        "pager": pager,
    });
    view.flaky_tests.truncate(TESTS_SHOWN);
    view.disabled_tests.truncate(TESTS_SHOWN);
    with(view, more)
}
