//! A round that is red before its end, `fail_fast`, and the order in which jobs start.

use autotester::demo::HubPull;

use crate::scene::*;

/// `quick` fails where the tree has a file `bad`. A job waits for as long as the scene has `hold-PURPOSE-JOB`.
const JOBS: &str = "
defaults:
  retry: { after: 1m }
  steps:
    - run: |
        while [ -e $SCENE/hold-$AUTOTESTER_PURPOSE-$AUTOTESTER_JOB ]; do sleep 0.05; done
        if [ $AUTOTESTER_JOB = quick ] && [ -e bad ] && [ ! -e $SCENE/mended ]; then exit 3; fi
jobs: [{ name: quick }, { name: slow }, { name: third }]";

fn scene_with(jobs: &str, slots: usize, rules: &str) -> Scene {
    let scene = Scene::new(jobs);
    let setup = r#"echo "$AUTOTESTER_PURPOSE $AUTOTESTER_JOB" >> $SCENE/runs"#;
    let local = format!("{{ kind: local, slots: {slots}, sandbox: none, setup: '{setup}' }}");
    scene.configure(&format!("executors:\n  local: {local}"), rules);
    scene
}

fn propose_bad(scene: &Scene) -> HubPull {
    scene.repo.propose("maintainer", [("bad", "")])
}

/// Each sweep is another process's, as with `poll` from cron.
#[track_caller]
fn poll_until(scene: &Scene, what: &str, is_so: impl Fn() -> bool) {
    eventually(what, || {
        scene.poll();
        scene.kill_bot();
        is_so()
    });
}

/// The attempts since the last call, in the order in which they started.
fn starts(scene: &Scene) -> Vec<String> {
    let starts = scene.read("runs").lines().map(String::from).collect();
    scene.write("runs", "");
    starts
}

#[test]
fn the_first_failure_is_red_and_blamed_while_the_rest_runs_on() {
    let scene = scene_with(JOBS, 3, "");
    scene.write("hold-pull_request-slow", "");
    let pull = propose_bad(&scene);
    poll_until(&scene, "it is blamed", || blames(&pull) == ["change"]);
    assert_eq!(states(&pull)[1], "failure");
    assert_has(&status_comment(&pull), "still running");
    assert_has(&posts(&pull)[0], "Fault: ");
    assert_has(&posts(&pull)[0], "still running");

    // Neither a retest nor the timed retry throws away the job that still runs.
    pull.label("maintainer", "AT: RETEST");
    scene.hub.advance(5 * MINUTE);
    scene.poll();
    assert_has(&status_comment(&pull), "The retest that was asked for follows this round.");
    assert_eq!(pull.labels(), ["AT: RETEST"]);

    scene.write("mended", "");
    scene.remove("hold-pull_request-slow");
    scene.settle();
    assert_eq!(states(&pull)[1], "success");
    let runs = ["control quick", "pull_request quick", "pull_request quick", "pull_request slow", "pull_request third"];
    assert_eq!(scene.runs(), runs);
}

#[test]
fn the_notice_waits_ten_minutes_from_the_first_red() {
    let scene = scene_with(JOBS, 3, "");
    scene.write("hold-pull_request-slow", "");
    scene.write("hold-control-quick", "");
    let pull = propose_bad(&scene);
    poll_until(&scene, "it is red", || states(&pull)[1] == "failure");
    assert_eq!(posts(&pull), [""; 0]);
    scene.hub.advance(10 * MINUTE);
    scene.poll();
    assert_has(&posts(&pull)[0], "1 of 3 jobs failed");
    scene.remove("hold-pull_request-slow");
    scene.remove("hold-control-quick");
    scene.settle();
    assert_eq!(posts(&pull).len(), 1);
}

#[test]
fn pull_requests_share_a_control_whichever_cell_fails_first() {
    let jobs = "
jobs:
  - name: '{{cell}}'
    matrix: { cell: [a, b] }
    steps:
      - run: |
          while [ -e $SCENE/hold-$PULLREQUESTNUM-{{cell}} ]; do sleep 0.05; done
          echo 'gemm.c:7:3: error: no member named lanes'; exit 1";
    let scene = scene_with(jobs, 6, "bisect: false");
    let holds = ["hold-1-b", "hold-2-a", "hold--a", "hold--b"];
    holds.iter().for_each(|hold| scene.write(hold, ""));
    let pulls = scene.repo.propose_many("maintainer", 2);
    poll_until(&scene, "both are red", || pulls.iter().all(|pull| states(pull)[1] == "failure"));
    holds[..2].iter().for_each(|hold| scene.remove(hold));
    poll_until(&scene, "both have ended", || pulls.iter().all(|pull| status_comment(pull).contains("2 of 2 required")));
    holds[2..].iter().for_each(|hold| scene.remove(hold));
    scene.settle();
    assert_eq!([blames(&pulls[0]), blames(&pulls[1])], [["target"], ["target"]]);
    assert_eq!(scene.runs().iter().filter(|run| run.starts_with("control")).count(), 1);
}

#[test]
fn fail_fast_spares_what_has_not_started_and_a_retest_runs_it() {
    let scene = scene_with(JOBS, 1, "fail_fast: true");
    scene.write("hold-control-quick", "");
    let pull = propose_bad(&scene);
    poll_until(&scene, "it is red", || states(&pull)[1] == "failure");
    assert_has(&status_comment(&pull), "`slow`, `third` (waiting): held by");

    scene.remove("hold-control-quick");
    poll_until(&scene, "it is blamed", || blames(&pull) == ["change"]);
    scene.settle();
    assert_eq!(starts(&scene), ["pull_request quick", "control quick"]);
    assert_eq!(states(&pull)[1], "failure");
    assert_has(&status_comment(&pull), "`slow`, `third` (cancelled): spared by");

    scene.write("mended", "");
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    assert_eq!(starts(&scene), ["pull_request quick", "pull_request slow", "pull_request third"]);
    assert_eq!(states(&pull)[1], "success");
}

#[test]
fn held_jobs_start_on_another_blame_and_where_no_control_runs() {
    let scene = scene_with(JOBS, 1, "fail_fast: true");
    scene.repo.commit("main", [("bad", "")]);
    let pull = scene.repo.propose("maintainer", [("new", "")]);
    scene.settle();
    assert_eq!(blames(&pull), ["target"]);
    assert_eq!(starts(&scene), ["pull_request quick", "control quick", "pull_request slow", "pull_request third"]);

    let scene = scene_with(JOBS, 1, "fail_fast: true\ncontrols: false");
    propose_bad(&scene);
    scene.settle();
    assert_eq!(starts(&scene), ["pull_request quick", "pull_request slow", "pull_request third"]);
}

#[test]
fn held_jobs_start_at_a_deadline_and_do_not_run_into_their_queue_timeout() {
    let jobs = JOBS.replace(
        "{ name: slow }, { name: third }",
        "{ name: slow }, { name: third, needs: [slow], queue_timeout: 30m }",
    );
    let scene = scene_with(&jobs, 3, "fail_fast: true");
    scene.write("hold-control-quick", "");
    scene.write("hold-pull_request-slow", "");
    let pull = propose_bad(&scene);
    poll_until(&scene, "it is red", || states(&pull)[1] == "failure");
    scene.remove("hold-pull_request-slow");
    poll_until(&scene, "a job is held", || status_comment(&pull).contains("`third` (waiting): held by"));

    scene.hub.advance(45 * MINUTE);
    scene.poll();
    scene.kill_bot();
    assert_has(&status_comment(&pull), "`third` (waiting): held by");
    scene.hub.advance(20 * MINUTE);
    poll_until(&scene, "it runs", || scene.read("runs").contains("pull_request third"));
    scene.remove("hold-control-quick");
    scene.settle();
}

#[test]
fn jobs_stay_held_while_the_failed_cases_run_again() {
    let report = r#"if [ -e bad ]; then echo "not ok 1 - gemm"; else echo "ok 1 - gemm"; fi > out.tap; echo 1..1 >> out.tap; [ ! -e bad ]"#;
    let jobs = format!(
        "jobs:\n  - {{ name: quick, steps: ['{report}'], results: [{{ format: tap, path: out.tap }}], rerun: {{ run: 'echo again quick >> $SCENE/runs; {report}' }} }}\n  \
         - {{ name: slow, steps: ['true'] }}"
    );
    let scene = scene_with(&jobs, 1, "fail_fast: true");
    let pull = propose_bad(&scene);
    scene.settle();
    assert_eq!(blames(&pull), ["change"]);
    let runs = scene.runs();
    assert!(runs[0] == "again quick" && runs.iter().all(|run| run.ends_with("quick")), "{runs:?}");
}

#[test]
fn a_job_that_has_failed_starts_first_and_is_shown_in_its_place() {
    let jobs = JOBS.replace(
        "{ name: quick }, { name: slow }, { name: third }",
        "{ name: slow }, { name: third }, { name: quick }",
    );
    let scene = scene_with(&jobs, 1, "controls: false");
    propose_bad(&scene);
    scene.settle();
    assert_eq!(starts(&scene), ["pull_request slow", "pull_request third", "pull_request quick"]);

    let next = scene.repo.propose("maintainer", [("good", "")]);
    scene.settle();
    assert_eq!(starts(&scene), ["pull_request quick", "pull_request slow", "pull_request third"]);
    let comment = status_comment(&next);
    assert!(comment.find("slow").unwrap() < comment.find("quick").unwrap(), "{comment}");
}
