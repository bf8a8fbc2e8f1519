//! The executor and the device pool that an attempt began with. It keeps them, whatever becomes of the settings.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::config::{ExecutorKind, ExecutorSettings, Pool, Settings};
use crate::executor::Folder;
use crate::model::JobCard;
use crate::policy;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Equipment {
    pub executor: ExecutorSettings,
    pub pool: Option<Pool>,
}

fn file_in(folder: &Folder) -> PathBuf {
    folder.0.join("equipment.json")
}

impl Equipment {
    /// What the attempt in `folder` was sent off with. Before that, and for an attempt of an older release, it is what
    /// the settings have now.
    pub fn of(card: &JobCard, folder: &Folder, settings: &Settings) -> Result<Self> {
        match fs::read(file_in(folder)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::present(card, settings),
            stored => {
                let mut equipment: Self = serde_json::from_slice(&stored?).context("its equipment.json is damaged")?;
                equipment.renew_credentials(card, settings);
                Ok(equipment)
            }
        }
    }

    fn present(card: &JobCard, settings: &Settings) -> Result<Self> {
        let executor = settings.executors.get(&card.executor);
        let executor = executor.with_context(|| format!("the settings have no executor {}", card.executor))?;
        let pool = card.devices.as_ref().and_then(|(pool, _)| settings.devices.get(pool));
        Ok(Self { executor: executor.clone(), pool: pool.cloned() })
    }

    /// The operator may have mended the way to log in to the same machine.
    fn renew_credentials(&mut self, card: &JobCard, settings: &Settings) {
        let machine = policy::machine(&self.executor);
        let mut candidates = settings.executors.get(&card.executor).into_iter().chain(settings.executors.values());
        let Some(present) = candidates.find(|present| policy::machine(present) == machine) else { return };
        let ssh = present.host().and_then(|host| host.ssh.clone());
        match &mut self.executor.kind {
            ExecutorKind::Local(host) => host.ssh = ssh,
            ExecutorKind::Slurm(slurm) => slurm.host.ssh = ssh,
            jenkins @ ExecutorKind::Jenkins(_) => *jenkins = present.kind.clone(),
        }
    }

    /// Whether the settings still have an executor on its machine.
    pub fn is_on_a_present_machine(&self, settings: &Settings) -> bool {
        settings.executors.values().any(|present| policy::machine(present) == policy::machine(&self.executor))
    }

    /// The file appears whole, and only the bot's user may read it, since an executor's setup may hold anything.
    pub fn store(&self, folder: &Folder) -> Result<()> {
        let mut file = NamedTempFile::new_in(&folder.0)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.persist(file_in(folder))?;
        Ok(())
    }
}
