//! Whatever a job leaves behind costs bounded memory and disk.

use std::fs;
use std::process::{Command, Output};

use crate::crash_rig::{COUNTED, HOLD, Served, assert_passed, await_lines, files_named, one_job, verdict};
use crate::scene::{DAY, Scene, assert_has, eventually, status_comment};

const ONE_PASS: &str = r#"echo '<testsuite><testcase name="a"/></testsuite>'"#;

/// `poll --wait` by the real binary, after shell that sets its limits.
fn poll_under(scene: &Scene, limits: &str) -> Output {
    let script = format!("{limits}; exec \"$0\" poll --wait");
    let mut command = Command::new("bash");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_autotester")]).current_dir(scene.path("")).output().unwrap()
}

#[test]
fn folders_of_any_depth_are_searched_measured_and_removed() {
    // Each step puts the whole tree at the bottom of a thousand new levels.
    let nest =
        "deep=$(printf 'd/%.0s' {1..1000}); mkdir t; for _ in {1..15}; do mkdir -p n/$deep; mv t n/$deep; mv n t; done";
    for descriptors in ["ulimit -n 256", "ulimit -n $(ulimit -Hn)"] {
        let results = "defaults: { results: [{ format: junit, path: '**/*.xml' }] }";
        let scene = Scene::new(&format!("{results}\n{}", one_job(&format!("{ONE_PASS} >junit.xml; {nest}"))));
        let pull = scene.repo.propose("maintainer", [("a", "")]);
        let output = poll_under(&scene, descriptors);
        assert!(output.status.success(), "{output:?}");
        assert_passed(&pull);
        let attempt = fs::read_dir(scene.path("state/attempts")).unwrap().next().unwrap().unwrap();
        assert!(!attempt.path().join("work").exists());
    }
}

#[test]
fn result_files_are_bounded_together() {
    let script = format!(
        "{{ {ONE_PASS}; head -c 20M /dev/zero | tr '\\0' ' '; }} >0.xml; for n in {{1..39}}; do ln 0.xml $n.xml; done"
    );
    let results = "defaults: { results: [{ format: junit, path: '*.xml' }] }";
    let scene = Scene::with_rules(&format!("{results}\n{}", one_job(&script)), "controls: false");
    let pull = scene.repo.propose("maintainer", [("a", "")]);
    scene.settle();
    assert_eq!(verdict(&pull), "failure");
    assert_has(&status_comment(&pull), "result files are over the limit of 512 MiB");
}

#[test]
fn failures_past_those_that_are_kept_are_still_counted_and_excused_across_files() {
    let script = "for n in 1 2 3; do { echo 1..4000; seq 4000 | sed \"s/.*/not ok & - t$n-&/\"; } >$n.tap; done; echo 't3-*' >off";
    let keys = "defaults: { results: [{ format: tap, path: '*.tap' }], disabled_tests: [off] }";
    let scene = Scene::with_rules(&format!("{keys}\n{}", one_job(script)), "controls: false");
    let pull = scene.repo.propose("maintainer", [("a", "")]);
    scene.settle();
    assert_has(&status_comment(&pull), "8000 failed, 4000 skipped");
}

#[test]
fn an_attempt_that_crashed_the_bot_does_not_crash_its_next_start() {
    // The system ends a process that writes a file beyond this limit, as the bot does when it keeps the artifact.
    let limit = "ulimit -c 0; ulimit -S -f 30000";
    let script = "test ! -e big || { ulimit -S -f unlimited; truncate -s 40M big; }";
    let scene = Scene::new(&format!(
        "defaults: {{ artifacts: [big] }}\n{}",
        one_job(&format!("{script}; test ! -e $SCENE/second || rm -f big"))
    ));
    scene.configure(&format!("executors: {{ local: {{ {COUNTED}, max_log: 1MiB }} }}"), "controls: false");
    let pull = scene.repo.propose("maintainer", [("big", "")]);
    assert_eq!(poll_under(&scene, limit).status.code(), None, "the first reading is to crash it");

    scene.write("second", "");
    let output = poll_under(&scene, limit);
    assert!(output.status.success(), "{output:?}");
    assert_has(&String::from_utf8_lossy(&output.stderr), "crashes the bot");
    assert_passed(&pull);
    assert_eq!(scene.runs().len(), 2);
}

#[test]
fn a_workspace_over_the_retention_size_goes_while_its_round_lasts_and_its_log_stays() {
    let litter = "mkdir closed; head -c 3M /dev/zero >closed/core; chmod 0 closed; echo last words; false";
    let scene =
        Scene::new(&format!("jobs: [{{ name: litter, steps: '{litter}' }}, {{ name: slow, steps: '{HOLD}' }}]"));
    scene.configure("retention: { size: 2MiB }", "controls: false");
    let pull = scene.repo.propose("maintainer", [("a", "")]);
    eventually("it has failed", || {
        scene.poll();
        status_comment(&pull).contains("last words")
    });
    scene.poll();
    assert!(files_named(&scene, "state", "closed").is_empty());
    assert_eq!(files_named(&scene, "state/attempts", "log").len(), 2);
    scene.write("go", "");
    scene.settle();
    assert!(!status_comment(&pull).contains("/work/src"), "{}", status_comment(&pull));
}

#[test]
fn caches_go_when_long_unused_or_too_large_but_not_under_a_job() {
    for work_dir in ["", "work_dir: far"] {
        let fill =
            format!("head -c $(cat size) /dev/zero >$AUTOTESTER_CACHE/objects/blob; echo >>$SCENE/filled; {HOLD}");
        let scene = Scene::new(&format!("defaults: {{ cache: [objects], timeout: 100d }}\n{}", one_job(&fill)));
        let executors = format!("executors: {{ local: {{ {COUNTED}, {work_dir} }} }}");
        scene.configure(&format!("{executors}\nretention: {{ size: 2MiB, age: 3d }}"), "");
        let blobs = || files_named(&scene, "", "blob").len();
        scene.write("go", "");
        let pull = scene.repo.propose("maintainer", [("size", "1M")]);
        scene.settle();
        assert_eq!(blobs(), 1);
        pull.push([("size", "3M")]);
        scene.settle();
        assert_eq!(blobs(), 0);

        scene.remove("go");
        pull.push([("size", "1K")]);
        scene.poll();
        await_lines(&scene, "filled", 3);
        scene.hub.advance(4 * DAY);
        scene.poll();
        assert_eq!(blobs(), 1);
        scene.write("go", "");
        scene.settle();
        scene.hub.advance(4 * DAY);
        scene.kill_bot();
        scene.settle();
        assert_eq!(blobs(), 0);
    }
}

#[test]
#[ignore = "needs the privilege to mount, in a namespace of its own"]
fn a_disk_that_a_job_fills_clears_by_itself() {
    for hog in [
        "cat /dev/zero >big || { truncate -s -1M big; false; }",
        "cat /dev/zero >big",
        "cat /dev/zero >big 2>/dev/null || exit 9",
        "cat /dev/zero >$AUTOTESTER_CACHE/objects/big",
        "yes $(seq 500)",
        &format!("cat /dev/zero >big || :; {HOLD}"),
    ] {
        let script = format!("if test -e hog; then {hog}; fi");
        let scene =
            Scene::with_rules(&format!("defaults: {{ cache: [objects] }}\n{}", one_job(&script)), "controls: false");
        let hostile = scene.repo.propose("maintainer", [("hog", "")]);
        let _bot = Served::on_a_small_disk(&scene, "64m");
        eventually(&format!("`{hog}` has its verdict"), || ["failure", "error"].contains(&verdict(&hostile).as_str()));
        let innocent = scene.repo.propose("maintainer", [("kernel.c", "")]);
        eventually(&format!("a pull request passes after `{hog}`"), || verdict(&innocent) == "success");
    }
}

#[test]
#[ignore = "needs root and setpriv, to run the bot without root's way past a folder's mode"]
fn a_closed_folder_counts_towards_the_retention_size_of_an_ordinary_user() {
    let litter = "mkdir closed; head -c 3M /dev/zero >closed/core; chmod 0 closed; false";
    for (size, kept) in [("2MiB", 0), ("20MiB", 1)] {
        let scene = Scene::new(&one_job(litter));
        scene.configure(&format!("retention: {{ size: {size} }}"), "controls: false");
        scene.repo.propose("maintainer", [("a", "")]);
        let mut command = Command::new("setpriv");
        command.args(["--bounding-set=-dac_override,-dac_read_search", env!("CARGO_BIN_EXE_autotester")]);
        let output = command.args(["poll", "--wait"]).current_dir(scene.path("")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(files_named(&scene, "state", "core").len(), kept, "{size}");
    }
}
