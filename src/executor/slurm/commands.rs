//! Runs Slurm's commands on the executor's host, all in one environment.

use std::time::Duration;

use super::complaints;
use super::queue::{self, Queue};
use super::request::{Request, SlurmId};
use crate::executor::error::{ExecutorError, ExecutorResult};
use crate::executor::faults;
use crate::executor::host::ShellHost;
use crate::executor::launch::Launch;
use crate::executor::shell::{self, Script};

/// Besides the operator's: who the user is, and where Slurm's configuration is.
const ALWAYS_KEPT: [&str; 6] = ["PATH", "HOME", "USER", "LOGNAME", "SLURM_CONF", "SLURM_CONF_SERVER"];

/// A cluster's name, or several joined by commas. Absent for the one that the commands speak to unasked.
pub type Clusters<'a> = Option<&'a str>;

pub struct Commands {
    pub host: ShellHost,
    kept: Vec<String>,
}

impl Commands {
    pub fn new(host: ShellHost, keep_env: &[String]) -> Self {
        Self { host, kept: ALWAYS_KEPT.map(str::to_owned).into_iter().chain(keep_env.iter().cloned()).collect() }
    }

    fn is_here(&self) -> bool {
        self.host.transport.destination().is_none()
    }

    /// On this machine the bot's environment stands for the login's, and scripts do not inherit it.
    fn own_variables(&self) -> Script {
        let names = self.kept.iter().filter(|_| self.is_here());
        let assignments = names.filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?)));
        assignments.fold(Script::default(), |script, assignment| script.call("export", [assignment]))
    }

    /// Slurm's functions, in an environment of the kept variables alone.
    fn script(&self) -> Script {
        self.own_variables().include(shell::SLURM).call("keep_only", [self.kept.join(" ")])
    }

    async fn ask(&self, function: &'static str, clusters: Clusters<'_>, more: &[&str]) -> ExecutorResult<String> {
        let script = self.script().call(function, [clusters.unwrap_or_default()].iter().chain(more));
        self.host.transport.text(&script).await.map_err(complaints::of_question)
    }

    pub async fn squeue(&self, clusters: Clusters<'_>, names: &[&str]) -> ExecutorResult<Queue> {
        Ok(Queue::from_squeue(&self.ask("list_jobs", clusters, &[&names.join(",")]).await?))
    }

    /// Jobs that the controller has forgotten. Without accounting there is no answer, and their records decide.
    pub async fn sacct(&self, clusters: Clusters<'_>, numbers: &[&str]) -> ExecutorResult<Queue> {
        Ok(Queue::from_sacct(&self.ask("list_accounted_jobs", clusters, &[&numbers.join(",")]).await?))
    }

    /// The longest time that any of these partitions grants, if each is known to have a limit.
    pub async fn longest_time(&self, clusters: Clusters<'_>, partitions: &str) -> ExecutorResult<Option<Duration>> {
        Ok(queue::longest_time(&self.ask("list_time_limits", clusters, &[partitions]).await?, partitions))
    }

    pub async fn scancel(&self, clusters: Clusters<'_>, name: &str) -> ExecutorResult<()> {
        self.ask("cancel_job", clusters, &[name]).await.map(drop)
    }

    pub async fn find(&self, launch: &Launch, request: &Request) -> ExecutorResult<Option<SlurmId>> {
        let control = format!("{}/control", self.host.folder(launch));
        Ok(SlurmId::among(&self.ask("find_job", request.clusters(), &[&request.name, &control]).await?))
    }

    pub async fn submit(&self, launch: &Launch, request: &Request) -> ExecutorResult<SlurmId> {
        let arguments = request.arguments.iter().map(String::as_str);
        let arguments = [request.clusters().unwrap_or_default(), &request.name].into_iter().chain(arguments);
        // Installing the attempt has left only the kept variables and the job's secrets, which must stay.
        let start = self.own_variables().include(shell::SLURM).call("submit_once", arguments);
        let kept = Vec::from_iter(self.kept.iter().map(String::as_str));
        let printed = self.host.start(launch, &kept, &start).await.map_err(complaints::of_submission)?;
        let unnamed = || ExecutorError::Unreachable(format!("sbatch named no job: {}", printed.trim()));
        SlurmId::among(&printed).ok_or_else(unnamed)
    }

    /// What `sbatch --test-only` says of a request that it would take.
    pub async fn try_request(&self, request: &Request) -> ExecutorResult<String> {
        let script = self.script().call("try_request", &request.arguments);
        self.host.transport.text(&script).await.map_err(complaints::of_submission)
    }

    /// The login's variables that `sbatch` would obey, and that are not kept.
    pub async fn ignored_variables(&self) -> ExecutorResult<Vec<String>> {
        let mut names: Vec<String> = if self.is_here() {
            std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect()
        } else {
            let script = Script::new(shell::SLURM).call("list_variables", [""; 0]);
            self.host.transport.text(&script).await?.lines().map(str::to_owned).collect()
        };
        let is_obeyed = |name: &str| name.starts_with("SBATCH_") || matches!(name, "SLURM_CLUSTERS" | "SLURM_JWT");
        names.retain(|name| is_obeyed(name) && !self.kept.contains(name));
        Ok(names)
    }

    pub async fn faults(&self, clusters: Clusters<'_>) -> Vec<String> {
        faults::of_host(&self.host, &self.check(clusters)).await
    }

    pub async fn answers(&self, clusters: Clusters<'_>) -> bool {
        faults::passes(&self.host, &self.check(clusters)).await
    }

    fn check(&self, clusters: Clusters<'_>) -> Script {
        self.script().call("check_slurm", [clusters.unwrap_or_default()])
    }
}
