//! Windows of a log and searches in it, however large it is and while it grows.

mod colours;
mod index;
mod place;
mod plain;
mod search;

use std::io;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

pub use colours::{Pen, Span, text_of};
pub use place::{LogQuery, WINDOW, WindowAt};
pub use search::{Found, Match, search};

use self::index::{Index, Step};
use super::Backend;
use super::downloads::open_kept;
use crate::model::{Attempt, AttemptId};

/// How many logs' indexes are kept. That of a 1 GiB log takes 64 KiB.
const MOST_INDEXES: usize = 128;

/// An attempt, and whether its log is complete. A complete log is indexed anew, since Jenkins's is then rewritten.
type IndexKey = (AttemptId, bool);

/// The least recently used comes first.
#[derive(Default)]
pub struct Logs(Mutex<IndexMap<IndexKey, Arc<Mutex<Index>>>>);

/// Up to 1,000 lines of a log: those `?from=N`, those around `?line=N`, or the last ones but none up to `?after=N`.
#[derive(Serialize, JsonSchema)]
pub struct Window {
    /// A running job's last line counts only when it has ended.
    pub total_lines: u64,
    pub bytes: u64,
    /// The attempt has ended, so the log will not grow.
    pub is_complete: bool,
    pub steps: Vec<Step>,
    pub lines: Vec<Line>,
}

#[derive(Serialize, JsonSchema)]
pub struct Line {
    /// Counted from 1.
    pub line: u64,
    /// Masked, without colour codes, and cut at 4,000 bytes.
    pub text: String,
    #[serde(skip)]
    pub spans: Vec<Span>,
}

impl Logs {
    /// Absent if the attempt has no log yet, or no longer.
    pub fn window(&self, backend: &Backend, attempt: &Attempt, place: WindowAt) -> io::Result<Option<Window>> {
        let Some(file) = open_kept(&backend.settings, attempt, "log") else { return Ok(None) };
        let is_complete = attempt.state.has_ended();
        let index = self.index_of((attempt.id, is_complete));
        let mut index = index.lock();
        index.extend(&file)?;
        // An unfinished line may hold half a secret, which the masker would not know.
        let total_lines = index.whole_lines() + u64::from(is_complete && index.ends_within_a_line());
        let first = place.first_line(total_lines);
        let mut lines = Vec::new();
        let mut pen = Pen::default();
        // The window before this one is read for the colour that it leaves.
        let wanted = first.saturating_sub(WINDOW).max(1)..=total_lines.min(first.saturating_add(WINDOW - 1));
        index.read(&file, wanted, |line, bytes, is_whole| {
            if line < first {
                return pen.pass(bytes, is_whole);
            }
            let spans = pen.write(bytes, is_whole, &backend.masker);
            lines.push(Line { line, text: colours::text_of(&spans), spans });
        })?;
        Ok(Some(Window { total_lines, bytes: index.length(), is_complete, steps: index.steps().to_vec(), lines }))
    }

    fn index_of(&self, key: IndexKey) -> Arc<Mutex<Index>> {
        let mut indexes = self.0.lock();
        let index = indexes.shift_remove(&key).unwrap_or_default();
        indexes.insert(key, index.clone());
        if indexes.len() > MOST_INDEXES {
            indexes.shift_remove_index(0);
        }
        index
    }
}
