//! The settings made ready for use: executors opened, triage rules loaded, secrets read.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use secrecy::{ExposeSecret, SecretString};

use super::watch::Watch;
use crate::config::Settings;
use crate::executor;
use crate::model::{AttemptTag, ExecutorName, Masker};
use crate::triage::Rules;

pub struct Installation {
    pub(super) settings: Arc<Settings>,
    pub(super) rules: Rules,
    pub(super) masker: Masker,
    pub(super) secrets: BTreeMap<String, SecretString>,
    executors: BTreeMap<ExecutorName, Watch>,
}

impl Installation {
    pub fn new(settings: Arc<Settings>) -> Result<Self> {
        let mut executors = BTreeMap::new();
        for name in settings.executors.keys() {
            let executor = executor::open(name, &settings).with_context(|| format!("executor {name}"))?;
            executors.insert(name.clone(), Watch::new(executor));
        }
        let mut secrets = BTreeMap::new();
        for (name, source) in &settings.secrets {
            secrets.insert(name.clone(), source.read().with_context(|| format!("secret {name}"))?);
        }
        // An unsandboxed job might come by the bot's own too. One that cannot be read is reported by whoever needs it.
        let all: Vec<_> = settings.secret_sources().filter_map(|(_, source)| source.read().ok()).collect();
        let masker = Masker::new(all.iter().map(ExposeSecret::expose_secret));
        Ok(Self { rules: Rules::load(&settings.triage_rules)?, settings, executors, secrets, masker })
    }

    /// Removes what the attempts with folders in `attempts_dir` left elsewhere, where nobody remembers their executors.
    pub async fn discard_everywhere(&self, attempts_dir: &Path) {
        let Ok(mut folders) = tokio::fs::read_dir(attempts_dir).await else { return };
        while let Ok(Some(folder)) = folders.next_entry().await {
            let tag = AttemptTag::from(folder.file_name().to_string_lossy());
            for (name, watch) in &self.executors {
                if let Err(error) = watch.executor.discard(&tag, &folder.path()).await {
                    tracing::warn!("cannot remove an old workspace from {name}: {error}");
                }
            }
        }
    }

    pub(super) fn executor(&self, name: &ExecutorName) -> Result<&Watch> {
        self.executors.get(name).with_context(|| format!("the settings have no executor {name}"))
    }
}
