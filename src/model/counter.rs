//! A number of events, for the metrics.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// All clones share one count.
#[derive(Clone, Debug, Default)]
pub struct EventCount(Arc<AtomicU64>);

impl EventCount {
    pub fn add(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
