//! The keys of the settings file, as written. The comments on them are the schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::container_file::ContainerKeys;
use super::job_file::{DependencyKeys, RetryKeys};
use super::values::{
    Account, Address, Argument, Automerge, Count, Device, Filled, Inside, Lifetime, OwnerAndName, Period, Short, Size,
    Title, Variable, Wait, WebUrl, Word,
};
use super::{Readers, Runtimes};

/// The settings of autotester. Relative paths start at this file.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SettingsFile {
    pub github: Option<GitHubKeys>,
    /// For the database, mirrors, workspaces and logs; `state` by default.
    pub state_dir: Option<Filled>,
    /// 30s by default.
    pub poll_interval: Option<Period>,
    pub webhook: Option<WebhookKeys>,
    pub dashboard: Option<DashboardKeys>,
    /// Files here replace the built-in templates of the same name.
    pub templates_dir: Option<Filled>,
    /// Files of rules that come before the built-in ones.
    pub triage_rules: Vec<Filled>,
    /// Where jobs run. `local` exists unless it is redefined.
    pub executors: BTreeMap<Word, ExecutorKeys>,
    /// Pools of devices that jobs lease.
    pub devices: BTreeMap<Word, PoolKeys>,
    /// Values for the jobs that declare them.
    pub secrets: BTreeMap<Variable, SecretKeys>,
    pub retention: RetentionKeys,
    pub labels: LabelKeys,
    pub statuses: StatusKeys,
    pub repositories: Vec<RepositoryKeys>,
}

/// Either an App's id and key, or a machine account's token.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitHubKeys {
    /// https://api.github.com by default; for Enterprise, https://HOST/api/v3.
    pub api_url: Option<WebUrl>,
    pub app_id: Option<u64>,
    pub private_key_file: Option<Filled>,
    /// The variable that holds the token.
    pub token_env: Option<Variable>,
    pub token_file: Option<Filled>,
    /// More certificate authorities to trust, in PEM.
    pub ca_file: Option<Filled>,
    /// For one request; 30s by default.
    pub timeout: Option<Period>,
    /// The least gap between writes; 1s by default. 0s also lifts the hourly budget.
    pub write_interval: Option<Wait>,
}

/// The receiver for POST /webhook; off when absent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookKeys {
    /// 127.0.0.1:8081 by default.
    pub listen: Option<Address>,
    pub secret_file: Filled,
}

/// The pages, /api and /metrics; off when absent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DashboardKeys {
    /// 127.0.0.1:8080 by default.
    pub listen: Option<Address>,
    /// Where comments and statuses link to, and where people come back to after signing in.
    pub public_url: Option<WebUrl>,
    pub login: Option<LoginKeys>,
}

/// Signing in with the App's GitHub login; off when absent.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LoginKeys {
    /// The App's client id, which is not its App id.
    pub client_id: Filled,
    pub client_secret_file: Filled,
    /// Who sees each repository; `write` by default.
    pub read: Option<Readers>,
    /// Holds the bearer token with which a scraper reads /metrics.
    pub metrics_token_file: Option<Filled>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Local,
    Slurm,
    Jenkins,
}

impl Kind {
    /// Its name, and the keys of `ExecutorKeys` that it takes besides `kind`, `max_log` and `queue_timeout`.
    pub fn keys(self) -> (&'static str, Vec<&'static str>) {
        let host = ["ssh", "ssh_config", "work_dir", "setup", "sandbox", "binds", "network", "container", "runtimes"];
        let slurm = ["partition", "constraint", "gres", "cpus", "memory", "nodes", "account", "qos", "args"];
        match self {
            Self::Local => ("local", [&host[..], &["slots"]].concat()),
            Self::Slurm => {
                ("slurm", [&host[..], &slurm, &["max_jobs", "health", "keep_env", "poll_interval"]].concat())
            }
            Self::Jenkins => ("jenkins", vec!["url", "user", "token_file", "ca_file", "max_jobs", "poll_interval"]),
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SandboxKind {
    #[default]
    Bubblewrap,
    None,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExecutorKeys {
    /// local by default.
    pub kind: Kind,
    /// A longer log is cut, and its job failed; 2GiB by default.
    pub max_log: Option<Size>,
    /// How long a job may wait to start before its attempt is an error; never by default.
    pub queue_timeout: Option<Lifetime>,
    /// local: jobs at once; 2 by default.
    pub slots: Option<Count>,
    /// slurm, jenkins: jobs queued or running at once; 20 by default.
    pub max_jobs: Option<Count>,
    /// slurm, jenkins: how often it is asked about its jobs.
    pub poll_interval: Option<Period>,
    /// local, slurm: the host to work on, as OpenSSH takes it.
    pub ssh: Option<Argument>,
    /// local, slurm: a file for ssh -F.
    pub ssh_config: Option<Filled>,
    /// local, slurm: where jobs run. Required with ssh.
    pub work_dir: Option<Filled>,
    /// local, slurm: shell text that runs first in every job.
    pub setup: Option<String>,
    /// local, slurm: bubblewrap by default.
    pub sandbox: SandboxKind,
    /// local, slurm: more folders that the sandbox or the container shows.
    pub binds: Vec<Filled>,
    /// local, slurm: whether the sandbox or the container has the network; false by default.
    pub network: bool,
    /// local, slurm: the image for the jobs that name none, in place of the sandbox.
    pub container: Option<Short<ContainerKeys>>,
    /// local, slurm: how each container runtime is started.
    pub runtimes: Runtimes,
    pub partition: Option<String>,
    pub constraint: Option<String>,
    pub gres: Option<String>,
    pub cpus: Option<std::num::NonZeroU32>,
    pub memory: Option<String>,
    pub nodes: Option<std::num::NonZeroU32>,
    pub account: Option<String>,
    pub qos: Option<String>,
    /// slurm: more arguments for sbatch.
    pub args: Vec<String>,
    /// slurm: a command for the node; nodes that fail it are excluded.
    pub health: Option<Filled>,
    /// slurm: more of the login's variables that Slurm's commands get.
    pub keep_env: Vec<Variable>,
    /// jenkins: required.
    pub url: Option<WebUrl>,
    /// jenkins: required.
    pub user: Option<Filled>,
    /// jenkins: the user's API token; required.
    pub token_file: Option<Filled>,
    /// jenkins: more certificate authorities to trust, in PEM.
    pub ca_file: Option<Filled>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PoolKeys {
    /// One of kind local; `local` by default.
    pub executor: Option<Word>,
    pub ids: Vec<Device>,
    /// The variable that gets the leased ids, joined by commas.
    pub env: Option<Variable>,
    /// Device nodes for the sandbox; {{id}} stands for a leased id.
    #[serde(default)]
    pub nodes: Vec<String>,
    /// A command that runs with `env` set; a device that fails it is quarantined.
    pub health: Option<Filled>,
    /// How often a quarantined device is checked again; 1m by default.
    pub recheck: Option<Period>,
}

/// Either a file or one of the bot's variables.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretKeys {
    pub file: Option<Filled>,
    pub env: Option<Variable>,
}

/// How much of old workspaces, logs and artifacts is kept.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RetentionKeys {
    /// 14d by default.
    pub age: Option<Wait>,
    /// 100GiB by default.
    pub size: Option<Size>,
}

/// Other names for the bot's labels.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LabelKeys {
    pub inspected: Option<Title>,
    pub retest: Option<Title>,
    pub wip: Option<Title>,
    pub stale: Option<Title>,
    pub automerge: Option<Title>,
}

/// Other names for the commit statuses and the check run.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusKeys {
    pub inspection: Option<Title>,
    pub tests: Option<Title>,
    pub review: Option<Title>,
    pub check: Option<Title>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RepositoryKeys {
    pub name: OwnerAndName,
    /// The job file. Required, unless there is `jobs_in_repo`.
    pub jobs: Option<Filled>,
    /// The job file's path on the target branch.
    pub jobs_in_repo: Option<Inside>,
    /// The prefix of its variables; by default its name in capitals.
    pub alias: Option<Variable>,
    /// Globs for the target branches to serve; all by default.
    pub branches: Option<Vec<String>>,
    /// Who is trusted besides those with write permission.
    #[serde(default)]
    pub trusted: TrustedKeys,
    /// Approvals needed before a merge; 1 by default.
    pub approvals: Option<usize>,
    /// Whether the label can grant an inspection, besides the command; true by default.
    pub inspection_label: Option<bool>,
    /// How long a head that replaced an uninspected one must stand before the label counts; 10m by default.
    pub label_quiet_period: Option<Wait>,
    /// Pull requests idle for this long at the first start sleep until they stir; 14d by default.
    pub ignore_older_than: Option<Wait>,
    /// Comment only, for a trial beside another CI; false by default.
    pub advisory: Option<bool>,
    /// How long a pass counts; 5d by default.
    pub stale_after: Option<Lifetime>,
    /// Whether a pass ends when the target moves; false by default.
    pub stale_on_target_change: Option<bool>,
    #[serde(default)]
    pub retry: RetryKeys,
    /// Whether a failure is rerun on the target alone, to find whose fault it is; true by default.
    pub controls: Option<bool>,
    /// Whether submodules are checked out; false by default.
    pub submodules: Option<bool>,
    /// Whether a change to red, or from red to green, gets a one-line comment; true by default.
    pub notify: Option<bool>,
    /// Lines of each failed job's log in the comment; 100 by default.
    pub log_tail: Option<usize>,
    /// false by default.
    pub automerge: Option<Automerge>,
    /// The most pull requests that automerge tests together; 1 by default.
    pub merge_batch: Option<Count>,
    /// Whether to test the groups of GitHub's own merge queue; false by default.
    pub github_merge_queue: Option<bool>,
    /// Whether jobs that have not started wait for the blame once a required job has failed; false by default.
    pub fail_fast: Option<bool>,
    /// Whether to search a broken branch for the commit that broke it; true by default.
    pub bisect: Option<bool>,
    /// Who may use `/autotest override`; nobody by default.
    #[serde(default)]
    pub overriders: TrustedKeys,
    #[serde(default)]
    pub dependencies: Vec<DependencyKeys>,
    #[serde(default)]
    pub labels: LabelKeys,
    #[serde(default)]
    pub statuses: StatusKeys,
}

/// Some teams and users.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TrustedKeys {
    /// As organization/slug.
    pub teams: Vec<OwnerAndName>,
    pub users: Vec<Account>,
}
