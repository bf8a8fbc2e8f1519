//! What every write queue works with.

use std::time::Duration;

use crate::model::{Clock, EventCount, InFlight};
use crate::render::Templates;
use crate::store::Store;

pub struct PublisherContext {
    pub store: Store,
    pub templates: Templates,
    pub clock: Clock,
    pub in_flight: InFlight,
    pub write_interval: Duration,
    /// The writes that GitHub has refused, and those that failed in any other way.
    pub refused_writes: EventCount,
    pub failed_writes: EventCount,
}
