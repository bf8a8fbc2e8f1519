//! The limits of docs/limits.md that show only in the whole bot.

use crate::crash_rig::*;
use crate::scene::*;

#[test]
fn a_result_file_or_artifacts_beyond_their_limit_fail_the_job_by_name() {
    let jobs = r#"
jobs:
  - { name: results, steps: "truncate -s 129M junit.xml", results: [{ format: junit, path: junit.xml }] }
  - { name: artifacts, steps: "truncate -s 2G kernel.so", artifacts: [kernel.so] }
"#;
    let scene = Scene::new(jobs);
    scene.configure("retention: { size: 1GiB }", "controls: false");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    let comment = status_comment(&pull);
    assert_has(&comment, "2 of 2 required jobs failed");
    assert_has(&comment, "junit.xml: over the limit of 128 MiB");
    assert_has(&comment, "kernel.so: over the limit of 1.00 GiB");
}

#[test]
fn a_job_file_on_the_target_that_is_too_large_is_named_and_nothing_runs() {
    let scene = Scene::with_rules("", "jobs_in_repo: jobs.yaml");
    let values = Vec::from_iter(0..200);
    let wide = format!("jobs: [{{ name: test, steps: make, matrix: {{ a: {values:?}, b: {values:?} }} }}]");
    let long = format!("{}#{}", one_job("true"), "-".repeat(4 << 20));
    for (file, limit) in [(wide, "20000"), (long, "4 MiB")] {
        scene.repo.commit("main", [("jobs.yaml", file)]);
        let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
        scene.settle();
        assert_has(&status_comment(&pull), limit);
        assert_eq!((greens(&scene, &pull.head()), scene.runs().len()), (0, 0));
    }
}

#[test]
fn a_flood_of_pull_requests_stays_within_the_hours_writes_and_leaves_room_for_a_verdict() {
    let scene = Scene::new(&one_job("true"));
    amend_settings(&scene, "write_interval: 0s", "write_interval: 1ms");
    let flood = scene.repo.propose_many("outsider", 85);
    scene.settle();
    assert_eq!(scene.hub.writes().len(), 400);

    // The budget is remembered, or `poll` from cron would have a new one each time.
    scene.kill_bot();
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_passed(&pull);
    assert!(scene.hub.writes().len() < 410);

    scene.hub.advance(HOUR);
    scene.settle();
    assert!(flood.iter().all(|pull| states(pull) == ["pending"; 3] && pull.comments().len() == 1));
}

#[test]
fn the_comment_fits_however_much_has_failed_and_keeps_its_verdict() {
    let script = "for line in {1..100}; do printf 'résidu %0300d\\n' $line; done; false";
    let jobs = format!("defaults: {{ matrix: {{ case: {:?} }} }}\n{}", Vec::from_iter(0..10), one_job(script));
    let scene = Scene::with_rules(&jobs, "controls: false");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    let comment = status_comment(&pull);
    assert!(comment.len() <= 65_000, "{} bytes", comment.len());
    assert_has(&comment, "10 of 10 required jobs failed");
    assert_has(&comment, "To reproduce it");
}

#[test]
fn triage_reads_the_first_fifty_of_a_jobs_logs() {
    let script = "for n in {10..60}; do echo \"k$n.c:1:1: error: no kernel_$n\" > $n.log; done; false";
    let scene = Scene::new(&format!("defaults: {{ logs: '*.log' }}\n{}", one_job(script)));
    let clone = scene.path("clone");
    scene.repo.git(&["clone", "-q", ".", clone.to_str().unwrap()]);
    let said = exits_with(1, &scene, &["run", "--json", "--jobs", "jobs.yaml", "clone"]);
    assert_eq!([said.contains("kernel_59"), said.contains("kernel_60")], [true, false], "{said}");
}
