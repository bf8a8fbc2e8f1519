//! What requests are answered from.

use std::sync::Arc;

use anyhow::Result;

use crate::bot::{Handle, People, RepoHealth};
use crate::config::Settings;
use crate::model::{Masker, Plan, RepoId};
use crate::store::Store;

/// The running bot, as far as the web side knows it.
#[derive(Clone)]
pub struct Backend {
    pub(super) handle: Handle,
    pub(super) people: People,
    pub(super) store: Store,
    pub(super) settings: Arc<Settings>,
    pub(super) masker: Masker,
    /// Empty, except in the backend of a visit.
    visible: Vec<RepoId>,
    sees_everything: bool,
}

/// Which repositories a visitor may see.
#[derive(PartialEq, Eq)]
pub enum Sight {
    /// Also those that the settings no longer have.
    Everything,
    Only(Vec<RepoId>),
}

impl Backend {
    pub fn new(handle: Handle, people: People, store: &Store, settings: &Arc<Settings>, masker: Masker) -> Self {
        Self {
            handle,
            people,
            store: store.clone(),
            settings: settings.clone(),
            masker,
            visible: Vec::new(),
            sees_everything: false,
        }
    }

    /// Limited to what one visitor may see.
    pub(super) fn seeing(&self, sight: Sight) -> Result<Self> {
        let mut visible = Vec::from_iter(self.store.repos()?.into_iter().map(|watched| watched.repo.id));
        if let Sight::Only(repos) = &sight {
            visible.retain(|repo| repos.contains(repo));
        }
        Ok(Self { visible, sees_everything: sight == Sight::Everything, ..self.clone() })
    }

    /// The same for a request that only reads, with a connection of its own to the store.
    pub(super) fn for_visit(&self, sight: Sight) -> Result<Self> {
        Self { store: self.store.reader()?, ..self.clone() }.seeing(sight)
    }

    /// How the polling of the visible repositories goes. Of one that GitHub has not shown, nobody's permission is known.
    pub(super) fn polled_repos(&self) -> Vec<RepoHealth> {
        let is_visible = |repo: &RepoHealth| self.sees_everything || repo.id.is_some_and(|id| self.may_see(id));
        self.handle.health().into_iter().filter(is_visible).collect()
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
