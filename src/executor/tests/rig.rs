//! An executor in a temporary folder, driven as the runner drives it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::sshd::Sshd;
use crate::config::{
    ContainerSettings, ExecutorKind, ExecutorSettings, Globs, Host, Job, QueueTimeout, Runtimes, Sandbox, Settings,
    SlurmSettings, Ssh,
};
use crate::executor::*;
use crate::model::AttemptTag;
pub use crate::script::tests::job;

pub const PLAIN: Host =
    Host { ssh: None, work_dir: None, setup: None, sandbox: Sandbox::None, containers: NO_CONTAINERS };
const NO_CONTAINERS: ContainerSettings = ContainerSettings {
    default: None,
    binds: Vec::new(),
    network: false,
    runtimes: Runtimes { apptainer: None, podman: None },
};

/// On the cluster's default partition.
pub fn on_slurm(host: Host) -> ExecutorKind {
    let defaults = Default::default();
    ExecutorKind::Slurm(SlurmSettings { host, defaults, health: None, keep_env: Vec::new(), poll_interval: None })
}

/// Long enough for a loaded machine; only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Rig {
    pub root: TempDir,
    pub settings: Settings,
}

#[derive(Debug)]
pub struct Ended {
    pub exit: Exit,
    pub log: String,
    pub collected: Collected,
    pub folder: Folder,
}

impl Rig {
    pub fn plain() -> Self {
        Self::new(|_| ExecutorKind::Local(PLAIN))
    }

    /// `kind` is given the rig's folder, whose name needs quoting.
    pub fn new(kind: impl FnOnce(&Path) -> ExecutorKind) -> Self {
        let root = TempDir::with_prefix("it's a rig ").unwrap();
        let executor = ExecutorSettings {
            slots: 1,
            max_log: 1 << 20,
            queue_timeout: QueueTimeout::Never,
            kind: kind(root.path()),
        };
        let mut settings = Settings::local(root.path().join("state"));
        settings.executors.insert("local".into(), executor);
        Self { root, settings }
    }

    /// A fresh one each time, as after a restart of the bot.
    pub fn executor(&self) -> Arc<dyn Executor> {
        open(&"local".into(), &self.settings).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Its jobs know the rig's folder as `$RIG`.
    pub fn launch(&self, job: Job) -> Launch {
        let tag = AttemptTag::random();
        let folder = Folder(self.settings.state_dir.join("attempts").join(tag.as_str()));
        fs::create_dir_all(folder.checkout()).unwrap();
        fs::write(folder.checkout().join("source.c"), "int main(void) { return 0; }\n").unwrap();
        Launch {
            tag,
            folder,
            job: Arc::new(job),
            variables: [("RIG".to_owned(), self.root.path().display().to_string())].into(),
            secrets: BTreeMap::new(),
            device_nodes: Vec::new(),
            cache: CacheUse { scope: "repo".into(), writes: CacheWrites::Keep },
            avoid_nodes: Vec::new(),
            rerun: None,
        }
    }

    pub async fn submit(&self, launch: Launch) -> Placed {
        let handle = self.executor().submit(&launch).await.unwrap();
        Placed { launch: Arc::new(Launch { secrets: BTreeMap::new(), ..launch }), handle }
    }

    /// Submits a job, and waits until it has printed the line `ready`.
    pub async fn start(&self, job: Job) -> Placed {
        let placed = self.submit(self.launch(job)).await;
        self.await_ready(&placed).await;
        placed
    }

    pub async fn await_ready(&self, placed: &Placed) {
        self.watch(placed, |progress| {
            let is_ready = log(placed).contains("\nready\n");
            assert!(is_ready || !matches!(progress, Progress::Ended(_)), "{progress:?}: {}", log(placed));
            is_ready.then_some(())
        })
        .await;
    }

    /// Polls until `wanted` gives something.
    pub async fn watch<T>(&self, placed: &Placed, wanted: impl Fn(Progress) -> Option<T>) -> T {
        let executor = self.executor();
        let start = Instant::now();
        loop {
            let progress = executor.poll(std::slice::from_ref(placed)).await.unwrap().remove(0).progress;
            assert!(start.elapsed() < PATIENCE, "still {progress:?}: {}", log(placed));
            if let Some(found) = wanted(progress) {
                return found;
            }
            tokio::time::sleep(executor.tick().min(Duration::from_millis(200))).await;
        }
    }

    pub async fn finish(&self, placed: &Placed) -> Ended {
        let exit = self.watch(placed, |progress| if let Progress::Ended(exit) = progress { Some(exit) } else { None });
        let exit = exit.await;
        let wanted = Globs::try_from(vec!["out/**".to_owned(), "*.xml".to_owned()]).unwrap();
        let collected = self.executor().collect(placed, &wanted).await.unwrap();
        Ended { exit, log: log(placed), collected, folder: placed.launch.folder.clone() }
    }

    pub async fn complete(&self, launch: Launch) -> Ended {
        self.finish(&self.submit(launch).await).await
    }

    pub async fn run(&self, job: Job) -> Ended {
        self.complete(self.launch(job)).await
    }
}

impl Sshd {
    pub fn ssh(&self) -> Option<Ssh> {
        Some(Ssh { destination: "board".into(), config: Some(self.client_config()) })
    }
}

impl Ended {
    #[track_caller]
    pub fn passed(self) -> Self {
        assert_eq!(self.exit, Exit::Success, "{}", self.log);
        self
    }

    #[track_caller]
    pub fn failed(self, step: &str, code: i32) -> Self {
        let failure = Exit::Failure { code: Some(code), detail: None };
        assert_eq!((&self.exit, self.collected.last_step.as_deref()), (&failure, Some(step)), "{}", self.log);
        self
    }

    #[track_caller]
    pub fn lost(self, words: &str) -> Self {
        assert!(matches!(&self.exit, Exit::Lost(why) if why.contains(words)), "{self:?}");
        self
    }

    #[track_caller]
    pub fn printed(self, line: &str) -> Self {
        assert!(self.log.lines().any(|printed| printed == line), "no line {line:?} in {}", self.log);
        self
    }
}

pub fn log(placed: &Placed) -> String {
    String::from_utf8_lossy(&fs::read(placed.launch.folder.log()).unwrap_or_default()).into_owned()
}

/// A step that leaves a process with no parent, session, environment or descriptor of the job's, which ignores TERM.
pub const DAEMON: &str = r#"(setsid env -i /bin/sh -c 'trap "" TERM; echo $$ >"$0"; exec sleep 300' "$RIG/daemon" &>/dev/null &)
until [ -s "$RIG/daemon" ]; do sleep 0.01; done; echo ready"#;

impl Rig {
    pub fn daemon_lives(&self) -> bool {
        let pid = fs::read_to_string(self.path("daemon")).unwrap();
        fs::read(format!("/proc/{}/cmdline", pid.trim())).is_ok_and(|command| !command.is_empty())
    }
}
