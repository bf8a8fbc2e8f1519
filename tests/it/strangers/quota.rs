//! What a sweep that finds nothing new is billed.

use autotester::demo::{Access, HubPull, HubRepo};

use super::come_to_rest;
use crate::crash_rig::*;
use crate::scene::*;

/// A new process has a new token and no ETags, as each `poll` from cron has.
fn billed_by_a_new_process(scene: &Scene) -> usize {
    scene.kill_bot();
    scene.hub.clear_log();
    scene.poll();
    scene.hub.billed()
}

fn set_green_as_someone_else(scene: &Scene, pull: &HubPull) {
    let url = format!("{}/repos/example/kernels/statuses/{}", scene.hub.api_url(), pull.head());
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = client.post(url).bearer_auth(scene.hub.token_for("maintainer"));
    let request = request.json(&serde_json::json!({"context": TESTS, "state": "success"}));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { request.send().await?.error_for_status() }).unwrap();
}

#[test]
fn an_idle_poll_from_cron_is_cheap_and_still_puts_a_forged_status_right() {
    let scene = Scene::new(&one_job("true"));
    let pulls = Vec::from_iter((0..3).flat_map(|n| scene.repo.propose_many(&format!("outsider-{n}"), 2)));
    come_to_rest(&scene);
    pulls.iter().for_each(|pull| set_green_as_someone_else(&scene, pull));
    for _ in &pulls {
        scene.kill_bot();
        scene.poll();
    }
    assert_eq!(Vec::from_iter(pulls.iter().map(verdict)), ["pending"; 6]);

    scene.repo.propose_many("outsider", 24);
    come_to_rest(&scene);
    for wait in [MINUTE, HOUR] {
        scene.hub.advance(wait);
        let billed = billed_by_a_new_process(&scene);
        assert!(billed <= 10, "{billed} requests");
    }
}

fn with_dependency() -> (Scene, HubRepo) {
    let scene = Scene::new(&one_job("true"));
    let math = scene.hub.create_repo("example/math", [("README", "")]);
    math.grant("maintainer", Access::Write);
    scene.configure("", &format!("dependencies: [{{ alias: MATH, url: '{}', ref: main }}]", math.clone_url()));
    (scene, math)
}

/// One line names an open pull request, and nine name none.
fn depend_on(pull: &HubPull, upstream: &HubPull) {
    let missing = String::from_iter((100..109).map(|number| format!("Depends-On: example/math#{number}\n")));
    pull.describe("Use it", &format!("Depends-On: {}\n{missing}", upstream.url()));
}

#[test]
fn an_uninspected_pull_requests_dependencies_cost_an_idle_sweep_nothing() {
    let (scene, math) = with_dependency();
    depend_on(&scene.repo.propose("outsider", [("a.c", "")]), &math.propose("maintainer", [("a.h", "")]));
    come_to_rest(&scene);
    scene.settle();
    assert_eq!((scene.hub.billed(), scene.hub.requests().len()), (0, 1));
}

#[test]
fn an_inspected_one_is_not_read_until_what_it_depends_on_moves() {
    let (scene, math) = with_dependency();
    let pull = scene.repo.propose("outsider", [("a.c", "")]);
    let upstream = math.propose("maintainer", [("a.h", "")]);
    depend_on(&pull, &upstream);
    grant_inspection(&scene, &pull);
    come_to_rest(&scene);
    scene.settle();
    assert_eq!((scene.hub.billed(), scene.hub.requests().len(), scene.runs().len()), (0, 2, 1));
    upstream.push([("b.h", "")]);
    scene.settle();
    assert_eq!(scene.runs().len(), 1);
}

#[test]
fn a_star_does_not_bill_every_page_of_the_list_and_hides_no_change() {
    let scene = Scene::with_rules(&one_job("true"), "ignore_older_than: 1h");
    let pulls = scene.repo.propose_many("outsider", 301);
    scene.hub.advance(2 * HOUR);
    come_to_rest(&scene);
    scene.repo.star();
    scene.settle();
    assert_eq!(scene.hub.billed(), 2);

    pulls[150].comment("outsider", "Any news?");
    let new = scene.repo.propose("maintainer", [("a.c", "")]);
    scene.settle();
    assert_has(&status_comment(&pulls[150]), "Waiting for inspection");
    assert_passed(&new);
    pulls[150].close("outsider");
    scene.settle();
    assert_has(&status_comment(&pulls[150]), "Closed");
}
