//! The shell that starts and watches an attempt on its host, and what that shell leaves in `control`. Pure.

use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use super::{CacheWrites, Collected, Exit, Launch};
use crate::config::{Host, Sandbox};
use crate::model::{AttemptTag, Fingerprint, file_time};
use crate::script::{self, Placement, quote, quote_all};

pub const PROCESSES: &str = include_str!("processes.sh");

pub const SANDBOX_ADVICE: &str = "install bubblewrap (`apt install bubblewrap` or `dnf install bubblewrap`) and allow \
                                  it user namespaces, or write `sandbox: none` for this executor";

/// What is the same for all attempts of an executor.
pub struct Supervisor {
    pub host: Host,
    pub max_log: u64,
    /// Run on the host before a job and after a failure.
    pub health: Option<String>,
    /// The folder that holds the caches of all repositories.
    pub caches: String,
    /// What no sandbox may show.
    pub hidden: Vec<String>,
}

impl Supervisor {
    /// Shell that writes `job.sh` and `supervisor.sh` to `folder/control`, then leaves only the environment
    /// that the supervisor is to inherit. It holds the secrets, so it must never be stored.
    pub fn install(&self, launch: &Launch, folder: &str, inherited: &[&str]) -> String {
        let shared_cache = format!("{}/{}", self.caches, launch.cache.scope);
        let work = format!("{folder}/work");
        let (cache_writes, cache) = match launch.cache.writes {
            CacheWrites::Discard if !launch.job.cache.is_empty() => ("discard", format!("{work}/cache")),
            _ => ("keep", shared_cache.clone()),
        };
        let placement = Placement { work: &work, cache: &cache, executor_setup: self.host.setup.as_deref() };
        let job = script::attempt(&launch.job, &launch.variables, &placement);

        let values = [
            ("folder", folder.to_owned()),
            ("mark", mark(&launch.tag).to_string()),
            // To `timeout`, 0 means no limit.
            ("seconds", launch.job.timeout.as_secs_f64().max(0.001).to_string()),
            ("max_log_kib", (self.max_log / 1024).max(1).to_string()),
            ("health", self.health.as_deref().map(|check| self.after_setup(check)).unwrap_or_default()),
            ("shared_cache", shared_cache),
            ("cache", cache),
            ("cache_writes", cache_writes.to_owned()),
        ];
        let values: String = values.iter().map(|(name, value)| format!("{name}={}\n", quote(value))).collect();
        let devices: Vec<_> = launch.device_nodes.iter().map(|node| node.display().to_string()).collect();
        let supervisor = format!(
            "#!/usr/bin/env bash\n{values}caches=({})\n{}{PROCESSES}{}",
            quote_all(&launch.job.cache),
            self.sandbox(&devices, &[format!("{folder}/..")]),
            include_str!("supervisor.sh"),
        );

        let secrets = launch.secrets.iter().map(|(name, value)| format!("{name}={}", value.expose_secret()));
        format!(
            r#"mkdir -p {control}; cd {control}
# A script that may be running already is left as it is.
[ -e job.sh ] || {{ printf %s {job} >job.$$; mv job.$$ job.sh; }}
[ -e supervisor.sh ] || {{ printf %s {supervisor} >supervisor.$$; mv supervisor.$$ supervisor.sh; }}
for name in $(compgen -e); do case $name in {kept}) ;; *) export -n "$name" ;; esac; done
unset -f $(compgen -A function)
export PATH {secrets}
"#,
            control = quote(format!("{folder}/control")),
            job = quote(job),
            supervisor = quote(supervisor),
            kept = [&["PATH", "HOME", "USER", "LOGNAME"], inherited].concat().join("|"),
            secrets = quote_all(secrets),
        )
    }

    /// Shell that sets `$sandbox` to the words that go before a command.
    pub fn sandbox(&self, devices: &[String], also_hidden: &[String]) -> String {
        let Sandbox::Bubblewrap { binds, network } = &self.host.sandbox else { return "sandbox=()\n".to_owned() };
        format!(
            "network={network} binds=({}) devices=({}) hidden=({})\n{}",
            quote_all(binds.iter().map(|path| path.to_string_lossy())),
            quote_all(devices),
            quote_all(self.hidden.iter().chain(also_hidden)),
            include_str!("sandbox.sh"),
        )
    }

    /// An operator's check, with the executor's setup first, since that is what finds a vendor's tools.
    pub fn after_setup(&self, check: &str) -> String {
        format!("{}\n{check}", self.host.setup.as_deref().unwrap_or_default())
    }

    /// The meaning of `control/exit`. Only the one word that the supervisor writes for it is a success.
    pub fn exit(&self, record: &str, notes: &[u8]) -> Exit {
        let (verdict, detail) = record.split_once('\n').unwrap_or((record, ""));
        let detail = detail.trim().to_owned();
        let explained = |detail| Exit::Failure { code: None, detail: Some(detail) };
        match verdict.split_once(' ').unwrap_or((verdict, "")) {
            ("passed", _) => Exit::Success,
            ("failed", _) => {
                let code = pairs(notes).filter(|(key, _)| *key == b"code").last();
                Exit::Failure { code: code.and_then(|(_, code)| code.parse().ok()), detail: None }
            }
            ("killed", signal) => explained(format!("was killed by signal {signal}")),
            ("flooded", _) => explained(format!("printed more than the {detail} KiB that `max_log` allows")),
            ("timeout", _) => Exit::TimedOut,
            ("unhealthy", node) => Exit::UnhealthyNode { node: node.to_owned(), output: detail },
            ("unstarted", _) if self.host.sandbox == Sandbox::None => {
                Exit::Lost(format!("the job did not start: {detail}"))
            }
            ("unstarted", _) => Exit::Lost(format!("the sandbox did not start ({detail}): {SANDBOX_ADVICE}")),
            ("lost", _) => Exit::Lost(detail),
            _ => Exit::Lost("the record of the job's end is damaged".to_owned()),
        }
    }
}

/// The number that all processes of an attempt carry; see `processes.sh`.
pub fn mark(tag: &AttemptTag) -> u64 {
    Sha256::digest(tag.as_str()).iter().take(7).fold(1, |mark, &byte| mark << 8 | u64::from(byte))
}

/// The meaning of `control/notes`.
pub fn collected(notes: &[u8]) -> Collected {
    let mut collected = Collected::default();
    let environment = &mut collected.environment;
    let mut command = String::new();
    for (key, value) in pairs(notes) {
        match key {
            b"host" => _ = environment.host.get_or_insert(value),
            b"started" => collected.started = collected.started.or(file_time(&value)),
            b"step" => collected.last_step = Some(value),
            b"modules" => environment.modules = value.split_terminator(':').map(str::to_owned).collect(),
            b"command" => command = value,
            b"output" => environment.fingerprint.push(Fingerprint { command: command.clone(), output: value }),
            _ => {}
        }
    }
    collected
}

fn pairs(notes: &[u8]) -> impl Iterator<Item = (&[u8], String)> {
    let mut fields = notes.split(|&byte| byte == 0);
    std::iter::from_fn(move || Some((fields.next()?, String::from_utf8_lossy(fields.next()?).into_owned())))
}
