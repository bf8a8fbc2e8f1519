//! Whose fault a failure is, by control runs with a real compiler and by history.

use autotester::demo::HubPull;

use crate::scene::*;

/// Compiles every C file, and goes on past errors.
const COMPILE: &str = "jobs: [{ name: build, steps: [{ name: compile, run: 'cc -fsyntax-only *.c' }] }]";
pub const SOUND: &str = "int sound;\n";

/// C that uses `name` without declaring it.
pub fn unsound(name: &str) -> String {
    format!("int use_{name}(void) {{ return {name}; }}\n")
}

/// A scene whose target compiles.
fn library(jobs: &str, rules: &str) -> Scene {
    let scene = Scene::with_rules(jobs, rules);
    scene.repo.commit("main", [("base.c", SOUND)]);
    scene
}

/// A job that runs `script`, with more `keys`.
fn job(keys: &str, script: &str) -> String {
    format!("jobs:\n  - name: build\n    {keys}\n    steps:\n      - name: work\n        run: |\n          {script}\n")
}

#[track_caller]
fn assert_blamed(pull: &HubPull, kinds: &[&str]) {
    let mut found = blames(pull);
    found.sort();
    assert_eq!(found, kinds, "in:\n{}", status_comment(pull));
    assert_eq!(states(pull)[1], "failure", "blame never turns red into green");
}

fn retest(scene: &Scene, pull: &HubPull) {
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
}

#[test]
fn one_control_blames_the_change_for_a_cause_that_many_jobs_share() {
    let jobs = job("matrix: { level: [O0, O1, O2], backend: [Serial, Pthread] }", "cc -D{{backend}} -{{level}} -c *.c");
    let scene = library(&jobs, "");
    let pull = scene.repo.propose("maintainer", [("new.c", format!("#ifdef Pthread\n{}#endif\n", unsound("lock")))]);
    scene.settle();
    assert_blamed(&pull, &["change"]);
    assert_has(&status_comment(&pull), "(only with `backend=Pthread`)");
    assert_has(&status_comment(&pull), &format!("passes on `main` at `{}`", &scene.repo.tip("main")[..7]));
    // The cell that fails first gets the control.
    let controls = Vec::from_iter(scene.runs().into_iter().filter(|run| run.starts_with("control")));
    assert!(matches!(&controls[..], [only] if only.ends_with("-Pthread")), "{controls:?}");
}

#[test]
fn pull_requests_on_a_broken_target_share_one_control_and_are_retested_when_it_is_mended() {
    let scene = library(COMPILE, "");
    scene.repo.commit("main", [("base.c", unsound("old"))]);
    let pulls = scene.repo.propose_many("maintainer", 3);
    scene.settle();
    pulls.iter().for_each(|pull| assert_blamed(pull, &["target"]));
    assert_eq!(scene.runs(), ["control build", "pull_request build", "pull_request build", "pull_request build"]);

    scene.repo.commit("main", [("README", "no help\n")]);
    scene.settle();
    assert_eq!(scene.runs(), ["control build"]);
    pulls.iter().for_each(|pull| assert_blamed(pull, &["target"]));

    scene.repo.commit("main", [("base.c", SOUND)]);
    scene.settle();
    assert_eq!(scene.runs(), ["control build", "pull_request build", "pull_request build", "pull_request build"]);
    assert!(pulls.iter().all(|pull| states(pull)[1] == "success"));
}

#[test]
fn a_later_process_sees_that_the_target_is_mended() {
    let wait = "until [ -e $SCENE/go ]; do sleep 0.05; done; cc -fsyntax-only *.c";
    let scene = library(&job("", wait), "");
    scene.repo.commit("main", [("base.c", unsound("old"))]);
    let pull = scene.repo.propose("maintainer", [("new.c", SOUND)]);
    scene.write("go", "");
    scene.settle();
    assert_blamed(&pull, &["target"]);
    scene.kill_bot();
    scene.runs();

    // One process starts the control, and the next hears how it ends.
    scene.remove("go");
    scene.repo.commit("main", [("base.c", SOUND)]);
    scene.poll();
    scene.kill_bot();
    scene.write("go", "");
    scene.settle();
    assert_eq!(scene.runs(), ["control build", "pull_request build"]);
    assert_eq!(states(&pull)[1], "success");
}

#[test]
fn an_error_of_its_own_on_a_broken_target_is_told_apart_and_earns_no_retest() {
    let scene = library(COMPILE, "");
    scene.repo.commit("main", [("base.c", unsound("old"))]);
    let pull = scene.repo.propose("maintainer", [("new.c", unsound("fresh"))]);
    scene.settle();
    assert_eq!(blames(&pull), ["target", "change"]);
    assert_eq!(scene.runs(), ["control build", "pull_request build"]);
    scene.repo.commit("main", [("base.c", SOUND)]);
    scene.settle();
    assert_eq!(scene.runs(), [""; 0]);
}

#[test]
fn a_control_that_stops_too_early_settles_nothing() {
    let scene = library("jobs: [{ name: build, steps: ['cc -c base.c', 'cc -c *.c'] }]", "");
    scene.repo.commit("main", [("base.c", unsound("old")), ("later.c", unsound("hidden"))]);
    let pull = scene.repo.propose("maintainer", [("base.c", SOUND)]);
    scene.settle();
    assert_blamed(&pull, &["unknown"]);
    assert_has(&status_comment(&pull), "stops before it could show this");
}

#[test]
fn a_moved_dependency_is_blamed_with_its_range() {
    let scene = library(&job("", r#"cc *.c "$MATH_PATH/math.c""#), "");
    let math = scene.hub.create_repo("example/math", [("math.c", "int root(void) { return 0; }\n")]);
    scene.configure("", &format!("dependencies: [{{ alias: MATH, url: '{}', ref: main }}]", math.clone_url()));
    scene.repo.commit("main", [("main.c", "int root(void);\nint main(void) { return root(); }\n")]);
    let pull = scene.repo.propose("maintainer", [("new.c", "int fresh;\n")]);
    scene.settle();
    assert_eq!((states(&pull)[1].as_str(), scene.runs().len()), ("success", 1));

    let good = math.tip("main");
    math.commit("main", [("README", "math\n")]);
    let bad = math.commit("main", [("math.c", "int square_root(void) { return 0; }\n")]);
    retest(&scene, &pull);
    assert_blamed(&pull, &["dependency"]);
    assert_has(&status_comment(&pull), &format!("{}..{}", &good[..7], &bad[..7]));
    // The third control is the search's, on the commit in between.
    assert_eq!(scene.runs(), ["control build", "control build", "control build", "pull_request build"]);
}

#[test]
fn a_job_that_passed_with_the_same_inputs_is_flaky_and_needs_no_control() {
    let scene = Scene::new(&job("", "test ! -e $SCENE/unlucky"));
    let pull = scene.repo.propose("maintainer", [("new.c", SOUND)]);
    scene.settle();
    scene.write("unlucky", "");
    retest(&scene, &pull);
    assert_blamed(&pull, &["flaky"]);
    assert_eq!(scene.runs(), ["pull_request build"; 2]);
}

#[test]
fn a_failure_after_the_tools_changed_is_not_flaky_and_shows_the_drift() {
    let scene = library(&job("fingerprint: [cat $SCENE/version]", "cc -std=$(cat $SCENE/version) -c *.c"), "");
    scene.repo.commit("main", [("base.c", "void f(int *restrict p);\n")]);
    scene.write("version", "c99");
    // Its control passes with the old tools, and must not speak for the new ones.
    let other = scene.repo.propose("maintainer", [("new.c", unsound("fresh"))]);
    let pull = scene.repo.propose("maintainer", [("new.c", SOUND)]);
    scene.settle();
    assert_blamed(&other, &["change"]);

    scene.write("version", "c89");
    retest(&scene, &pull);
    assert!(blames(&pull).iter().all(|kind| kind == "target"), "{}", status_comment(&pull));
    assert_has(&status_comment(&pull), "went from `c99` to `c89`");
}

#[test]
fn a_known_flaky_test_is_named_with_its_rate_unless_it_breaks_in_a_new_way() {
    let keys = "on: [pull_request, schedule]\n    schedule: 0 * * * *\n    results: [{ format: junit, path: out.xml }]";
    let scene = Scene::new(&job(keys, "cp result.xml out.xml || cp $SCENE/result.xml out.xml"));
    let result = |inside: &str| format!(r#"<testsuite><testcase name="race">{inside}</testcase></testsuite>"#);
    let [passed, failed] = ["", "<failure>expected 4, got 3</failure>"].map(result);
    scene.settle();
    for outcome in [&passed, &passed, &failed] {
        scene.write("result.xml", outcome);
        scene.hub.advance(HOUR);
        scene.settle();
    }
    // Its label gives it inputs that the target never ran with, so only the test's own history speaks.
    let pull = scene.repo.propose("maintainer", [("new.c", SOUND)]);
    pull.label("maintainer", "feature");
    scene.settle();
    assert_blamed(&pull, &["flaky"]);
    assert_has(&status_comment(&pull), "`race` is known to be flaky: it failed 1 of 3 runs");

    scene.write("result.xml", &passed);
    let crash = result("<failure>race: new.c:3: main: Assertion `size > 0' failed.</failure>");
    pull.push([("result.xml", crash)]);
    scene.settle();
    assert_blamed(&pull, &["change"]);
}

#[test]
fn another_pull_requests_failures_make_nothing_flaky() {
    let scene = Scene::new(&job("results: tap", "echo 1..1; cat result || cat $SCENE/result"));
    let first = scene.repo.propose("maintainer", [("new.c", SOUND)]);
    scene.write("result", "not ok 1 - race\n");
    scene.settle();
    scene.write("result", "ok 1 - race\n");
    retest(&scene, &first);
    scene.repo.commit("main", [("README", "moved\n")]);
    let second = scene.repo.propose("maintainer", [("result", "not ok 1 - race\n")]);
    scene.settle();
    assert_blamed(&second, &["change"]);
}

#[test]
fn a_lost_job_is_tried_twice_and_not_charged_to_the_author() {
    let scene = Scene::new(&job("", "true"));
    scene.write("blocked", "");
    scene.configure("executors: { local: { kind: local, sandbox: none, work_dir: $SCENE/blocked/work } }", "");
    let pull = scene.repo.propose("maintainer", [("new.c", SOUND)]);
    scene.settle();
    assert_eq!(blames(&pull), ["infrastructure"], "{}", status_comment(&pull));
    assert_eq!(states(&pull)[1], "error");
}

const FETCH: &str = r#"if [ -e $SCENE/down ]; then rm -f $SCENE/down; cp $SCENE/lasts $SCENE/down 2>&- || :; echo "curl: (6) Could not resolve host: mirror.invalid"; exit 6; fi; cc -c *.c"#;

#[test]
fn a_network_error_is_rerun_before_anyone_is_blamed() {
    let scene = library(&job("", FETCH), "");
    scene.write("down", "");
    let pull = scene.repo.propose("maintainer", [("new.c", SOUND)]);
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request build"; 2]);
    assert_eq!(states(&pull)[1], "success");
    assert_has(&status_comment(&pull), "passed at a second attempt");
}

#[test]
fn a_control_from_before_an_outage_does_not_blame_the_change_for_it() {
    let scene = library(&job("", FETCH), "");
    let other = scene.repo.propose("maintainer", [("new.c", unsound("fresh"))]);
    scene.settle();
    scene.runs();
    scene.write("down", "");
    scene.write("lasts", "");
    let pull = scene.repo.propose("maintainer", [("new.c", SOUND)]);
    scene.settle();
    assert_eq!(scene.runs(), ["control build", "control build", "pull_request build", "pull_request build"]);
    assert_blamed(&pull, &["flaky"]);
    assert_blamed(&other, &["change"]);
}

#[test]
fn with_controls_off_none_runs_and_the_fault_is_unknown() {
    let scene = library(COMPILE, "controls: false");
    let pull = scene.repo.propose("maintainer", [("new.c", unsound("fresh"))]);
    scene.settle();
    assert_blamed(&pull, &["unknown"]);
    assert_has(&status_comment(&pull), "Control runs are off");
    assert_eq!(scene.runs(), ["pull_request build"]);
}

#[test]
fn only_the_pull_requests_own_lines_are_annotated_and_only_once() {
    let scene = library(COMPILE, "");
    let middle = "\n\n\n\nint a;\n\n\n\n";
    scene.repo.commit("main", [("base.c", format!("{}{middle}", unsound("old")))]);
    let pull =
        scene.repo.propose("maintainer", [("base.c", format!("{}{middle}{}", unsound("old"), unsound("fresh")))]);
    // This shifts the line in the merge, but not in the head.
    scene.repo.commit("main", [("base.c", format!("int b;\nint c;\n{}{middle}", unsound("old")))]);
    scene.settle();
    pull.approve("reviewer");
    scene.kill_bot();
    scene.settle();
    let annotations = Vec::from_iter(pull.checks().into_iter().flat_map(|check| check.annotations));
    let [only] = &annotations[..] else { panic!("{annotations:#?}") };
    assert_eq!((only["path"].as_str(), only["start_line"].as_u64()), (Some("base.c"), Some(10)));
    assert_has(only["message"].as_str().unwrap(), "fresh");
}

/// A job whose one test fails where the tree has a file of the job's name, or the scene has one for its purpose and name.
const RACE: &str = r#"
jobs:
  - name: "{{cc}}"
    matrix: { cc: [gcc, clang] }
    results: [{ format: tap, path: out.tap }]
    retry: { times: 0 }
    steps: 'echo 1..1 >out.tap; if [ -e {{cc}} -o -e $SCENE/$AUTOTESTER_PURPOSE-{{cc}} ]; then printf "not "; fi >>out.tap; echo ok 1 pool >>out.tap'
"#;

#[test]
fn another_jobs_run_on_the_same_tip_refutes_one_sample() {
    let scene = Scene::new(RACE);
    scene.write("control-clang", "");
    let first = scene.repo.propose("maintainer", [("clang", "")]);
    scene.settle();
    assert_blamed(&first, &["target"]);
    assert_has(&status_comment(&first), "likely");

    let second = scene.repo.propose("maintainer", [("gcc", "")]);
    scene.settle();
    assert_blamed(&second, &["unknown"]);
    assert!(!status_comment(&second).contains("only with"));
}

#[test]
fn earlier_heads_are_no_evidence_that_the_present_one_is_flaky() {
    let scene = Scene::new(RACE);
    let pull = scene.repo.propose("maintainer", [("pool.c", SOUND)]);
    scene.write("pull_request-gcc", "");
    scene.settle();
    scene.remove("pull_request-gcc");
    retest(&scene, &pull);
    assert_eq!(states(&pull)[1], "success");

    scene.write("pull_request-gcc", "");
    pull.push([("pool.c", "int other;\n")]);
    scene.settle();
    assert_blamed(&pull, &["change"]);
}

#[test]
fn only_with_needs_a_cell_that_passed() {
    let scene = library(&job("matrix: { part: [one, two] }", "cc -c {{part}}.c"), "");
    scene.repo.commit("main", [("one.c", SOUND), ("two.c", SOUND)]);
    let pull = scene.repo.propose("maintainer", [("one.c", unsound("first")), ("two.c", unsound("second"))]);
    scene.settle();
    assert_blamed(&pull, &["change", "change"]);
    assert!(!status_comment(&pull).contains("only with"));
}

#[test]
fn the_notice_and_the_timed_retry_wait_for_the_blame_and_a_proven_fault_gets_no_retry() {
    let script = "[ $AUTOTESTER_PURPOSE != control ] || until [ -e $SCENE/go ]; do sleep 0.05; done; cc -c *.c";
    let scene = library(&job("retry: { after: 1s }", script), "");
    let pull = scene.repo.propose("maintainer", [("new.c", unsound("fresh"))]);
    eventually("the control runs", || {
        scene.poll();
        scene.read("runs").contains("control")
    });
    scene.poll();
    assert_eq!((&*states(&pull)[1], posts(&pull).len()), ("failure", 0));

    scene.write("go", "");
    scene.settle();
    assert_has(&posts(&pull)[0], "this pull request");
    scene.hub.advance(DAY);
    scene.settle();
    assert_eq!(scene.runs(), ["control build", "pull_request build"]);
}

#[test]
fn the_notice_waits_ten_minutes_at_most() {
    let script = "[ $AUTOTESTER_PURPOSE != control ] || until [ -e $SCENE/go ]; do sleep 0.05; done; cc -c *.c";
    let scene = library(&job("", script), "");
    let pull = scene.repo.propose("maintainer", [("new.c", unsound("fresh"))]);
    eventually("the control runs", || {
        scene.poll();
        scene.read("runs").contains("control")
    });
    scene.hub.advance(10 * MINUTE);
    scene.poll();
    assert_eq!(posts(&pull).len(), 1);
    scene.write("go", "");
    scene.settle();
    assert_eq!(posts(&pull).len(), 1);
}
