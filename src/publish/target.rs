//! A repository, and what it wants to be told.

use std::sync::Arc;

use crate::config::Repository;
use crate::github::RepoClient;
use crate::model::{Gates, Login, RepoId, RoundId};
use crate::render::Names;

pub struct RepoTarget {
    pub client: RepoClient,
    pub rules: Arc<Repository>,
    /// The bot's own account.
    pub login: Login,
    /// The names of the statuses.
    pub contexts: Gates<String>,
    /// Absent for a machine account, which may not make check runs.
    pub check_name: Option<String>,
    pub names: Names,
    /// The dashboard's public address, without a last slash.
    pub dashboard: Option<String>,
}

impl RepoTarget {
    pub fn id(&self) -> RepoId {
        self.client.repo().id
    }

    pub(super) fn page_of(&self, round: Option<RoundId>) -> Option<String> {
        Some(format!("{}/rounds/{}", self.dashboard.as_ref()?, round?))
    }
}
