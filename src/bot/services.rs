//! What all the bot's tasks have in common.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::handle::Handle;
use super::watched::Watched;
use crate::config::Settings;
use crate::engine::Engine;
use crate::github::GitHub;
use crate::model::{Clock, InFlight, RepoId};
use crate::publish::Publisher;
use crate::runner::Runner;
use crate::store::Store;
use crate::workspace::Mirrors;

pub(super) struct Services {
    pub settings: Arc<Settings>,
    pub store: Store,
    pub clock: Clock,
    pub in_flight: InFlight,
    pub github: GitHub,
    pub mirrors: Mirrors,
    pub runner: Runner,
    pub publisher: Publisher,
    pub handle: Handle,
}

/// A repository that has been found on GitHub.
#[derive(Clone)]
pub(super) struct TakenUp {
    /// Its place among the settings' repositories.
    pub index: usize,
    pub watched: Arc<Watched>,
    pub engine: Arc<Engine>,
}

pub(super) type Repos = Arc<Mutex<HashMap<RepoId, TakenUp>>>;
