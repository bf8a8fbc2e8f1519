//! What requests are answered from.

use std::sync::Arc;

use crate::bot::Handle;
use crate::config::Settings;
use crate::model::Masker;
use crate::store::Store;

/// The running bot, as far as the web side knows it.
#[derive(Clone)]
pub struct Backend {
    pub(super) handle: Handle,
    pub(super) store: Store,
    pub(super) settings: Arc<Settings>,
    pub(super) masker: Masker,
}

impl Backend {
    pub fn new(handle: Handle, store: &Store, settings: &Arc<Settings>, masker: Masker) -> Self {
        Self { handle, store: store.clone(), settings: settings.clone(), masker }
    }
}
