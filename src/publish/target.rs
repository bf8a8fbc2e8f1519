//! A repository, and what it wants to be told.

use std::sync::Arc;

use anyhow::Result;

use crate::config::Repository;
use crate::github::RepoClient;
use crate::model::{Gate, Gates, Login, RepoId, RoundId, Sha, StatusState};
use crate::policy::{self, Sharer};
use crate::render::Names;
use crate::store::Store;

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

    /// What one status of a commit is to be, by the pull requests that share it and by the merge group that it may be.
    pub(super) fn wanted_status(
        &self,
        store: &Store,
        head: &Sha,
        sharers: &[Sharer],
        gate: Gate,
    ) -> Result<Option<(StatusState, String)>> {
        let group = if self.rules.github_merge_queue { store.group(self.id(), head)? } else { None };
        Ok(policy::shown_on_commit(&self.rules, sharers, group.as_ref(), gate))
    }

    pub(super) fn page_of(&self, round: Option<RoundId>) -> Option<String> {
        Some(format!("{}/rounds/{}", self.dashboard.as_ref()?, round?))
    }
}
