//! One page of a long list, narrowed to what the visitor searches for.

use serde::Serialize;

use crate::model::Search;
use crate::web::visit::Visit;

pub const PULLS_A_PAGE: usize = 50;
pub const JOBS_A_PAGE: usize = 100;

#[derive(Serialize)]
pub struct Pager {
    first: usize,
    last: usize,
    total: usize,
    previous: Option<usize>,
    next: Option<usize>,
    q: String,
    /// The order that was asked for, which the other pages and the next search keep.
    sort: String,
}

/// Keeps the items that match the visitor's search, and of those the page that was asked for.
pub fn turn_to<T>(visit: &Visit, items: &mut Vec<T>, size: usize, text: impl Fn(&T) -> String) -> Pager {
    let search = Search::new(&visit.query.q, &visit.backend.masker);
    if !search.is_empty() {
        items.retain(|item| search.finds(&text(item)));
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
        sort: visit.query.sort.clone(),
    }
}
