//! What must survive a restart of the bot, kept in a file in the attempt's folder.
//!
//! If the bot dies before Jenkins answers a submission, the next one looks for the recorded parameters in the queue
//! and in the builds from the recorded number on. It submits again only if it finds nothing.

use std::io::{self, Write};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::api::Parameters;
use super::console::Position;
use crate::executor::blocking::blocking;
use crate::executor::{ExecutorError, ExecutorResult, Folder};

const FILE: &str = "jenkins.json";

/// Written before the submission, so an attempt without one has no build.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BuildRecord {
    /// No build with a lower number can be ours.
    pub first_build: u64,
    /// Those that the job declares, and so all that its build shows.
    pub parameters: Parameters,
    pub console: Position,
    /// By our own clock, which Jenkins' need not agree with.
    pub running_since: Option<SystemTime>,
    pub stop: Option<Stop>,
    /// How often the build was told to end, and when last.
    pub halts: usize,
    pub halted_at: Option<SystemTime>,
}

/// Why we end a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    Cancelled,
    TimedOut,
    Flooded,
}

impl BuildRecord {
    pub async fn load(folder: &Folder) -> ExecutorResult<Option<Self>> {
        let damaged = |error| ExecutorError::Refused(format!("the attempt's {FILE} is damaged: {error}"));
        match tokio::fs::read(folder.0.join(FILE)).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(serde_json::from_slice(&bytes?).map_err(damaged)?)),
        }
    }

    /// Replaces the file whole, so that a crash leaves the old record or the new one.
    pub async fn save(&self, folder: &Folder) -> io::Result<()> {
        let json = serde_json::to_vec(self)?;
        let folder = folder.0.clone();
        blocking(move || {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&json)?;
            file.as_file().sync_data()?;
            file.persist(folder.join(FILE))?;
            Ok(())
        })
        .await
    }
}
