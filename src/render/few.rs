//! How a view is made to fit.

use serde::Serialize;

/// A view that can give up detail, the least important first.
pub(super) trait Shrink {
    /// False when there is nothing left to give up.
    fn shrink(&mut self) -> bool;
}

/// The first items of a list, and how many are left out.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Few<T> {
    pub shown: Vec<T>,
    pub more: usize,
}

impl<T> Few<T> {
    pub fn new(items: impl IntoIterator<Item = T>, most: usize) -> Self {
        let mut items = items.into_iter();
        Self { shown: items.by_ref().take(most).collect(), more: items.count() }
    }

    /// Leaves out a third of the items beyond `least`, and tells whether there were any.
    pub fn trim(&mut self, least: usize) -> bool {
        let spare = self.shown.len().saturating_sub(least).div_ceil(3);
        self.shown.truncate(self.shown.len() - spare);
        self.more += spare;
        spare > 0
    }
}
