//! The comment, the dashboard, the API and `status` tell one story.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::process::Command;

use serde_json::{Value, json};

use crate::scene::{Scene, assert_has, eventually, status_comment};
use crate::web::{MATRIX, get};

const DASHBOARD: &str = "dashboard: { listen: '127.0.0.1:0' }";

/// A step that runs until the scene has the file `go`.
const HOLD: &str = "until [ -e $SCENE/go ] || [ ! -d $SCENE ]; do sleep 0.05; done";

fn scene(jobs: &str, rules: &str) -> Scene {
    let scene = Scene::new(&jobs.replace("HOLD", HOLD));
    scene.configure(DASHBOARD, rules);
    scene
}

fn api(at: SocketAddr, path: &str) -> Value {
    serde_json::from_str(&get(at, &format!("/api/{path}")).body).unwrap()
}

/// The state in the heading of a round's page.
fn heading(at: SocketAddr, round: u64) -> String {
    let page = get(at, &format!("/rounds/{round}")).body;
    regex::Regex::new(r"<h1>.*?</svg>([^<]*)</span>").unwrap().captures(&page).expect(&page)[1].into()
}

#[track_caller]
fn assert_round_is(at: SocketAddr, round: u64, state: &str) {
    assert_eq!(heading(at, round), state);
    assert_eq!(api(at, &format!("rounds/{round}"))["state"], state);
}

fn latest_round(at: SocketAddr, purpose: &str) -> u64 {
    let overview = api(at, "overview");
    let round = overview["rounds"].as_array().unwrap().iter().find(|round| round["purpose"] == purpose);
    round.expect(purpose)["id"].as_u64().unwrap()
}

#[test]
fn a_round_counts_a_later_run_of_its_job_and_a_command_keeps_its_own_result() {
    let scene = scene("jobs: [{ name: build, steps: ['test -e $SCENE/mended'] }]", "controls: false");
    let pull = scene.repo.propose("maintainer", [("a", "a")]);
    scene.settle();
    pull.comment("maintainer", "/autotest run build");
    scene.settle();
    scene.write("mended", "");
    pull.comment("maintainer", "/autotest run build");
    scene.settle();

    let at = scene.dashboard();
    assert_has(&status_comment(&pull), "### ✅ The required job passed");
    assert_round_is(at, 1, "passed");
    let job = &api(at, "rounds/1")["jobs"][0];
    let attempts = job["attempts"].as_array().unwrap();
    assert_eq!(Vec::from_iter(attempts.iter().map(|attempt| &attempt["state"])), ["failed", "passed"]);
    assert_eq!(job["kept"], false);
    assert_has(&get(at, "/rounds/1").body, "run again by command");
    assert_round_is(at, 2, "failed");
    assert_round_is(at, 3, "passed");
}

#[test]
fn a_failed_optional_need_fails_the_round_and_so_does_its_control() {
    let scene = scene(
        "jobs: [{ name: build, required: false, steps: ['false'] }, { name: test, needs: [build], steps: ['true'] }]",
        "",
    );
    let pull = scene.repo.propose("maintainer", [("a", "a")]);
    scene.settle();

    let at = scene.dashboard();
    let comment = status_comment(&pull);
    assert_has(&comment, "### ❌ A job that required jobs need has failed");
    assert_round_is(at, 1, "failed");
    assert_round_is(at, latest_round(at, "control"), "failed");
    let cause = &api(at, "rounds/1")["causes"][0];
    let blame = format!("Fault: {}. {}", cause["fault"].as_str().unwrap(), cause["evidence"].as_str().unwrap());
    assert_has(&comment.replace(['*', '`'], ""), &blame);
}

#[test]
fn a_round_has_failed_while_only_an_optional_job_runs_on() {
    let scene = scene(
        "jobs: [{ name: build, steps: ['false'] }, { name: soak, required: false, steps: ['HOLD'] }]",
        "controls: false",
    );
    let pull = scene.repo.propose("maintainer", [("a", "a")]);
    eventually("the comment is red", || {
        scene.poll();
        status_comment(&pull).contains("### ❌")
    });

    let at = scene.dashboard();
    assert_eq!(api(at, "rounds/1")["ended_at"], Value::Null);
    assert_round_is(at, 1, "failed");
    let status: Value = serde_json::from_slice(&scene.command(&["status", "--json"]).output().unwrap().stdout).unwrap();
    let listed = &api(at, "overview")["pulls"][0];
    for key in ["waits_for", "verdict"] {
        assert_eq!(status["pulls"][0][key], listed[key]);
    }
    scene.write("go", "");
    scene.settle();
}

#[test]
fn a_round_with_nothing_to_test_says_so_and_keeps_its_state_for_programs() {
    let scene = scene("jobs: [{ name: build, paths: ['src/**'], steps: ['true'] }]", "");
    let pull = scene.repo.propose("maintainer", [("notes", "a")]);
    scene.settle();

    let at = scene.dashboard();
    assert_has(&status_comment(&pull), "### ✅ Nothing to test");
    assert_eq!(heading(at, 1), "nothing to test");
    let round = api(at, "rounds/1");
    assert_eq!([&round["verdict"], &round["state"]], ["nothing_to_test", "passed"]);
}

#[test]
fn an_optional_job_does_not_fail_the_round_after_a_merge() {
    let scene = scene(
        "jobs: [{ name: build, on: [pull_request, merged], steps: ['true'] },
                { name: docs, on: [merged], required: false, steps: ['false'] }]",
        "controls: false",
    );
    let pull = scene.repo.propose("maintainer", [("a", "a")]);
    scene.settle();
    pull.merge("maintainer");
    scene.settle();

    let at = scene.dashboard();
    assert_has(&status_comment(&pull), "#### ✅ After the merge");
    assert_round_is(at, latest_round(at, "merged"), "passed");
}

#[test]
fn a_round_that_the_label_cancelled_does_not_speak_of_a_draft() {
    let scene = scene("jobs: [{ name: build, steps: ['HOLD'] }]", "");
    let pull = scene.repo.propose("maintainer", [("a", "a")]);
    scene.poll();
    pull.label("maintainer", "AT: WIP");
    scene.settle();

    let at = scene.dashboard();
    assert_round_is(at, 1, "cancelled");
    assert_eq!(api(at, "rounds/1")["note"], "Cancelled when the pull request was labelled as work in progress.");
}

#[test]
fn another_branch_is_advised_where_a_need_is_denied_its_secrets() {
    let scene = Scene::on_the_web(
        "jobs: [{ name: fetch, required: false, secrets: [KEY], steps: ['true'] },
                { name: build, needs: [fetch], steps: ['true'] }]",
        "",
    );
    let comment = status_comment(&scene.hostile_pull());
    assert_has(&comment, "### ⛔ Some required jobs may not run on this head");
    assert_has(&comment, "**Next:** a maintainer pushes these commits to a branch of this repository");
    assert_round_is(scene.dashboard(), 1, "blocked");
}

#[test]
fn copies_of_the_released_pages_still_render() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/templates-0.1.0");
    let scene = Scene::on_the_web(MATRIX, &format!("templates_dir: '{folder}'"));
    scene.hostile_pull();
    let at = scene.dashboard();
    for path in ["/", "/rounds/1", "/rounds/2", "/attempts/2", "/health"] {
        assert_eq!(get(at, path).status, 200, "{path}");
    }
    assert_has(&get(at, "/rounds/1").body, "Fault: this change");
    assert_round_is(at, 1, "failed");
}

/// Its one case fails the first time in each workspace. A rerun waits for the scene's file `go`.
const FLAKY: &str = "jobs:
  - name: unit
    results: tap
    steps:
      - { name: test, run: 'echo 1..2; mkdir has-run && printf \"not \"; echo ok 1 - racy; echo ok 2 - sound' }
      - { name: pack, run: 'echo packed' }
    rerun: { run: 'HOLD; echo 1..1; echo ok 1 - racy' }";

#[test]
fn a_job_runs_while_its_cases_run_again_and_then_tells_of_its_excuse() {
    let scene = scene(FLAKY, "");
    let pull = scene.repo.propose("maintainer", [("a", "a")]);
    let at = scene.dashboard();
    eventually("the comment tells of the rerun", || {
        scene.poll();
        status_comment(&pull).contains("running its failed cases again")
    });
    assert!(!status_comment(&pull).contains('❌'));
    assert_round_is(at, 1, "running");
    eventually("the sample has a slot", || api(at, "overview")["executors"][0]["active"][0]["job"] == "unit");

    scene.write("go", "");
    scene.settle();
    let comment = status_comment(&pull);
    assert_has(&comment, "### ✅ The required job passed");
    assert_has(&comment, "<!-- autotester:blame flaky -->");
    assert!(!comment.contains("second attempt"), "{comment}");
    let round = api(at, "rounds/1");
    assert_has(&comment.replace('`', ""), round["excused"][0]["evidence"].as_str().unwrap());
    assert_eq!(round["excused"][0]["reruns"]["cases"][0]["own"], json!({ "failures": 1, "runs": 2 }));

    let page = get(at, "/rounds/1").body;
    assert_has(&page, "Excused flakes");
    assert_has(&page, r#"<a href="../attempts/1">unit</a>"#);
    assert!(!page.contains("2 attempts"), "{page}");
    assert_has(&get(at, "/attempts/1").body, "This failure was excused");
}

#[test]
fn the_samples_of_both_sides_are_listed_with_their_logs() {
    let scene = scene("jobs: [{ name: unit, results: tap, steps: ['cat out.tap'], rerun: 'cat out.tap' }]", "");
    scene.repo.commit("main", [("out.tap", "1..1\nok 1 - gemm\n")]);
    scene.repo.propose("maintainer", [("out.tap", "1..1\nnot ok 1 - gemm\n")]);
    scene.settle();

    let at = scene.dashboard();
    let round = api(at, "rounds/1");
    assert_eq!(round["causes"][0]["certainty"], "shown");
    let samples = round["jobs"][0]["samples"].as_array().unwrap();
    let results =
        samples.iter().map(|sample| [&sample["rerun"]["side"], &sample["state"]].map(|word| word.as_str().unwrap()));
    assert_eq!(BTreeSet::from_iter(results), BTreeSet::from([["own", "failed"], ["target", "passed"]]));
    assert_eq!(api(at, "attempts/1")["attempts"].as_array().unwrap().len(), 1);
    for sample in samples {
        let path = format!("/attempts/{}", sample["id"]);
        assert_has(&get(at, "/rounds/1").body, &format!("..{path}\""));
        assert_has(&get(at, &path).body, "ok 1 - gemm");
    }
}

#[test]
fn a_local_run_counts_its_one_side() {
    let scene = scene(FLAKY, "");
    scene.write("go", "");
    let run = |flags: &[&str]| {
        let output = scene.command(&["run", "--jobs", "jobs.yaml", "tree"]).args(flags).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let init = Command::new("git").args(["init", "-q"]).arg(scene.path("tree")).status().unwrap();
    assert!(init.success());
    scene.write("tree/a", "a");

    let [summary, progress] = run(&[]);
    assert_has(&progress, "passed    unit (sample 1, a rerun of the cases)");
    assert_has(&summary, "racy failed 1 of 2 runs.\n");
    let summary: Value = serde_json::from_str(&run(&["--json"])[0]).unwrap();
    assert_eq!(summary["jobs"][0]["reruns"], json!([{ "name": "racy", "within": null, "failures": 1, "runs": 2 }]));
}
