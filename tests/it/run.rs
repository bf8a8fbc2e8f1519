//! `autotester run` and `status`, as a person at a terminal uses them.

use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use crate::scene::*;

mod init;
mod preparing;

const JOBS: &str = r#"
jobs:
  - name: build
    matrix: { backend: [Serial, OpenMP] }
    executor: cluster
    steps:
      - { name: build, run: "LC_ALL=C cc -D{{backend}} -c kernel.c" }
      - { name: test, run: "printf '1..2\\nok 1 a\\nok 2 b # SKIP\\n' > out.tap" }
    results: [{ format: tap, path: out.tap }]
  - { name: lint, required: false, steps: ['false'] }
  - { name: slow, on: [command], steps: ['echo $$ > $SCENE/pid; sleep 600'] }"#;

/// A work tree whose one file is not committed, and does not compile with OpenMP.
fn work_tree() -> Scene {
    let scene = Scene::new(JOBS);
    assert!(Command::new("git").args(["init", "-q"]).arg(scene.path("tree")).status().unwrap().success());
    scene.write("tree/kernel.c", "#ifdef OpenMP\nint threads = missing;\n#endif\nint gemm;\n");
    scene
}

fn run(scene: &Scene, more: &[&str]) -> Output {
    scene.command(&["run", "--jobs", "jobs.yaml", "tree"]).args(more).output().unwrap()
}

#[test]
fn json_has_each_job_and_the_causes() {
    let scene = work_tree();
    let output = run(&scene, &["--json"]);
    assert_eq!(output.status.code(), Some(1));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let [serial, openmp, _lint] = &report["jobs"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(
        [&serial["name"], &serial["state"], &serial["failed_step"]],
        [&json!("build-Serial"), &json!("passed"), &Value::Null]
    );
    assert_eq!(serial["tests"], json!({"passed": 1, "failed": 0, "skipped": 1}));
    assert_eq!([&openmp["state"], &openmp["failed_step"]], ["failed", "build"]);
    assert_eq!(report["verdict"], "failed");
    assert_has(&std::fs::read_to_string(openmp["log"].as_str().unwrap()).unwrap(), "kernel.c:2:");
    let cause = &report["causes"][0];
    assert_eq!([&cause["kind"], &cause["file"], &cause["line"]], [&json!("compile"), &json!("kernel.c"), &json!(2)]);
    assert!(!scene.path("tree/kernel.o").exists());
}

#[test]
fn the_summary_leads_with_the_causes_and_an_optional_job_fails_nothing() {
    let scene = work_tree();
    let summary = String::from_utf8(run(&scene, &[]).stdout).unwrap();
    assert!(summary.starts_with("Causes\n  compile    kernel.c:2: "), "{summary}");
    assert_has(&summary, "Jobs: 2 failed, 1 passed.");
    assert_eq!(run(&scene, &["--job", "*Serial", "--job", "lint"]).status.code(), Some(0));
}

#[test]
fn what_cannot_be_run_exits_with_2_and_says_why() {
    let scene = work_tree();
    let complaint = |output: Output| {
        assert_eq!(output.status.code(), Some(2));
        String::from_utf8(output.stderr).unwrap()
    };
    assert_has(&complaint(run(&scene, &["--job", "icc*"])), "no job matches \"icc*\"");
    std::fs::remove_dir_all(scene.path("tree/.git")).unwrap();
    assert_has(&complaint(run(&scene, &[])), "git");
    for command in ["serve", "poll"] {
        assert_has(&complaint(scene.command(&[command]).output().unwrap()), "jobs.yaml:5");
    }
    assert_eq!((scene.hub.requests().len(), scene.path("state").exists()), (0, false));
}

#[test]
fn an_interrupted_run_ends_its_jobs() {
    let scene = work_tree();
    let mut command = scene.command(&["run", "--jobs", "jobs.yaml", "tree", "--job", "slow"]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the job runs", || scene.read("pid").ends_with('\n'));
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(2));
    let status = std::fs::read_to_string(format!("/proc/{}/status", scene.read("pid").trim()));
    assert!(status.map_or(true, |status| status.contains("zombie")));
}

#[test]
fn poll_from_cron_reaches_the_verdict_and_status_shows_it() {
    let scene = Scene::new("jobs: [{ name: build, controls: false, steps: ['false'] }]");
    let pull = scene.repo.propose("maintainer", [("a", "a")]);
    pull.describe("Add \u{1b}[2Jgemm", "");
    scene.repo.propose("outsider", [("b", "b")]);
    assert!(scene.command(&["poll", "--wait"]).output().unwrap().status.success());
    assert_eq!(states(&pull), ["success", "failure", "pending"]);
    let text = String::from_utf8(scene.command(&["status"]).output().unwrap().stdout).unwrap();
    assert_has(&text, "Required jobs: 1 failed");
    assert_has(&text, "Waiting for a maintainer to inspect this commit");
    assert!(!text.contains('\u{1b}'));
    let status: Value = serde_json::from_slice(&scene.command(&["status", "--json"]).output().unwrap().stdout).unwrap();
    assert_eq!([&status["pulls"][1]["number"], &status["pulls"][1]["tests"]], [&json!(1), &json!("failure")]);
}
