//! Which part of a log a request asks for.

use std::collections::HashMap;

use anyhow::Result;
use axum::extract::Query;
use axum::http::{StatusCode, Uri};

use crate::web::refused::Refused;

pub const WINDOW: u64 = 1000;

/// How many lines come before the one that a window is opened for.
const LEAD: u64 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowAt {
    /// It has no lines if this one is beyond the end.
    From(u64),
    /// The end of the log if this line is beyond it.
    FromOrEnd(u64),
    Around(u64),
    /// The end of the log, but nothing up to this line.
    After(u64),
}

impl WindowAt {
    pub const END: Self = Self::After(0);

    pub(super) fn first_line(self, total: u64) -> u64 {
        let last_window = total.saturating_sub(WINDOW) + 1;
        match self {
            Self::FromOrEnd(line) if line > total => last_window,
            Self::From(line) | Self::FromOrEnd(line) => line.max(1),
            Self::Around(line) => line.saturating_sub(LEAD).clamp(1, last_window),
            Self::After(line) => line.saturating_add(1).max(last_window),
        }
    }
}

/// The line numbers in a request's query.
pub struct LogQuery {
    pub line: Option<u64>,
    pub from: Option<u64>,
    after: Option<u64>,
    /// A live page asks for itself again, but with the lines that follow this one.
    pub more: Option<u64>,
}

impl LogQuery {
    pub fn of(uri: &Uri) -> Result<Self> {
        let Query(query) = Query::<HashMap<String, String>>::try_from_uri(uri)?;
        let number = |name: &str| {
            let refused = || Refused(StatusCode::BAD_REQUEST, format!("The value of “{name}” is not a line number."));
            let text = query.get(name).filter(|text| !text.is_empty());
            text.map(|text| line_number(text).ok_or_else(refused)).transpose()
        };
        Ok(Self { line: number("line")?, from: number("from")?, after: number("after")?, more: number("more")? })
    }

    /// `from` makes the window that begins at a line.
    pub fn window(&self, from: fn(u64) -> WindowAt) -> Option<WindowAt> {
        self.line.map(WindowAt::Around).or(self.from.map(from)).or(self.after.map(WindowAt::After))
    }
}

/// As a browser's number box sends it, which allows `1e3`, or as the pages print it, with commas.
fn line_number(text: &str) -> Option<u64> {
    let number: f64 = text.trim().replace(',', "").parse().ok()?;
    (number >= 0.0).then_some(number as u64)
}
