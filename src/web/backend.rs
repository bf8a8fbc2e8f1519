//! What requests are answered from.

use std::sync::Arc;

use anyhow::Result;

use crate::bot::Handle;
use crate::config::Settings;
use crate::model::{Masker, Plan, RepoId};
use crate::store::Store;

/// The running bot, as far as the web side knows it.
#[derive(Clone)]
pub struct Backend {
    pub(super) handle: Handle,
    pub(super) store: Store,
    pub(super) settings: Arc<Settings>,
    pub(super) masker: Masker,
    /// Empty, except in the backend of a visit.
    visible: Vec<RepoId>,
}

impl Backend {
    pub fn new(handle: Handle, store: &Store, settings: &Arc<Settings>, masker: Masker) -> Self {
        Self { handle, store: store.clone(), settings: settings.clone(), masker, visible: Vec::new() }
    }

    /// For one request, with a connection of its own to the store.
    pub(super) fn for_visit(&self) -> Result<Self> {
        let store = self.store.reader()?;
        let visible = store.repos()?.into_iter().map(|watched| watched.repo.id).collect();
        Ok(Self { store, visible, ..self.clone() })
    }

    /// The repositories that this visitor may see. Every list, count and search is limited to them.
    pub(super) fn visible_repos(&self) -> &[RepoId] {
        &self.visible
    }

    pub(super) fn may_see(&self, repo: RepoId) -> bool {
        self.visible_repos().contains(&repo)
    }

    pub(super) fn may_see_round(&self, plan: &Plan) -> bool {
        plan.repo.is_some_and(|repo| self.may_see(repo))
    }
}
