//! What an executor is told of an attempt.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use secrecy::SecretString;

use crate::config::Job;
use crate::model::{AttemptTag, Handle, Rerun};

/// An attempt's folder on the bot's machine. Executors may keep files of their own in it.
#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// The folder of another attempt.
    pub fn beside(&self, tag: &AttemptTag) -> Self {
        Self(self.0.with_file_name(tag.as_str()))
    }

    /// All that the job printed. The job cannot replace this file.
    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    /// All that the job may write to. Hostile once the job has started.
    pub fn work(&self) -> PathBuf {
        self.0.join("work")
    }

    /// The checkout, where each step starts.
    pub fn checkout(&self) -> PathBuf {
        self.work().join("src")
    }

    /// The git objects that the checkouts borrow, if there are any. The job may read them and must not change them.
    pub fn history(&self) -> PathBuf {
        self.0.join("history")
    }

    /// The declared artifacts, copied out of the checkout once the job has ended.
    pub fn artifacts(&self) -> PathBuf {
        self.0.join("artifacts")
    }

    /// Holds each dependency's checkout, under its alias.
    pub fn dependencies(&self) -> PathBuf {
        self.work().join("deps")
    }
}

/// All that an executor is told of an attempt. The runner makes the same one after a restart.
#[derive(Clone, Debug)]
pub struct Launch {
    pub tag: AttemptTag,
    pub folder: Folder,
    pub job: Arc<Job>,
    /// From `script::variables`, and the device pool's variable.
    pub variables: BTreeMap<String, String>,
    /// Empty except in the call to `submit`.
    pub secrets: BTreeMap<String, SecretString>,
    /// The leased devices' nodes, for the sandbox.
    pub device_nodes: Vec<PathBuf>,
    pub cache: CacheUse,
    /// Slurm nodes that failed their health check.
    pub avoid_nodes: Vec<String>,
    /// Present if it does other work than the job's steps, in a workspace that another attempt has built.
    pub rerun: Option<Rerun>,
}

#[derive(Clone, Debug)]
pub struct CacheUse {
    /// A plain folder name that keeps one repository's caches from another's.
    pub scope: String,
    pub writes: CacheWrites,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheWrites {
    Keep,
    Discard,
}

/// A job that an executor has accepted.
#[derive(Clone, Debug)]
pub struct Placed {
    pub launch: Arc<Launch>,
    pub handle: Handle,
}
