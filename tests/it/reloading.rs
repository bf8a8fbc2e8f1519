//! A reload loses and doubles nothing, and no attempt waits for ever.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use autotester::demo::BuildScript;
use rustix::process::{Pid, Signal, kill_process};

use crate::crash_rig::{
    COUNTED, HOLD, Served, amend_settings, assert_passed, await_lines, exits_with, files_named, one_job, verdict,
};
use crate::executors_jenkins::Jenkins;
use crate::scene::{HOUR, MINUTE, Scene, assert_has, eventually, status_comment};

fn one_board(scene: &Scene, executor: &str, pool: &str) {
    let script =
        format!("mkdir $SCENE/held || echo >>$SCENE/shared; echo $BOARD >>$SCENE/used; {HOLD}; rmdir $SCENE/held");
    scene.write("jobs.yaml", &format!("defaults: {{ device: {pool} }}\n{}", one_job(&script)));
    let devices = format!("devices: {{ {pool}: {{ executor: {executor}, ids: [0], env: BOARD }} }}");
    scene.configure(&format!("executors: {{ {executor}: {{ {COUNTED} }} }}\n{devices}"), "controls: false");
}

#[test]
fn a_board_stays_leased_and_its_job_goes_on_when_its_executor_or_pool_is_renamed() {
    for (executor, pool) in [("bench", "a3"), ("lab", "boards"), ("bench", "boards")] {
        let scene = Scene::new("");
        one_board(&scene, "lab", "a3");
        let first = scene.repo.propose("maintainer", [("a", "")]);
        scene.poll();
        await_lines(&scene, "used", 1);

        one_board(&scene, executor, pool);
        let second = scene.repo.propose("maintainer", [("b", "")]);
        scene.poll();
        scene.poll();
        assert_eq!(files_named(&scene, "state/attempts", "job.sh").len(), 1, "{executor}, {pool}");
        scene.write("go", "");
        scene.settle();
        assert_passed(&second);
        assert!(!status_comment(&first).contains("could not"), "{}", status_comment(&first));
        assert_eq!((scene.read("used"), scene.read("shared")), ("0\n0\n".into(), String::new()));
    }
}

#[test]
fn a_running_job_keeps_its_folder_when_work_dir_changes_and_that_folder_is_tidied() {
    for (before, after) in [("", "work_dir: two"), ("work_dir: one", "work_dir: two"), ("work_dir: one", "")] {
        let scene = Scene::new(&one_job(HOLD));
        let configure = |keys| scene.configure(&format!("executors: {{ local: {{ {COUNTED}, {keys} }} }}"), "");
        configure(before);
        let pull = scene.repo.propose("maintainer", [("a", "")]);
        scene.poll();
        await_lines(&scene, "runs", 1);
        configure(after);
        scene.poll();
        scene.write("go", "");
        scene.settle();
        assert_passed(&pull);
        assert_eq!(scene.runs().len(), 1, "{before:?} to {after:?}");
        assert!(files_named(&scene, "", "README").is_empty());
    }
}

#[test]
fn a_reload_while_artifacts_are_copied_fails_no_job() {
    // Each file is opened folder by folder, so deep ones are slow to copy and quick to make.
    let script = "deep=out$(printf '/d%.0s' {1..100}); mkdir -p $deep; cd $deep; seq 5000 | xargs touch";
    let scene = Scene::new(&format!("defaults: {{ artifacts: [out/] }}\n{}", one_job(script)));
    let pull = scene.repo.propose("maintainer", [("a", "")]);
    let bot = Served::start(&scene);
    let attempts = || fs::read_dir(scene.path("state/attempts")).into_iter().flatten().flatten();
    eventually("the copy begins", || attempts().any(|attempt| attempt.path().join("artifacts/out").exists()));
    // A second copy would begin by removing all that the first has made.
    let folder = attempts().next().unwrap().path();
    fs::write(folder.join("artifacts/witness"), "").unwrap();
    // The bot gives work in hand five seconds, and a stopped process lets them pass with the copy unfinished.
    let signal = |signal| kill_process(Pid::from_child(&bot.0), signal).unwrap();
    signal(Signal::HUP);
    std::thread::sleep(Duration::from_millis(300));
    signal(Signal::STOP);
    std::thread::sleep(Duration::from_millis(5100));
    signal(Signal::CONT);
    eventually("the first copy is whole", || {
        let is_undisturbed = folder.join("artifacts/witness").exists();
        let is_whole = folder.join("artifacts.list").exists();
        assert!(is_undisturbed || is_whole, "two copies run at once");
        is_whole
    });
    eventually("there is a verdict", || verdict(&pull) != "pending" && verdict(&pull) != "none");
    assert_passed(&pull);
    assert_eq!(scene.runs().len(), 1);
}

#[test]
fn a_job_that_waits_past_its_queue_timeout_is_an_error() {
    for (of_job, of_executor, expected) in
        [("1h", "never", "error"), ("", "1h", "error"), ("never", "1h", "pending"), ("", "", "pending")]
    {
        let scene = Scene::new(&format!("defaults: {{ device: a3, queue_timeout: {of_job} }}\n{}", one_job("true")));
        let executors = format!("executors: {{ local: {{ {COUNTED}, queue_timeout: {of_executor} }} }}");
        scene.configure(&format!("{executors}\ndevices: {{ a3: {{ ids: [0], health: 'false' }} }}"), "controls: false");
        let pull = scene.repo.propose("maintainer", [("a", "")]);
        scene.settle();
        for _ in 0..2 {
            assert_eq!(verdict(&pull), "pending");
            scene.hub.advance(HOUR);
            scene.settle();
        }
        assert_eq!(verdict(&pull), expected, "{of_job:?}, {of_executor:?}");
        assert_eq!(
            status_comment(&pull).contains("did not start within its `queue_timeout` of 1h"),
            expected == "error"
        );
    }
}

/// An `ssh` that runs its command here, until the scene has the file `refuse`.
fn with_local_ssh(scene: &Scene) -> Command {
    fs::create_dir(scene.path("bin")).unwrap();
    let script = "#!/bin/bash\n[ ! -e $SCENE/refuse ] || { echo 'This account is closed' >&2; exit 1; }\nexec sh -c \"${@: -1}\"\n";
    scene.write("bin/ssh", script);
    fs::set_permissions(scene.path("bin/ssh"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = scene.command(&["serve"]);
    command.env("PATH", format!("{}:{}", scene.path("bin").display(), std::env::var("PATH").unwrap()));
    command
}

#[test]
fn an_attempt_whose_host_refuses_all_questions_ends_after_its_timeout() {
    let scene =
        Scene::new(&format!("defaults: {{ timeout: 2s }}\n{}", one_job(&format!("touch $SCENE/refuse; {HOLD}"))));
    let executors = format!("executors: {{ local: {{ {COUNTED}, ssh: board.invalid, work_dir: $SCENE/far }} }}");
    scene.configure(&executors, "controls: false");
    let pull = scene.repo.propose("maintainer", [("a", "")]);
    let _bot = Served::through(&scene, with_local_ssh(&scene));
    eventually("the machines are blamed", || verdict(&pull) == "error");
    assert_has(&scene.read("bot.log"), "This account is closed");
}

#[test]
fn a_jenkins_that_refuses_connections_is_asked_ever_more_slowly_and_not_past_the_queue_timeout() {
    let scene = Scene::new("jobs: [{ name: legacy, queue_timeout: 1h, jenkins: { job: gpu/Kernels } }]");
    let jenkins = Jenkins::start(&scene, BuildScript::default());
    scene.configure(&format!("executors:\n  jenkins: {}", jenkins.executor()), "controls: false");
    drop(jenkins);
    let pull = scene.repo.propose("maintainer", [("a", "")]);
    // With pauses that grow it gives up waiting after a few tries. Without them it would never return.
    let log = exits_with(0, &scene, &["poll", "--wait"]);
    assert!(log.matches("out of reach").count() < 10, "{log}");

    scene.hub.advance(HOUR + MINUTE);
    scene.settle();
    scene.hub.advance(HOUR + MINUTE);
    eventually("the machines are blamed", || {
        scene.kill_bot();
        scene.settle();
        verdict(&pull) == "error"
    });
    assert_has(&status_comment(&pull), "queue_timeout");
}

#[test]
fn a_job_that_never_reached_its_executor_follows_the_mended_settings() {
    let scene = Scene::new("jobs: [{ name: legacy, jenkins: { job: gpu/Kernels } }]");
    let right = Jenkins::start(&scene, BuildScript::default());
    let wrong = Jenkins::start(&scene, BuildScript::default()).executor();
    scene.configure(&format!("executors:\n  jenkins: {wrong}"), "controls: false");
    let pull = scene.repo.propose("maintainer", [("a", "")]);
    scene.poll();
    amend_settings(&scene, &wrong, &right.executor());
    scene.kill_bot();
    scene.settle();
    assert_passed(&pull);
}
