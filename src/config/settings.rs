//! The settings as the rest of the program sees them: checked, with defaults filled in and paths absolute.
//!
//! An attempt stores its executor and its pool as JSON, so a new field of theirs needs a `#[serde(default)]`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{ContainerSettings, QueueTimeout, Repository, SlurmOptions};
use crate::model::{DeviceId, ExecutorName, PoolName, Unit};

#[derive(Clone, Debug)]
pub struct Settings {
    /// The file that these were read from, which no job may see.
    pub file: Option<PathBuf>,
    /// Absent in a file that only brings executors and devices to `run`.
    pub github: Option<GitHubSettings>,
    pub state_dir: PathBuf,
    pub poll_interval: Duration,
    pub webhook: Option<WebhookSettings>,
    pub dashboard: Option<DashboardSettings>,
    pub templates_dir: Option<PathBuf>,
    /// The operator's own triage rules, which come before the built-in ones.
    pub triage_rules: Vec<PathBuf>,
    pub executors: BTreeMap<ExecutorName, ExecutorSettings>,
    pub devices: BTreeMap<PoolName, Pool>,
    pub secrets: BTreeMap<String, SecretSource>,
    pub retention: Retention,
    pub repositories: Vec<Arc<Repository>>,
}

impl Settings {
    /// Holds a folder for each attempt, named by its tag.
    pub fn attempts_dir(&self) -> PathBuf {
        self.state_dir.join("attempts")
    }

    /// Every secret, the bot's own and those for jobs, with the setting that names it.
    pub fn secret_sources(&self) -> impl Iterator<Item = (String, &SecretSource)> {
        let github = self.github.iter().map(|github| match &github.auth {
            GitHubAuth::App { key, .. } => ("github.private_key_file".into(), key),
            GitHubAuth::Token(token @ SecretSource::File(_)) => ("github.token_file".into(), token),
            GitHubAuth::Token(token @ SecretSource::Env(_)) => ("github.token_env".into(), token),
        });
        let jenkins = self.executors.iter().filter_map(|(name, executor)| match &executor.kind {
            ExecutorKind::Jenkins(jenkins) => Some((format!("executors.{name}.token_file"), &jenkins.token)),
            _ => None,
        });
        let webhook = self.webhook.iter().map(|webhook| ("webhook.secret_file".into(), &webhook.secret));
        let login = self.dashboard.iter().flat_map(|dashboard| &dashboard.login).flat_map(|login| {
            let metrics = login.metrics_token.iter().map(|token| ("dashboard.login.metrics_token_file".into(), token));
            [("dashboard.login.client_secret_file".into(), &login.client_secret)].into_iter().chain(metrics)
        });
        let for_jobs = self.secrets.iter().map(|(name, source)| (format!("secrets.{name}"), source));
        github.chain(jenkins).chain(webhook).chain(login).chain(for_jobs)
    }

    /// A device of a pool, or a node of a Slurm executor.
    pub fn unit(&self, pool: &str, id: &str) -> anyhow::Result<Unit> {
        match (self.devices.get(&pool.into()), self.executors.get(&pool.into()).map(|executor| &executor.kind)) {
            (Some(found), _) if found.ids.contains(&id.into()) => Ok(Unit::Device { pool: pool.into(), id: id.into() }),
            (Some(found), _) => bail!(
                "pool {pool} has no device {id}; it has {}",
                Vec::from_iter(found.ids.iter().map(DeviceId::as_str)).join(", ")
            ),
            (None, Some(ExecutorKind::Slurm(_))) => Ok(Unit::Node { executor: pool.into(), name: id.into() }),
            (None, _) => bail!("the settings have no device pool or Slurm executor named {pool}"),
        }
    }
}

/// Where a secret is kept. It is read when it is needed, so `check` works without it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SecretSource {
    File(PathBuf),
    Env(String),
}

impl SecretSource {
    /// The secret, without the line end that editors add.
    pub fn read(&self) -> anyhow::Result<SecretString> {
        use anyhow::Context;
        let text = match self {
            Self::File(path) => crate::system::read_text(path)?,
            Self::Env(name) => std::env::var(name).with_context(|| format!("cannot read ${name}"))?,
        };
        Ok(text.trim_end_matches(['\r', '\n']).into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitHubSettings {
    pub api_url: Url,
    pub auth: GitHubAuth,
    /// More certificate authorities to trust, in PEM.
    pub ca_file: Option<PathBuf>,
    /// The longest that one request may take.
    pub timeout: Duration,
    pub write_interval: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GitHubAuth {
    App { id: u64, key: SecretSource },
    Token(SecretSource),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WebhookSettings {
    pub listen: SocketAddr,
    pub secret: SecretSource,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DashboardSettings {
    pub listen: SocketAddr,
    pub public_url: Option<Url>,
    pub login: Option<LoginSettings>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoginSettings {
    pub client_id: String,
    pub client_secret: SecretSource,
    pub read: Readers,
    pub metrics_token: Option<SecretSource>,
}

/// Who sees a repository on the dashboard.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Readers {
    /// Even without signing in.
    Anyone,
    /// Whoever may read it on GitHub, which for a public repository is every account.
    Read,
    /// Whoever may write to it on GitHub.
    #[default]
    Write,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExecutorSettings {
    /// How many attempts it holds at once: `slots` or `max_jobs`.
    pub slots: usize,
    /// A log is cut, and its job failed, at this many bytes.
    pub max_log: u64,
    /// For the jobs that have none of their own.
    pub queue_timeout: QueueTimeout,
    pub kind: ExecutorKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "a site has a few executors")]
pub enum ExecutorKind {
    Local(Host),
    Slurm(SlurmSettings),
    Jenkins(JenkinsSettings),
}

impl ExecutorSettings {
    /// Where its scripts run; Jenkins runs none of ours.
    pub fn host(&self) -> Option<&Host> {
        self.kind.host()
    }
}

impl ExecutorKind {
    /// Absent for Jenkins.
    pub fn host(&self) -> Option<&Host> {
        match self {
            Self::Local(host) | Self::Slurm(SlurmSettings { host, .. }) => Some(host),
            Self::Jenkins(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    /// Absent for the bot's own machine.
    pub ssh: Option<Ssh>,
    /// Required with `ssh`; otherwise jobs run in the state folder.
    pub work_dir: Option<PathBuf>,
    pub setup: Option<String>,
    /// For the jobs that have no image.
    pub sandbox: Sandbox,
    #[serde(default)]
    pub containers: ContainerSettings,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ssh {
    /// As OpenSSH takes it: `user@host`, an alias, or `ssh://user@host:port`.
    pub destination: String,
    /// `ssh_config`: a file for `ssh -F`, in place of the user's own.
    pub config: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sandbox {
    None,
    Bubblewrap { binds: Vec<PathBuf>, network: bool },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlurmSettings {
    pub host: Host,
    /// What a job's own `slurm:` leaves open.
    pub defaults: SlurmOptions,
    /// Run on the node before a job and after a failure; a node that fails it is excluded.
    pub health: Option<String>,
    /// More of the login's variables that Slurm's commands get.
    pub keep_env: Vec<String>,
    /// How often Slurm is asked about jobs; absent for the usual pace.
    pub poll_interval: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JenkinsSettings {
    pub url: Url,
    pub user: String,
    pub token: SecretSource,
    pub ca_file: Option<PathBuf>,
    /// How often Jenkins is asked about each build; absent for the usual pace.
    pub poll_interval: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    pub executor: ExecutorName,
    pub ids: Vec<DeviceId>,
    /// The variable that gets the leased ids, joined by commas.
    pub env: Option<String>,
    /// Device nodes for the sandbox, where `{{id}}` stands for a leased id.
    pub nodes: Vec<String>,
    pub health: Option<String>,
    /// How often a quarantined device is checked again.
    pub recheck: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub age: Duration,
    pub size: u64,
}
