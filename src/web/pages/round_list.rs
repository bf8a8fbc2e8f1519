//! The page of all rounds.

use anyhow::Result;
use serde_json::{Value, json};

use super::with::with;
use crate::web::views::RoundList;
use crate::web::visit::Visit;

/// The filters that are offered, each with its words.
const FILTERS: [(&str, &str); 8] = [
    ("All", ""),
    ("Running", "is:running"),
    ("Failed", "is:failed"),
    ("Pull requests", "is:pull_request"),
    ("Batches", "is:batch"),
    ("After a merge", "is:merged"),
    ("Scheduled", "is:schedule"),
    ("Controls", "is:control"),
];

pub fn round_list(visit: &Visit) -> Result<Value> {
    let list = RoundList::read(visit)?;
    let typed = visit.query.q.trim();
    let is_first_page = visit.query.before.is_none();
    let more = json!({
        "q": typed,
        "filters": FILTERS.map(|(label, words)| json!({ "label": label, "q": words, "is_chosen": words == typed })),
        "is_first_page": is_first_page,
        // A search may read the whole history, so it is not repeated just to look for new rounds.
        "is_live": list.has_open_round() || is_first_page && typed.is_empty(),
    });
    with(list, more)
}
