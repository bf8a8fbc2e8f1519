//! Puts together the script that starts and watches an attempt on its host. Pure.

use std::collections::BTreeSet;
use std::time::Duration;

use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use super::enclosure::{Enclosure, Sight};
use super::launch::{CacheWrites, Launch};
use super::records;
use super::shell::{self, Script};
use crate::config::{Host, Runtime};
use crate::model::AttemptTag;
use crate::script::{self, Placement};

/// `sbatch` takes no script without this first line.
const INTERPRETER: &str = "#!/usr/bin/env bash\n";

/// To `read`, a time of 0 means not to wait at all.
const SHORTEST_TIMEOUT: Duration = Duration::from_millis(1);

/// What is the same for all attempts of an executor.
pub struct Supervisor {
    pub host: Host,
    pub max_log: u64,
    /// Run on the host before a job and after a failure.
    pub health: Option<String>,
    /// The folder that holds the caches of all repositories.
    pub caches: String,
    /// The folder where the digests of images are noted.
    pub memos: String,
    /// What no sandbox or container may show.
    pub hidden: BTreeSet<String>,
}

/// Where an attempt is on its host.
pub struct HostFolders {
    /// Holds its `control` and its `log`.
    pub own: String,
    /// Holds the `work` and the `history` that it runs in. For a rerun it is another attempt's.
    pub workspace: String,
}

impl HostFolders {
    pub fn work(&self) -> String {
        format!("{}/work", self.workspace)
    }
}

/// The folder with a repository's caches, and the one that a job has as `$AUTOTESTER_CACHE`.
struct CacheFolders {
    shared: String,
    own: String,
}

impl CacheFolders {
    fn is_copy(&self) -> bool {
        self.own != self.shared
    }
}

impl Supervisor {
    /// Shell that writes the attempt's scripts to its `control` folder and enters that, then leaves only the environment
    /// that the supervisor is to inherit. It holds the secrets, so it must never be stored.
    pub fn install(&self, launch: &Launch, folders: &HostFolders, inherited: &[&str]) -> Script {
        let work = folders.work();
        let cache = self.cache_of(launch, &work);
        let placement = Placement { work: &work, cache: &cache.own, executor_setup: self.host.setup.as_deref() };
        let enclosure = self.enclosure(launch);
        let name = format!("autotester-{}", launch.tag);
        let scripts = [
            ("job.sh", script::attempt(&launch.job, launch.rerun.as_ref(), &launch.variables, &placement)),
            ("inside.sh", shell::INSIDE.to_owned()),
            ("enter.sh", enclosure.entrance(&self.sight(launch, folders, &cache), &name).into_text()),
        ];
        let removal = enclosure.removal(&name).map(|script| ("remove.sh", script.into_text()));
        let supervisor = ("supervisor.sh", self.script(launch, folders, &cache).into_text());

        let scripts = scripts.into_iter().chain(removal).chain([supervisor]);
        let arguments = scripts.flat_map(|(name, text)| [name.to_owned(), text]);
        let install =
            Script::new(shell::HOST).call("install_scripts", [folders.own.clone()].into_iter().chain(arguments));
        let kept = [&["PATH", "HOME", "USER", "LOGNAME"], inherited].concat().join(" ");
        let secrets = launch.secrets.iter().map(|(name, value)| format!("{name}={}", value.expose_secret()));
        install.call("clear_environment", [kept].into_iter().chain(secrets))
    }

    pub fn enclosure<'a>(&'a self, launch: &'a Launch) -> Enclosure<'a> {
        Enclosure::of(&self.host, launch.job.container.as_ref())
    }

    fn cache_of(&self, launch: &Launch, work: &str) -> CacheFolders {
        let shared = format!("{}/{}", self.caches, launch.cache.scope);
        match launch.cache.writes {
            CacheWrites::Discard if !launch.job.cache.is_empty() => {
                CacheFolders { own: format!("{work}/cache"), shared }
            }
            _ => CacheFolders { own: shared.clone(), shared },
        }
    }

    fn sight(&self, launch: &Launch, folders: &HostFolders, cache: &CacheFolders) -> Sight {
        let HostFolders { own, workspace } = folders;
        let caches = launch.job.cache.iter().filter(|_| !cache.is_copy()).map(|name| format!("{}/{name}", cache.own));
        Sight {
            writable: [folders.work()].into_iter().chain(caches).collect(),
            readable: ["job.sh", "inside.sh"].map(|name| format!("{own}/control/{name}")).into(),
            history: format!("{workspace}/history"),
            devices: launch.device_nodes.iter().map(|node| node.display().to_string()).collect(),
            hidden: self.hidden.iter().cloned().chain([format!("{own}/..")]).collect(),
            memos: self.memos.clone(),
        }
    }

    fn script(&self, launch: &Launch, folders: &HostFolders, cache: &CacheFolders) -> Script {
        let enclosure = self.enclosure(launch);
        let seconds = launch.job.timeout.max(SHORTEST_TIMEOUT).as_secs_f64();
        let ticks = seconds.ceil();
        Script::new(INTERPRETER)
            .set("records_version", records::VERSION.to_string())
            .set("folder", &folders.own)
            .set("work", folders.work())
            .set("is_rerun", launch.rerun.is_some().to_string())
            .set("may_be_rerun", launch.job.rerun.is_some().to_string())
            .set("mark", mark(&launch.tag).to_string())
            .set("ticks", ticks.to_string())
            .set("tick", format!("{:.6}", seconds / ticks))
            .set("max_log_kib", (self.max_log / 1024).max(1).to_string())
            .set("health", self.health.as_deref().map(|check| self.after_setup(check)).unwrap_or_default())
            .set("shared_cache", &cache.shared)
            .set("cache", &cache.own)
            .set("cache_writes", if cache.is_copy() { "discard" } else { "keep" })
            .set_list("caches", &launch.job.cache)
            .set("is_confined", (!matches!(enclosure, Enclosure::None)).to_string())
            .set("network", enclosure.has_network().to_string())
            .set("runtime", enclosure.runtime().map_or("", Runtime::as_str))
            .set_list("namespaces", enclosure.doubtful_namespaces())
            .include(shell::PROCESSES)
            .include(shell::TREES)
            .include(shell::ENTRY)
            .include(shell::SUPERVISOR)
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
