//! From the settings file to `Settings`: defaults, paths, and the checks that concern more than one value.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::container_file::container;
use super::error::{ConfigError, Fault, unknown};
use super::job_loading::{SiteSettings, load_jobs};
use super::repository::DAY;
use super::repository_loading::{all_differ, check_own_alias, labels, repository, status_names};
use super::settings::{
    DashboardSettings, ExecutorKind, ExecutorSettings, GitHubAuth, GitHubSettings, Host, JenkinsSettings,
    LoginSettings, Pool, Retention, Sandbox, SecretSource, Settings, SlurmSettings, Ssh, WebhookSettings,
};
use super::settings_file::{ExecutorKeys, GitHubKeys, Kind, PoolKeys, SandboxKind, SettingsFile};
use super::values::{Filled, folder_of, resolve};
use super::yaml::{Document, Node};
use super::{ContainerSettings, JobSource, Labels, QueueTimeout, SlurmOptions, StatusNames};
use crate::model::ExecutorName;

impl Settings {
    /// Also loads each repository's job file. Secrets are not read.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let file = Document::read(path)?;
        let folder = Folder(folder_of(path));
        let located = |fault| file.locate(fault);
        let mut keys: SettingsFile = file.root.read().map_err(located)?;
        let repositories = std::mem::take(&mut keys.repositories);
        let labels = labels(std::mem::take(&mut keys.labels), &Labels::default(), &file.root).map_err(located)?;
        let statuses = std::mem::take(&mut keys.statuses);
        let statuses = status_names(statuses, &StatusNames::default(), &file.root).map_err(located)?;
        let mut settings = folder.site(keys, &file.root).map_err(located)?;
        settings.file = Some(path.to_owned());

        let mut names = BTreeSet::new();
        for (keys, node) in repositories.into_iter().zip(file.root.at("repositories").items()) {
            let job_file = keys.jobs.as_ref().map(|path| resolve(&folder.0, &path.0));
            let mut repository = repository(&folder.0, keys, node, &labels, &statuses).map_err(located)?;
            if !names.insert(repository.name.clone()) {
                return Err(located(node.fault(format_args!("`{}` is listed twice", repository.name))));
            }
            if let Some(path) = job_file {
                // A fault without a line concerns the whole file, so show the line that names it.
                let named = |error: ConfigError| error.line.map_or(located(node.at("jobs").fault(&error)), |_| error);
                let jobs = load_jobs(&path, &repository.inherited, SiteSettings::Known(&settings)).map_err(named)?;
                repository.jobs = JobSource::File(jobs.into());
            }
            check_own_alias(&repository, node).map_err(located)?;
            settings.repositories.push(Arc::new(repository));
        }
        Ok(settings)
    }

    /// For `run` without a settings file: one `local` executor, unsandboxed.
    pub fn local(state_dir: PathBuf) -> Self {
        let containers = ContainerSettings::default();
        let host = Host { ssh: None, work_dir: None, setup: None, sandbox: Sandbox::None, containers };
        let local = ExecutorSettings {
            slots: SLOTS,
            max_log: MAX_LOG,
            queue_timeout: QueueTimeout::Never,
            kind: ExecutorKind::Local(host),
        };
        Self {
            file: None,
            github: None,
            state_dir,
            poll_interval: Duration::from_secs(30),
            webhook: None,
            dashboard: None,
            templates_dir: None,
            triage_rules: Vec::new(),
            executors: BTreeMap::from([("local".into(), local)]),
            devices: BTreeMap::new(),
            secrets: BTreeMap::new(),
            retention: Retention { age: 14 * DAY, size: 100 << 30 },
            repositories: Vec::new(),
        }
    }
}

const SLOTS: usize = 2;
const MAX_JOBS: usize = 20;
const MAX_LOG: u64 = 2 << 30;

/// Where the file's relative paths start.
struct Folder(PathBuf);

impl Folder {
    fn path(&self, Filled(path): Filled) -> PathBuf {
        resolve(&self.0, &path)
    }

    fn secret(&self, path: Filled) -> SecretSource {
        SecretSource::File(self.path(path))
    }

    /// Everything but the repositories.
    fn site(&self, mut keys: SettingsFile, root: &Node) -> Result<Settings, Fault> {
        let mut settings = Settings::local(keys.state_dir.map_or_else(|| self.0.join("state"), |path| self.path(path)));
        settings.github = keys.github.map(|github| self.github(github, root.at("github"))).transpose()?;
        settings.poll_interval = keys.poll_interval.map_or(settings.poll_interval, |period| period.0);
        settings.templates_dir = keys.templates_dir.map(|path| self.path(path));
        settings.triage_rules = keys.triage_rules.into_iter().map(|path| self.path(path)).collect();
        settings.retention.age = keys.retention.age.map_or(settings.retention.age, |wait| wait.0);
        settings.retention.size = keys.retention.size.map_or(settings.retention.size, |size| size.0);

        let loopback = |port| SocketAddr::from(([127, 0, 0, 1], port));
        settings.webhook = keys.webhook.map(|webhook| WebhookSettings {
            listen: webhook.listen.map_or(loopback(8081), |address| address.0),
            secret: self.secret(webhook.secret_file),
        });
        settings.dashboard = keys.dashboard.map(|dashboard| DashboardSettings {
            listen: dashboard.listen.map_or(loopback(8080), |address| address.0),
            public_url: dashboard.public_url.map(|url| url.0),
            login: dashboard.login.map(|login| LoginSettings {
                client_id: login.client_id.0,
                client_secret: self.secret(login.client_secret_file),
                read: login.read.unwrap_or_default(),
                metrics_token: login.metrics_token_file.map(|path| self.secret(path)),
            }),
        });
        if let Some(DashboardSettings { listen, public_url: None, login: Some(_) }) = &settings.dashboard
            && listen.ip().is_unspecified()
        {
            let cause = "`login` needs a `public_url`, to which GitHub sends people back";
            return Err(root.at("dashboard").at("login").fault(cause));
        }
        if let (Some(webhook), Some(dashboard)) = (&settings.webhook, &settings.dashboard)
            && webhook.listen == dashboard.listen
            && webhook.listen.port() != 0
        {
            return Err(root.at("dashboard").at("listen").fault("the dashboard and the webhook need a port each"));
        }

        keys.executors.entry(super::values::Word("local".to_owned())).or_default();
        for (name, executor) in keys.executors {
            let executor = self.executor(executor, root.at("executors").get(&name.0), root)?;
            settings.executors.insert(name.0.into(), executor);
        }
        for (name, pool) in keys.devices {
            let pool = self.pool(pool, root.at("devices").at(&name.0), &settings.executors)?;
            settings.devices.insert(name.0.into(), pool);
        }
        for (name, secret) in keys.secrets {
            let source = match (secret.file, secret.env) {
                (Some(path), None) => self.secret(path),
                (None, Some(variable)) => SecretSource::Env(variable.0),
                _ => return Err(root.at("secrets").at(&name.0).fault("a secret needs either `file` or `env`")),
            };
            settings.secrets.insert(name.0, source);
        }
        Ok(settings)
    }

    fn github(&self, keys: GitHubKeys, node: &Node) -> Result<GitHubSettings, Fault> {
        let auth = match (keys.app_id, keys.private_key_file, keys.token_env, keys.token_file) {
            (Some(id), Some(key), None, None) => GitHubAuth::App { id, key: self.secret(key) },
            (None, None, Some(variable), None) => GitHubAuth::Token(SecretSource::Env(variable.0)),
            (None, None, None, Some(path)) => GitHubAuth::Token(self.secret(path)),
            _ => {
                let ways = "`app_id` with `private_key_file`, `token_env`, or `token_file`";
                return Err(node.fault(format_args!("`github` needs exactly one of {ways}")));
            }
        };
        Ok(GitHubSettings {
            api_url: keys.api_url.map_or_else(|| "https://api.github.com".parse().expect("it is fixed"), |url| url.0),
            auth,
            ca_file: keys.ca_file.map(|path| self.path(path)),
            timeout: keys.timeout.map_or(Duration::from_secs(30), |period| period.0),
            write_interval: keys.write_interval.map_or(Duration::from_secs(1), |wait| wait.0),
        })
    }

    /// `written` is absent for the `local` that exists by default.
    fn executor(&self, mut keys: ExecutorKeys, written: Option<&Node>, root: &Node) -> Result<ExecutorSettings, Fault> {
        let (kind_name, allowed) = keys.kind.keys();
        for (key, value) in written.map(Node::entries).transpose()?.into_iter().flatten() {
            if !allowed.contains(&key.as_str()) && !["kind", "max_log", "queue_timeout"].contains(&key.as_str()) {
                let cause = format!("an executor of kind {kind_name} has no `{key}`; it takes {}", allowed.join(", "));
                return Err(value.fault(cause));
            }
        }
        let node = written.unwrap_or(root);
        let missing = |key| node.fault(format_args!("the key `{key}` is missing"));
        let poll_interval = keys.poll_interval.take().map(|period| period.0);
        let kind = match keys.kind {
            Kind::Local => ExecutorKind::Local(self.host(&mut keys, node)?),
            Kind::Slurm => {
                let host = self.host(&mut keys, node)?;
                let ExecutorKeys { partition, constraint, gres, memory, account, qos, args, .. } = keys;
                let cpus = keys.cpus.map(u32::from);
                let nodes = keys.nodes.map(u32::from);
                let defaults = SlurmOptions { partition, constraint, gres, cpus, memory, nodes, account, qos, args };
                let health = keys.health.map(|command| self.command(command, &host));
                let keep_env = keys.keep_env.into_iter().map(|variable| variable.0).collect();
                ExecutorKind::Slurm(SlurmSettings { host, defaults, health, keep_env, poll_interval })
            }
            Kind::Jenkins => ExecutorKind::Jenkins(JenkinsSettings {
                url: keys.url.ok_or_else(|| missing("url"))?.0,
                user: keys.user.ok_or_else(|| missing("user"))?.0,
                token: self.secret(keys.token_file.ok_or_else(|| missing("token_file"))?),
                ca_file: keys.ca_file.map(|path| self.path(path)),
                poll_interval,
            }),
        };
        let usual = if matches!(kind, ExecutorKind::Local(_)) { SLOTS } else { MAX_JOBS };
        let slots = keys.slots.or(keys.max_jobs).map_or(usual, |count| count.0);
        let max_log = keys.max_log.map_or(MAX_LOG, |size| size.0);
        let queue_timeout = keys.queue_timeout.map_or(QueueTimeout::Never, |limit| limit.0.into());
        Ok(ExecutorSettings { slots, max_log, queue_timeout, kind })
    }

    fn host(&self, keys: &mut ExecutorKeys, node: &Node) -> Result<Host, Fault> {
        let config = keys.ssh_config.take().map(|path| self.path(path));
        let ssh = match (keys.ssh.take(), config) {
            (Some(_), _) if keys.work_dir.is_none() => return Err(node.at("ssh").fault("`ssh` needs a `work_dir`")),
            (None, Some(_)) => return Err(node.at("ssh_config").fault("`ssh_config` needs `ssh`")),
            (destination, config) => destination.map(|destination| Ssh { destination: destination.0, config }),
        };
        let on_host = |path: Filled, key| match ssh {
            Some(_) if !path.0.starts_with('/') => Err(node.at(key).fault("a path on another host must be absolute")),
            _ => Ok(self.path(path)),
        };
        let work_dir = keys.work_dir.take().map(|path| on_host(path, "work_dir")).transpose()?;
        let binds: Vec<_> = keys.binds.drain(..).map(|path| on_host(path, "binds")).collect::<Result<_, _>>()?;
        let runtimes = std::mem::take(&mut keys.runtimes);
        let containers = ContainerSettings { default: None, binds: binds.clone(), network: keys.network, runtimes };
        let sandbox = match keys.sandbox {
            SandboxKind::Bubblewrap => Sandbox::Bubblewrap { binds, network: keys.network },
            SandboxKind::None => Sandbox::None,
        };
        let mut host = Host { ssh, work_dir, setup: keys.setup.take(), sandbox, containers };
        let resolve = |keys| container(keys, node.at("container"), Some(&self.0), Some(&host));
        host.containers.default = keys.container.take().map(resolve).transpose()?;
        Ok(host)
    }

    /// A command that starts with `./` names a file beside the settings, if it runs on this machine.
    fn command(&self, Filled(command): Filled, host: &Host) -> String {
        let folder = self.0.to_string_lossy();
        match (command.strip_prefix("./"), shlex::try_quote(&folder)) {
            (Some(rest), Ok(folder)) if host.ssh.is_none() => format!("{folder}/{rest}"),
            _ => command,
        }
    }

    fn pool(
        &self,
        keys: PoolKeys,
        node: &Node,
        executors: &BTreeMap<ExecutorName, ExecutorSettings>,
    ) -> Result<Pool, Fault> {
        let executor = ExecutorName::from(keys.executor.map_or_else(|| "local".to_owned(), |name| name.0));
        let host = match executors.get(&executor).map(|executor| &executor.kind) {
            Some(ExecutorKind::Local(host)) => host,
            Some(_) => {
                return Err(node.at("executor").fault("a pool needs an executor of kind local; Slurm has `gres`"));
            }
            None => {
                let cause = unknown("executor", executor.as_str(), executors.keys().map(ExecutorName::as_str));
                return Err(node.at("executor").fault(cause));
            }
        };
        let ids: Vec<_> = keys.ids.into_iter().map(|id| id.0.into()).collect();
        if ids.is_empty() || !all_differ(&ids) {
            return Err(node.at("ids").fault("a pool needs at least one id, and each only once"));
        }
        let is_wrong = |path: &&String| !path.starts_with('/') || path.replace("{{id}}", "").contains("{{");
        if let Some(path) = keys.nodes.iter().find(is_wrong) {
            return Err(node
                .at("nodes")
                .fault(format_args!("`{path}` must be absolute, with no placeholder but {{{{id}}}}")));
        }
        Ok(Pool {
            ids,
            env: keys.env.map(|variable| variable.0),
            nodes: keys.nodes,
            health: keys.health.map(|command| self.command(command, host)),
            recheck: keys.recheck.map_or(Duration::from_secs(60), |period| period.0),
            executor,
        })
    }
}
