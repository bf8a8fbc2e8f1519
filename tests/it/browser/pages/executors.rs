//! An executor's badge through an outage, and after a lost job.

use autotester::demo::BuildScript;

use super::{DASHBOARD, scene};
use crate::browser::Browser;
use crate::executors::sshd::Sshd;
use crate::executors_jenkins::Jenkins;
use crate::scene::{DAY, MINUTE, Scene, eventually};

#[track_caller]
fn await_badge(browser: &Browser, executor: &str, state: &str) {
    eventually(&format!("{executor} is {state}"), || {
        browser.go("/");
        let is_it = |group: &String| group.split_whitespace().take(2).eq([executor, state]);
        browser.texts("#queue .group").iter().any(is_it)
    });
}

/// The executor `far` is a Jenkins whose builds do not end, and `near` is local.
fn with_jenkins(jobs: &str) -> (Scene, Jenkins) {
    let scene = Scene::new(jobs);
    let jenkins = Jenkins::start(&scene, BuildScript { held: true, ..Default::default() });
    let executors = format!("executors: {{ far: {}, near: {{ sandbox: none }} }}", jenkins.executor());
    scene.configure(&format!("{DASHBOARD}\n{executors}"), "");
    (scene, jenkins)
}

/// The executor `far` has a job that runs until it is cancelled.
fn goes_through_an_outage(scene: &Scene, mut set_reachable: impl FnMut(bool)) {
    let browser = Browser::open(scene);
    set_reachable(false);
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    await_badge(&browser, "far", "troubled");
    browser.assert_says(".banner", "far does not answer");
    browser.assert_says(".pulls li", "out of reach");
    browser.screenshot("overview-outage");

    set_reachable(true);
    await_badge(&browser, "far", "busy");
    assert_eq!(browser.texts(".banner"), [""; 0]);
    browser.wait_for("#queue li", "running");

    // This time it is given up, and no job is left to notice the recovery.
    set_reachable(false);
    await_badge(&browser, "far", "troubled");
    pull.close("maintainer");
    scene.hub.advance(10 * DAY);
    scene.settle();
    await_badge(&browser, "far", "troubled");
    assert_eq!(browser.texts("#queue li"), [""; 0]);

    set_reachable(true);
    scene.hub.advance(MINUTE);
    await_badge(&browser, "far", "idle");
}

#[test]
#[ignore = "needs chromium, chromedriver and sshd"]
fn a_host_that_is_out_of_reach_is_troubled_until_it_answers() {
    let mut sshd = Sshd::new();
    let far = format!("ssh: board, ssh_config: {:?}, work_dir: $SCENE/far, sandbox: none", sshd.client_config());
    let scene = scene(
        "jobs: [{ name: build, executor: far, steps: ['HOLD'] }]",
        &format!("executors: {{ far: {{ {far} }} }}"),
        "",
    );
    goes_through_an_outage(&scene, |is_reachable| if is_reachable { sshd.start() } else { sshd.stop() });
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_jenkins_that_is_out_of_reach_is_troubled_until_it_answers() {
    let (scene, jenkins) = with_jenkins("jobs: [{ name: legacy, executor: far, jenkins: { job: gpu/Kernels } }]");
    goes_through_an_outage(&scene, |is_reachable| jenkins.set_reachable(is_reachable));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_lost_job_counts_against_its_executor_until_another_starts_there() {
    let jobs = "jobs:
  - { name: probe, executor: far, jenkins: { job: gpu/Kernels } }
  - { name: other, executor: near, steps: ['true'] }";
    let (scene, jenkins) = with_jenkins(jobs);
    let set_disabled = |disabled| jenkins.server.state().jobs.values_mut().for_each(|job| job.disabled = disabled);
    set_disabled(true);
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    let database = rusqlite::Connection::open(scene.path("state/autotester.db")).unwrap();
    let many_elsewhere = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 600)
        INSERT INTO attempts (round, job, state, ended_at, data)
        SELECT round, job, state, ended_at, data FROM attempts, n WHERE job = 'other'";
    assert_eq!(database.execute(many_elsewhere, []).unwrap(), 600);
    scene.kill_bot();
    let browser = Browser::open(&scene);
    browser.go("/");
    browser.assert_says(".banner", "far lost its last job");

    set_disabled(false);
    pull.push([("more", "")]);
    scene.poll();
    await_badge(&browser, "far", "busy");
}
