//! An executor's badge through an outage, and after a lost job.

use autotester::demo::BuildScript;

use super::scene;
use crate::browser::Browser;
use crate::executors::sshd::Sshd;
use crate::executors_jenkins::Jenkins;
use crate::scene::{MINUTE, Scene, eventually};

#[track_caller]
fn await_badge(browser: &Browser, executor: &str, state: &str) {
    eventually(&format!("{executor} is {state}"), || {
        browser.go("/");
        let is_it = |group: &String| group.split_whitespace().take(2).eq([executor, state]);
        browser.texts("#queue .group").iter().any(is_it)
    });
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
    scene.hub.advance(10 * 24 * 60 * MINUTE);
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
    let scene = scene("jobs: [{ name: build, steps: ['HOLD'] }]", &format!("executors: {{ far: {{ {far} }} }}"), "");
    goes_through_an_outage(&scene, |is_reachable| if is_reachable { sshd.start() } else { sshd.stop() });
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_jenkins_that_is_out_of_reach_is_troubled_until_it_answers() {
    let scene = Scene::new("jobs: [{ name: legacy, jenkins: { job: gpu/Kernels } }]");
    let jenkins = Jenkins::start(&scene, BuildScript { held: true, ..Default::default() });
    scene.configure(
        &format!("dashboard: {{ listen: '127.0.0.1:0' }}\nexecutors: {{ far: {} }}", jenkins.executor()),
        "",
    );
    goes_through_an_outage(&scene, |is_reachable| jenkins.set_reachable(is_reachable));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_lost_job_counts_against_its_executor_until_another_starts_there() {
    let jobs = "jobs:
  - { name: probe, executor: far, steps: ['HOLD'] }
  - { name: other, executor: near, steps: ['true'] }";
    let executors = "executors: { far: { sandbox: none, setup: 'test -e $SCENE/mended' }, near: { sandbox: none } }";
    let scene = scene(jobs, executors, "");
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

    scene.write("mended", "");
    pull.push([("more", "")]);
    scene.poll();
    await_badge(&browser, "far", "busy");
}
