//! Puts together the script that starts and watches an attempt on its host. Pure.

use std::collections::BTreeSet;
use std::time::Duration;

use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use super::launch::{CacheWrites, Launch};
use super::records;
use super::shell::{self, Script};
use crate::config::{Host, Sandbox};
use crate::model::AttemptTag;
use crate::script::{self, Placement};

/// `sbatch` takes no script without this first line.
const INTERPRETER: &str = "#!/usr/bin/env bash\n";

/// To `timeout`, 0 means no limit.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(1);

/// What is the same for all attempts of an executor.
pub struct Supervisor {
    pub host: Host,
    pub max_log: u64,
    /// Run on the host before a job and after a failure.
    pub health: Option<String>,
    /// The folder that holds the caches of all repositories.
    pub caches: String,
    /// What no sandbox may show.
    pub hidden: BTreeSet<String>,
}

impl Supervisor {
    /// Shell that writes `job.sh` and `supervisor.sh` to `folder/control`, then leaves only the environment
    /// that the supervisor is to inherit. It holds the secrets, so it must never be stored.
    pub fn install(&self, launch: &Launch, folder: &str, inherited: &[&str]) -> Script {
        let shared_cache = format!("{}/{}", self.caches, launch.cache.scope);
        let work = format!("{folder}/work");
        let (cache_writes, cache) = match launch.cache.writes {
            CacheWrites::Discard if !launch.job.cache.is_empty() => ("discard", format!("{work}/cache")),
            _ => ("keep", shared_cache.clone()),
        };
        let placement = Placement { work: &work, cache: &cache, executor_setup: self.host.setup.as_deref() };
        let job = script::attempt(&launch.job, &launch.variables, &placement);

        let devices = Vec::from_iter(launch.device_nodes.iter().map(|node| node.display().to_string()));
        let supervisor = Script::new(INTERPRETER)
            .set("records_version", records::VERSION.to_string())
            .set("folder", folder)
            .set("mark", mark(&launch.tag).to_string())
            .set("seconds", launch.job.timeout.max(SHORTEST_TIMEOUT).as_secs_f64().to_string())
            .set("max_log_kib", (self.max_log / 1024).max(1).to_string())
            .set("health", self.health.as_deref().map(|check| self.after_setup(check)).unwrap_or_default())
            .set("shared_cache", shared_cache)
            .set("cache", cache)
            .set("cache_writes", cache_writes)
            .set_list("caches", &launch.job.cache)
            .then(&self.sandbox(&devices, &[format!("{folder}/..")]))
            .include(shell::PROCESSES)
            .include(shell::TREES)
            .include(shell::SUPERVISOR);

        let kept = [&["PATH", "HOME", "USER", "LOGNAME"], inherited].concat().join(" ");
        let secrets = launch.secrets.iter().map(|(name, value)| format!("{name}={}", value.expose_secret()));
        let arguments = [folder.to_owned(), job, supervisor.into_text(), kept];
        Script::new(shell::HOST).call("install_attempt", arguments.into_iter().chain(secrets))
    }

    /// Shell that sets `$sandbox` to the words that go before a command.
    pub fn sandbox(&self, devices: &[String], also_hidden: &[String]) -> Script {
        match &self.host.sandbox {
            Sandbox::None => Script::default().set_list("sandbox", std::iter::empty::<&str>()),
            Sandbox::Bubblewrap { binds, network } => Script::default()
                .set("network", network.to_string())
                .set_list("binds", binds.iter().map(|path| path.to_string_lossy()))
                .set_list("devices", devices)
                .set_list("hidden", self.hidden.iter().chain(also_hidden))
                .include(shell::SANDBOX),
        }
    }

    /// An operator's check, with the executor's setup first, since that is what finds a vendor's tools.
    pub fn after_setup(&self, check: &str) -> String {
        format!("{}\n{check}", self.host.setup.as_deref().unwrap_or_default())
    }
}

/// The number that all processes of an attempt carry; see `processes.sh`.
pub fn mark(tag: &AttemptTag) -> u64 {
    Sha256::digest(tag.as_str()).iter().take(7).fold(1, |mark, &byte| mark << 8 | u64::from(byte))
}
