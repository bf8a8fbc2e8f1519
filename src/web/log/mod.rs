//! Windows of a log, however large it is and while it grows.

mod colours;
mod index;

use std::io;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::Serialize;

pub use colours::Span;

use self::index::{Index, Step};
use super::Backend;
use super::downloads::open_kept;
use crate::model::{Attempt, AttemptId};

pub const WINDOW: u64 = 1000;

/// How many lines come before the one that a window is opened for.
const LEAD: u64 = 200;

/// How many logs' indexes are kept. That of a 1 GiB log takes 64 KiB.
const MOST_INDEXES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowAt {
    From(u64),
    Around(u64),
    /// The end of the log, but nothing up to this line.
    After(u64),
}

/// The least recently used comes first.
#[derive(Default)]
pub struct Logs(Mutex<IndexMap<AttemptId, Arc<Mutex<Index>>>>);

#[derive(Serialize)]
pub struct Window {
    pub total_lines: u64,
    pub bytes: u64,
    pub is_complete: bool,
    pub steps: Vec<Step>,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub struct Line {
    pub line: u64,
    pub text: String,
    #[serde(skip)]
    pub spans: Vec<Span>,
}

impl WindowAt {
    fn first_line(self, total: u64) -> u64 {
        let last_window = total.saturating_sub(WINDOW) + 1;
        match self {
            Self::From(line) => line.max(1),
            Self::Around(line) => line.saturating_sub(LEAD).clamp(1, last_window),
            Self::After(line) => line.saturating_add(1).max(last_window),
        }
    }
}

impl Logs {
    /// Absent if the attempt has no log yet, or no longer.
    pub fn window(&self, backend: &Backend, attempt: &Attempt, place: WindowAt) -> io::Result<Option<Window>> {
        let Some(file) = open_kept(&backend.settings, attempt, "log") else { return Ok(None) };
        let index = self.index_of(attempt.id);
        let is_complete = attempt.state.has_ended();
        let mut index = index.lock();
        index.extend(&file)?;
        // An unfinished line may hold half a secret, which the masker would not know.
        let total_lines = index.whole_lines() + u64::from(is_complete && index.ends_within_a_line());
        let first = place.first_line(total_lines);
        let mut lines = Vec::new();
        index.read(&file, first..=total_lines.min(first.saturating_add(WINDOW - 1)), |line, bytes, is_whole| {
            let spans = colours::spans(bytes, is_whole, &backend.masker);
            lines.push(Line { line, text: spans.iter().map(|span| span.text.as_str()).collect(), spans });
        })?;
        Ok(Some(Window { total_lines, bytes: index.length(), is_complete, steps: index.steps().to_vec(), lines }))
    }

    fn index_of(&self, attempt: AttemptId) -> Arc<Mutex<Index>> {
        let mut indexes = self.0.lock();
        let index = indexes.shift_remove(&attempt).unwrap_or_default();
        indexes.insert(attempt, index.clone());
        if indexes.len() > MOST_INDEXES {
            indexes.shift_remove_index(0);
        }
        index
    }
}
