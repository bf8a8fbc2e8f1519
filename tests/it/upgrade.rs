//! A state folder that the released binary left in the middle of its work goes on under today's code.
//!
//! The test tells the same story to the stand-in as when the sample was made, with the old bot's part played back from
//! `tests/it/fixtures/upgrade`. A change to the story, or to the ids that the stand-in gives out, needs a new sample:
//!
//! ```sh
//! git worktree add ../released 24283ae && (cd ../released && cargo build)
//! AUTOTESTER_RELEASED=$PWD/../released/target/debug/autotester cargo test --test it upgrade
//! ```
//!
//! That also runs the test on the very folder that the old binary left, with its mirrors and its running job.

use std::process::Command;

use autotester::demo::{Access, Commit, HubPull};

use crate::automerge::AUTOMERGE;
use crate::crash_rig::{amend_settings, assert_passed, greens, verdict};
use crate::scene::{Scene, assert_has, blames, eventually, posts, status_comment};
use crate::upgrade_sample::Sample;

/// The file `deed` of each head says what its test does.
const JOBS: &str = r#"
jobs:
  - { name: build, steps: "echo built > built", artifacts: [built] }
  - { name: test, needs: build, steps: "test -e built; . ./deed" }
"#;

/// It has one slot. Commits must be the same in every scene, so they learn the scene's folder from a variable.
const EXECUTORS: &str = r#"executors:
  local:
    slots: 1
    sandbox: none
    setup: 'export FOLDER=$SCENE; echo "$PULLREQUESTNUM $AUTOTESTER_PURPOSE $AUTOTESTER_JOB" >> $FOLDER/runs'
"#;

const HOLDS: &str =
    "touch $FOLDER/holding; until test -e $FOLDER/go || test ! -e $FOLDER/jobs.yaml; do sleep 0.05; done";
const BREAKS: &str = "echo 'gemm.c:3:1: error: expected a type'; false";
const FORBIDS_OLD_API: &str = "if test -e old_api.c; then echo 'old_api.c:1:1: error: it was removed'; exit 1; fi";

/// How far the old bot goes before people act again.
#[derive(Clone, Copy)]
enum Turn {
    UntilIdle,
    UntilAJobHolds,
    OneSweep,
}

/// The pull requests, by how the old bot left them.
struct Pulls {
    /// Its control has passed, and it has been blamed.
    red: HubPull,
    green: HubPull,
    /// Its job holds the only slot.
    running: HubPull,
    /// Its first job waits for the slot.
    waiting: HubPull,
    /// It is first in the merge queue. Its retest waits for the slot, and will fail on the target's present tip.
    first_to_merge: HubPull,
    /// It has passed on the present tip, and is second in the merge queue.
    second_to_merge: HubPull,
}

impl Pulls {
    fn all(&self) -> [&HubPull; 6] {
        [&self.red, &self.green, &self.running, &self.waiting, &self.first_to_merge, &self.second_to_merge]
    }
}

/// Its SHA is the same whenever it is made.
fn commit(path: &str, content: &str) -> Commit {
    Commit::default()
        .file(path, content)
        .message(&format!("Change {path}"))
        .dated("2026-01-01T00:00:00Z".parse().unwrap())
}

fn scene() -> Scene {
    let mut scene = Scene::new(JOBS);
    scene.repo = scene.hub.create_repo("example/solvers", commit("deed", "true"));
    scene.repo.grant("maintainer", Access::Write);
    scene.repo.grant("reviewer", Access::Write);
    scene.configure(EXECUTORS, "automerge: true\nretry: { times: 0 }");
    amend_settings(&scene, "example/kernels", "example/solvers");
    scene
}

fn tell_story(scene: &Scene, mut old_bot: impl FnMut(Turn)) -> Pulls {
    let propose = |path, content| scene.repo.propose("maintainer", commit(path, content));
    old_bot(Turn::UntilIdle);
    let first_to_merge = propose("old_api.c", "");
    old_bot(Turn::UntilIdle);

    scene.repo.commit("main", commit("deed", FORBIDS_OLD_API));
    let red = propose("deed", BREAKS);
    let green = propose("green.c", "");
    let second_to_merge = propose("second.c", "");
    old_bot(Turn::UntilIdle);

    let running = propose("deed", HOLDS);
    old_bot(Turn::UntilAJobHolds);
    let waiting = propose("waiting.c", "");
    for pull in [&first_to_merge, &second_to_merge] {
        pull.approve("reviewer");
        pull.label("maintainer", AUTOMERGE);
        old_bot(Turn::OneSweep);
    }
    Pulls { red, green, running, waiting, first_to_merge, second_to_merge }
}

#[test]
fn the_state_folder_of_the_released_binary_goes_on() {
    if let Some(released) = std::env::var_os("AUTOTESTER_RELEASED") {
        record_sample(&released);
    }
    let scene = scene();
    let sample = Sample::load();
    let mut turns = 0..;
    let pulls = tell_story(&scene, |_| sample.play_back(&scene, turns.next().unwrap()));
    let mut supervisor = sample.restore(&scene, &pulls.all());
    eventually("the old job runs", || scene.path("holding").exists());
    goes_on(&scene, &pulls);
    supervisor.wait().unwrap();
}

fn record_sample(released: &std::ffi::OsStr) {
    let scene = scene();
    let run = |args: &[&str]| {
        let output = Command::new(released).args(args).current_dir(scene.path("")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    let mut sample = Sample::default();
    let pulls = tell_story(&scene, |turn| {
        match turn {
            Turn::UntilIdle => run(&["poll", "--wait"]),
            Turn::OneSweep => run(&["poll"]),
            Turn::UntilAJobHolds => eventually("a job holds", || {
                let holds = scene.path("holding").exists();
                run(&["poll"]);
                holds
            }),
        }
        sample.note_turn(&scene);
    });
    sample.save(&scene, &pulls.all());
    goes_on(&scene, &pulls);
}

fn goes_on(scene: &Scene, pulls: &Pulls) {
    let Pulls { red, green, running, waiting, first_to_merge, second_to_merge } = pulls;
    let as_left = ["failure", "success", "pending", "pending", "pending", "success"];
    assert_eq!(pulls.all().map(verdict), as_left);
    assert_eq!(blames(red), ["change"]);
    assert_eq!(posts(red).len(), 1);
    scene.runs();

    takes_over_quietly(scene, pulls);
    assert_eq!(pulls.all().map(verdict), as_left);
    assert_eq!(blames(red), ["change"]);
    assert_has(&status_comment(red), "expected a type");
    assert!(second_to_merge.is_open(), "it has lost its place behind the first");
    assert_eq!(scene.runs(), [""; 0]);

    red.comment("maintainer", "/autotest retest");
    let new_failure = scene.repo.propose("maintainer", commit("deed", "echo 'scan.c:9:2: error: no such name'; false"));
    scene.poll();
    scene.write("go", "");
    scene.settle();

    // Nothing else runs: not the adopted job, no control, not the red one's build, and nothing for the merge.
    let mut expected = vec![format!("{} pull_request test", red.number())];
    for pull in [waiting, first_to_merge, &new_failure] {
        expected.extend(["build", "test"].map(|job| format!("{} pull_request {job}", pull.number())));
    }
    expected.sort();
    assert_eq!(scene.runs(), expected);
    for pull in [green, running, waiting] {
        assert_passed(pull);
    }
    for pull in [red, first_to_merge, &new_failure] {
        assert_eq!(verdict(pull), "failure", "{}", status_comment(pull));
        assert_eq!(blames(pull), ["change"], "{}", status_comment(pull));
    }
    assert_eq!(second_to_merge.merge_commit(), Some(scene.repo.tip("main")), "{}", status_comment(second_to_merge));
    assert_eq!(greens(scene, &running.head()), 1);
    assert_eq!(posts(green), [""; 0]);
}

/// The first sweep creates nothing on GitHub. It may edit what is there, where today's wording differs.
fn takes_over_quietly(scene: &Scene, pulls: &Pulls) {
    let shown = Vec::from_iter(pulls.all().into_iter().flat_map(|pull| pull.statuses().into_values()));
    scene.hub.clear_log();
    scene.poll();
    for write in scene.hub.writes() {
        let request = &write.request;
        let body = request.json();
        let rewords_a_status = shown.iter().any(|status| {
            request.path.ends_with(&format!("/statuses/{}", status.commit))
                && body["context"] == status.context
                && body["state"] == status.state
                && body["description"] != status.description
        });
        assert!(request.method == "PATCH" || rewords_a_status, "{} {} {body}", request.method, request.path);
    }
}
