//! The real binary with one executor, `it`, and with programs of the test's own ahead of the system's.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::installation::Process;
use crate::scene::{Scene, eventually};

pub const SLURM: &str = "kind: slurm, sandbox: none";

pub struct Site(pub Scene);

impl Site {
    /// `executor` is its keys, and `jobs` are the keys of each job. The settings hold no secret.
    pub fn new(executor: &str, jobs: &[&str]) -> Self {
        let jobs: String = jobs.iter().map(|keys| format!("  - {{ executor: it, {keys} }}\n")).collect();
        let scene = Scene::new(&format!("jobs:\n{jobs}"));
        scene.write("run.yaml", &format!("executors:\n  it: {{ {executor} }}\n"));
        scene.configure(&format!("executors:\n  it: {{ {executor} }}"), "controls: false");
        fs::create_dir(scene.path("bin")).unwrap();
        assert!(Command::new("git").args(["init", "-q"]).arg(scene.path("tree")).status().unwrap().success());
        scene.write("tree/kernel.c", "");
        Self(scene)
    }

    /// The system's program of this name is `$real` in the script.
    pub fn stand_in(&self, name: &str, script: &str) {
        self.0.write("script", &format!("#!/bin/bash\nreal=/usr/bin/{name}\n{script}\n"));
        // From a child, since a file that this process has open for writing cannot be run.
        let installed = Command::new("install").arg(self.0.path("script")).arg(self.0.path("bin").join(name)).status();
        assert!(installed.unwrap().success());
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.0.command(args);
        command.env("PATH", format!("{}:{}", self.0.path("bin").display(), std::env::var("PATH").unwrap()));
        command
    }

    pub fn run_command(&self) -> Command {
        self.command(&["run", "--json", "--config", "run.yaml", "--jobs", "jobs.yaml", "tree"])
    }

    pub fn start_run(&self) -> Process {
        Process::start(self.run_command())
    }

    /// Runs the jobs, and gives how each ended.
    #[track_caller]
    pub fn run(&self) -> Vec<Ending> {
        endings(self.start_run())
    }

    pub fn start_doctor(&self, flags: &[&str]) -> Process {
        Process::start(self.command(&[&["doctor", "--create-labels"], flags].concat()))
    }

    /// What `doctor` says of the jobs.
    #[track_caller]
    pub fn doctor(&self, flags: &[&str]) -> String {
        on_jobs(self.start_doctor(flags))
    }
}

#[derive(Debug)]
pub struct Ending {
    pub state: String,
    pub note: String,
    pub log: String,
}

#[track_caller]
fn all_output(mut process: Process) -> String {
    eventually("it ends", || process.child.try_wait().unwrap().is_some());
    process.output()
}

#[track_caller]
pub fn endings(run: Process) -> Vec<Ending> {
    let output = all_output(run);
    let start = output.find("{\n").or(output.find("{\"")).unwrap_or_else(|| panic!("{output}"));
    let report: Value = serde_json::Deserializer::from_str(&output[start..]).into_iter().next().unwrap().unwrap();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let ending = |job: &Value| Ending {
        state: text(&job["state"]),
        note: text(&job["note"]),
        log: fs::read_to_string(text(&job["log"])).unwrap_or_default(),
    };
    report["jobs"].as_array().unwrap().iter().map(ending).collect()
}

#[track_caller]
pub fn on_jobs(doctor: Process) -> String {
    let output = all_output(doctor);
    output.split_once("Jobs on it\n").unwrap_or_else(|| panic!("no job was tried:\n{output}")).1.to_owned()
}

#[track_caller]
pub fn assert_all_passed(endings: &[Ending]) {
    assert!(!endings.is_empty() && endings.iter().all(|ending| ending.state == "passed"), "{endings:#?}");
}

/// What one of Slurm's commands prints. `line` is split at spaces.
#[track_caller]
pub fn slurm(line: &str) -> String {
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).current_dir("/").output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The jobs that wait in the cluster's queue.
pub fn pending() -> String {
    slurm("squeue -h -t pending -o %j,%r")
}

/// A job of someone else's, which is cancelled when this is dropped.
pub struct Rival(String);

impl Rival {
    pub fn submit(options: &str) -> Self {
        Self(slurm(&format!("sbatch --parsable --output=/dev/null --wrap=sleep\t300 {options}")))
    }

    #[track_caller]
    pub fn running(options: &str) -> Self {
        let rival = Self::submit(options);
        eventually("the other job runs", || slurm(&format!("squeue -h -o %T -j {}", rival.0)) == "RUNNING");
        rival
    }
}

impl Drop for Rival {
    fn drop(&mut self) {
        _ = Command::new("scancel").arg(&self.0).status();
    }
}
