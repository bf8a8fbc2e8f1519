//! The real binary as a process that can be killed, and jobs that wait until the test lets them go.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use autotester::demo::HubPull;

use crate::scene::*;

/// Shell that waits for the scene's file `go`, or for the scene's end.
pub const HOLD: &str = "until test -e $SCENE/go || test ! -e $SCENE/jobs.yaml; do sleep 0.05; done";

/// The keys of an executor whose attempts show in [`Scene::runs`].
pub const COUNTED: &str = r#"sandbox: none, setup: 'echo "$AUTOTESTER_PURPOSE $AUTOTESTER_JOB" >> $SCENE/runs'"#;

/// One job, `test`, with one step.
pub fn one_job(script: &str) -> String {
    format!("jobs:\n  - name: test\n    steps:\n      - name: work\n        run: |\n          {script}\n")
}

/// Dropping it is `kill -9`. What it says goes to the scene's `bot.log`.
pub struct Served(pub Child);

impl Served {
    pub fn start(scene: &Scene) -> Self {
        Self::through(scene, scene.command(&["serve"]))
    }

    /// Its state folder is a file system of this size, which only it and its jobs see.
    pub fn on_a_small_disk(scene: &Scene, size: &str) -> Self {
        let mut command = Command::new("unshare");
        let script = format!("mkdir state && mount -t tmpfs -o size={size} tmpfs state && exec \"$0\" serve");
        command.args(["--mount", "sh", "-c", &script, env!("CARGO_BIN_EXE_autotester")]).current_dir(scene.path(""));
        let mut bot = Self::through(scene, command);
        eventually("it serves", || {
            assert_eq!(bot.0.try_wait().unwrap(), None, "{}", scene.read("bot.log"));
            scene.read("bot.log").contains("serving")
        });
        bot
    }

    pub fn through(scene: &Scene, mut command: Command) -> Self {
        if !scene.read("autotester.yaml").contains("\npoll_interval") {
            amend_settings(scene, "repositories:", "poll_interval: 100ms\nrepositories:");
        }
        let log = File::options().create(true).append(true).open(scene.path("bot.log")).unwrap();
        Self(command.stderr(log).spawn().unwrap())
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

pub fn amend_settings(scene: &Scene, old: &str, new: &str) {
    let settings = scene.read("autotester.yaml");
    assert_has(&settings, old);
    scene.write("autotester.yaml", &settings.replacen(old, new, 1));
}

/// Standard output followed by standard error.
#[track_caller]
pub fn exits_with(status: i32, scene: &Scene, args: &[&str]) -> String {
    let output = scene.command(args).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    text
}

#[track_caller]
pub fn await_lines(scene: &Scene, file: &str, count: usize) {
    eventually(&format!("{file} has {count} lines"), || scene.read(file).matches('\n').count() >= count);
}

/// The state of the status that the tests set.
pub fn verdict(pull: &HubPull) -> String {
    let [_, tests, _] = states(pull);
    tests
}

#[track_caller]
pub fn assert_passed(pull: &HubPull) {
    assert_eq!(verdict(pull), "success", "{}", status_comment(pull));
}

/// How often the tests' status turned green on a commit.
pub fn greens(scene: &Scene, commit: &str) -> usize {
    scene
        .repo
        .status_history(commit)
        .iter()
        .filter(|status| status.context == TESTS && status.state == "success")
        .count()
}

/// Whether the process whose id is in the scene's `file` runs.
pub fn lives(scene: &Scene, file: &str) -> bool {
    let pid: u32 = scene.read(file).trim().parse().unwrap();
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|command| !command.is_empty())
}

/// The files of this name anywhere under one of the scene's folders.
pub fn files_named(scene: &Scene, folder: &str, name: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(scene.path(folder)).into_iter().flatten();
    entries.filter(|entry| entry.file_name() == name).map(walkdir::DirEntry::into_path).collect()
}

/// Asserts that no comment or check run, and no file in the state folder, holds `secret`.
#[track_caller]
pub fn assert_kept_secret(scene: &Scene, secret: &str) {
    for write in scene.hub.writes() {
        assert!(!write.request.json().to_string().contains(secret), "{write:?}");
    }
    for entry in walkdir::WalkDir::new(scene.path("state")).into_iter().flatten() {
        let bytes = if entry.file_type().is_file() { fs::read(entry.path()).unwrap() } else { continue };
        assert!(memchr::memmem::find(&bytes, secret.as_bytes()).is_none(), "it is in {}", entry.path().display());
    }
}

pub fn grant_inspection(scene: &Scene, pull: &HubPull) {
    scene.settle();
    pull.comment("maintainer", &format!("/autotest inspect {}", pull.head()));
    scene.settle();
}
