//! The settings made ready for use: executors opened, triage rules loaded, secrets read.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};

use super::given_secrets::GivenSecrets;
use super::watch::Watch;
use crate::config::{ExecutorSettings, Settings};
use crate::executor;
use crate::model::{AttemptTag, ExecutorName, Masker, secret_lines};
use crate::triage::Rules;

pub struct Installation {
    pub(super) settings: Arc<Settings>,
    pub(super) rules: Rules,
    pub(super) masker: Masker,
    secrets: BTreeMap<String, SecretString>,
    /// Absent where no job outlives the process.
    given_secrets: Option<GivenSecrets>,
    executors: BTreeMap<ExecutorName, Watch>,
    /// Those that attempts began with, and that the settings no longer have.
    former_executors: Mutex<Vec<(ExecutorSettings, Watch)>>,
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
        let is_the_bots = |(setting, _): &(String, _)| !setting.starts_with("secrets.");
        let own = Vec::from_iter(settings.secret_sources().filter(is_the_bots).filter_map(|(_, it)| it.read().ok()));
        let masker = Masker::new(own.iter().chain(secrets.values()).map(ExposeSecret::expose_secret));
        Ok(Self {
            rules: Rules::load(&settings.triage_rules)?,
            settings,
            executors,
            secrets,
            masker,
            given_secrets: None,
            former_executors: Mutex::default(),
        })
    }

    /// For the process that owns the state folder. It masks what jobs were given under earlier settings too, and notes
    /// what they are given under these.
    pub fn owning_state(mut self) -> Self {
        let given = GivenSecrets::read(self.settings.state_dir.join("given-secrets"));
        let present = Vec::from_iter(self.secrets.values().flat_map(|secret| secret_lines(secret.expose_secret())));
        // Jobs that an older release has started may have them. A new job does not start until this has worked.
        if let Err(error) = given.add(&present) {
            tracing::warn!("{error:#}");
        }
        self.masker = self.masker.with_former_secrets(given.other_than(&present));
        Self { given_secrets: Some(given), ..self }
    }

    /// The values of these secrets, for a job that is about to get them.
    pub(super) fn give_secrets(&self, names: &[String]) -> Result<BTreeMap<String, SecretString>> {
        let mut values = BTreeMap::new();
        for name in names {
            let value = self.secrets.get(name).with_context(|| format!("the settings have no secret {name}"))?;
            if let Some(given) = &self.given_secrets {
                given.add(&Vec::from_iter(secret_lines(value.expose_secret())))?;
            }
            values.insert(name.clone(), value.clone());
        }
        Ok(values)
    }

    /// False for `autotester run`, which works beside the bot.
    pub(super) fn owns_state(&self) -> bool {
        self.given_secrets.is_some()
    }

    /// Whether any job has been given a secret, or can be.
    pub(super) fn has_known_secrets(&self) -> bool {
        !self.secrets.is_empty() || self.given_secrets.as_ref().is_some_and(|given| !given.other_than(&[]).is_empty())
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

    /// The executor that has exactly these settings, whether or not the present ones name it.
    pub(super) fn executor_with(&self, wanted: &ExecutorSettings) -> Result<Watch> {
        if let Some((name, _)) = self.settings.executors.iter().find(|(_, present)| *present == wanted) {
            return self.executor(name).cloned();
        }
        let mut former = self.former_executors.lock();
        if let Some((_, watch)) = former.iter().find(|(settings, _)| settings == wanted) {
            return Ok(watch.clone());
        }
        let watch = Watch::new(executor::open_with(wanted, &self.settings)?);
        former.push((wanted.clone(), watch.clone()));
        Ok(watch)
    }
}
