//! The page that lists the lines of a log that hold a text.

use anyhow::Result;
use serde_json::{Value, json};

use super::log_rows::plain_html;
use crate::model::Attempt;
use crate::web::log::{Found, LogQuery, Match, WINDOW, search};
use crate::web::visit::Visit;

/// Each look at a page with a search reads the whole log.
pub const SECONDS_BETWEEN_SEARCHES: u32 = 5;

/// Absent if the attempt has no log.
pub fn found_in(visit: &Visit, attempt: &Attempt) -> Result<Option<Found>> {
    let from = LogQuery::of(visit.uri)?.from.unwrap_or(1);
    Ok(search(&visit.backend, attempt, &visit.query.q, from, WINDOW as usize)?)
}

pub fn matches(visit: &Visit) -> Result<Value> {
    let (card, attempt) = visit.attempt()?;
    let q = &visit.query.q;
    let found = found_in(visit, &attempt)?;
    let row = |Match { line, text }: &Match| json!({ "line": line, "html": plain_html(text, q) });
    let pager = |Found { total, skipped, matches, previous, next }: &Found| {
        let last = skipped + matches.len() as u64;
        json!({ "total": total, "first": skipped + 1, "last": last, "previous": previous, "next": next })
    };
    Ok(json!({
        "id": attempt.id,
        "round": attempt.round,
        "job": card.name,
        "q": q,
        "found": found.as_ref().map(pager),
        "rows": Vec::from_iter(found.iter().flat_map(|found| &found.matches).map(row)),
        "every": (!attempt.state.has_ended()).then_some(SECONDS_BETWEEN_SEARCHES),
    }))
}
