//! What a CTest test's output has shown of its inner cases.

use std::cell::Cell;
use std::rc::Rc;

use indexmap::IndexMap;

use crate::model::{Case, CaseStatus};
use crate::results::limits::MAX_INNER_BYTES;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// Those that ended, by name.
    pub(super) cases: IndexMap<String, Case>,
    /// The one that was running when the program ended, with its own output.
    pub(super) unfinished: Option<Case>,
    /// How many cases the harness says that it ran, if it came to its summary.
    pub(super) total: Option<usize>,
    /// Some of those are not named.
    pub(super) has_unnamed: bool,
    /// It may have ended before it had run all its cases.
    pub(super) may_have_stopped: bool,
    /// Some of the output is missing.
    pub(super) is_truncated: bool,
    /// Something failed that is none of its cases.
    pub(super) fails_otherwise: bool,
    /// The output that belongs to no case.
    pub(super) outside: String,
}

impl Listing {
    /// A case may end several times, by a repeat or on several MPI ranks, and then a failure stands.
    pub(super) fn add(&mut self, case: Case, room: &Room) {
        if !room.take(case.name.len() * 2 + case.message.as_ref().map_or(0, String::len)) {
            self.is_truncated = true;
            return;
        }
        let replaces = |known: &Case| match known.status {
            CaseStatus::Failed => known.message.is_none() && case.status == CaseStatus::Failed,
            CaseStatus::Passed => case.status == CaseStatus::Failed,
            CaseStatus::Skipped => true,
        };
        if self.cases.get(&case.name).is_none_or(replaces) {
            self.cases.insert(case.name.clone(), case);
        }
    }

    pub(super) fn status_of(&self, name: &str) -> Option<CaseStatus> {
        self.cases.get(name).map(|case| case.status)
    }

    pub(super) fn add_to_total(&mut self, count: usize) {
        self.total = Some(self.total.unwrap_or(0).saturating_add(count));
    }
}

/// The memory that is left for the inner cases of one result file.
#[derive(Clone)]
pub struct Room(Rc<Cell<usize>>);

impl Default for Room {
    fn default() -> Self {
        Self(Rc::new(Cell::new(MAX_INNER_BYTES)))
    }
}

impl Room {
    /// For something with so many bytes of text. False if it does not fit.
    pub(super) fn take(&self, bytes: usize) -> bool {
        const OVERHEAD: usize = 200;
        self.0.get().checked_sub(bytes + OVERHEAD).map(|left| self.0.set(left)).is_some()
    }
}
