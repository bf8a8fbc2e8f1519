//! The host on which an executor's scripts run, and each attempt's folder there.
//!
//! That folder holds `work` and `history` for the job, and `log` and `control` for its supervisor. It is the attempt's own
//! folder, or, with `work_dir`, a copy from which the log and the wanted files are brought back. A rerun has only
//! `log` and `control`, and uses the `work` and `history` of the attempt that built its workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::error::ExecutorResult;
use super::launch::{Folder, Launch};
use super::progress::{Collected, Exit, Health};
use super::shell::{self, Script};
use super::supervisor::{HostFolders, Supervisor};
use super::survey::{self, AttemptFiles, Survey};
use super::transport::Transport;
use super::{records, transfer};
use crate::config::{Globs, Host, SecretSource, Settings};
use crate::model::AttemptTag;

pub struct ShellHost {
    pub transport: Transport,
    pub supervisor: Supervisor,
    /// The files that hold the bot's credentials.
    pub credentials: BTreeSet<String>,
}

impl ShellHost {
    pub fn new(host: &Host, max_log: u64, health: Option<&str>, settings: &Settings) -> Self {
        let credentials = settings.secret_sources().filter_map(|(_, source)| match source {
            SecretSource::File(path) => Some(text(path)),
            SecretSource::Env(_) => host.ssh.is_none().then(|| format!("/proc/{}/environ", std::process::id())),
        });
        let credentials: BTreeSet<_> = credentials.collect();
        let hosts = settings.executors.values().filter_map(|executor| executor.host()).chain([host]);
        let private =
            hosts.filter_map(|host| host.work_dir.as_ref()).chain([&settings.state_dir]).chain(&settings.file);
        let home = host.work_dir.as_ref().unwrap_or(&settings.state_dir);
        let supervisor = Supervisor {
            host: host.clone(),
            max_log,
            health: health.map(str::to_owned),
            caches: text(&home.join("caches")),
            memos: text(&home.join("image-digests")),
            hidden: private.map(|path| text(path)).chain(credentials.clone()).collect(),
        };
        Self { transport: Transport::new(host.ssh.as_ref(), &settings.state_dir), supervisor, credentials }
    }

    /// The attempt's folder on the host, when that is not its own.
    fn copy_of(&self, tag: &AttemptTag) -> Option<String> {
        self.supervisor.host.work_dir.as_ref().map(|work_dir| text(&work_dir.join(tag.as_str())))
    }

    fn is_copy(&self) -> bool {
        self.supervisor.host.work_dir.is_some()
    }

    pub fn folder(&self, launch: &Launch) -> String {
        self.place_of(&launch.tag, &launch.folder)
    }

    fn place_of(&self, tag: &AttemptTag, local: &Folder) -> String {
        self.copy_of(tag).unwrap_or_else(|| text(&local.0))
    }

    pub fn folders(&self, launch: &Launch) -> HostFolders {
        let own = self.folder(launch);
        let builder = launch.rerun.as_ref().map(|rerun| &rerun.workspace.tag);
        let workspace = builder.map_or_else(|| own.clone(), |tag| self.place_of(tag, &launch.folder.beside(tag)));
        HostFolders { own, workspace }
    }

    /// Puts the attempt in place, and runs `start` in its `control` folder with the job's environment.
    pub async fn start(&self, launch: &Launch, inherited: &[&str], start: &Script) -> ExecutorResult<String> {
        let folders = self.folders(launch);
        let mut script = Script::default();
        if self.is_copy() && launch.rerun.is_some() {
            script = Script::new(shell::TRANSFER).call("make_private_folder", [&folders.own]);
        } else if self.is_copy() {
            transfer::send(&self.transport, &launch.folder, &folders.own).await?;
        }
        self.transport.text(&script.then(&self.supervisor.install(launch, &folders, inherited)).then(start)).await
    }

    /// What each attempt's supervisor has written, in order. It also brings the local logs up to date.
    pub async fn survey(&self, launches: &[&Launch]) -> ExecutorResult<Vec<Survey>> {
        let files = |launch: &&Launch| AttemptFiles {
            folder: self.folder(launch),
            is_copy: self.is_copy(),
            local_log: launch.folder.log(),
        };
        survey::all(&self.transport, launches.iter().map(files).collect()).await
    }

    pub async fn survey_one(&self, launch: &Launch) -> ExecutorResult<Survey> {
        Ok(self.survey(&[launch]).await?.pop().unwrap_or_default())
    }

    /// How the attempt ended, if its supervisor has recorded that.
    pub fn recorded_exit(&self, seen: &Survey) -> Option<Exit> {
        let record = seen.exit.as_ref()?;
        Some(records::exit(record, &seen.notes, &self.supervisor.host.sandbox))
    }

    pub async fn collect(&self, launch: &Launch, wanted: &Globs) -> ExecutorResult<Collected> {
        let notes = loop {
            let seen = self.survey_one(launch).await?;
            if !seen.more_log {
                break seen.notes;
            }
        };
        let folders = self.folders(launch);
        let mut found = None;
        if self.is_copy() {
            found = Some(transfer::bring(&self.transport, &folders, wanted, &launch.folder).await?);
        }
        let host = self.transport.destination().map(|host| format!("{host}:")).unwrap_or_default();
        Ok(Collected { workspace: Some(format!("{host}{}/src", folders.work())), found, ..records::collected(&notes) })
    }

    pub async fn discard(&self, tag: &AttemptTag) -> ExecutorResult<()> {
        if let Some(folder) = self.copy_of(tag) {
            self.transport.run(&Script::new(shell::TREES).include(shell::HOST).call("discard_copy", [folder])).await?;
        }
        Ok(())
    }

    pub async fn bytes_of_copy(&self, tag: &AttemptTag) -> ExecutorResult<u64> {
        let Some(folder) = self.copy_of(tag) else { return Ok(0) };
        let said =
            self.transport.text(&Script::new(shell::TREES).include(shell::HOST).call("measure_copy", [folder])).await?;
        Ok(said.split('\t').next().and_then(|bytes| bytes.parse().ok()).unwrap_or(0))
    }

    pub async fn check_device(&self, command: &str, env: &BTreeMap<String, String>) -> ExecutorResult<Health> {
        let variables = env.iter().map(|(name, value)| format!("{name}={value}"));
        let arguments = [self.supervisor.after_setup(command)].into_iter().chain(variables);
        let script = Script::new(shell::HOST).call("check_device", arguments);
        let answer = self.transport.text(&script).await?;
        let (status, output) = answer.split_once('\n').unwrap_or_default();
        Ok(match (status, output.trim()) {
            ("0", _) => Health::Healthy,
            ("124", "") => Health::Unhealthy("the check did not end within two minutes".to_owned()),
            (status, "") => Health::Unhealthy(format!("the check exited with status {status}")),
            (_, output) => Health::Unhealthy(output.to_owned()),
        })
    }
}

/// A path for a script, which starts in another folder than the bot did.
fn text(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).display().to_string()
}
