//! `/autotest override`: who may give it, what it covers, and when it ends.

use autotester::demo::{HubPull, Intercept, Reply};

use crate::scene::*;
use crate::web::get;

/// `cpu` fails while the scene has a file `broken`.
const JOBS: &str = "jobs: [{ name: cpu, steps: ['[ ! -e $SCENE/broken ]'] }, { name: gpu, steps: ['false'] }]";
const RULES: &str = "overriders: { users: [maintainer], teams: [example/ops] }\ncontrols: false\nautomerge: merge";

fn red_pull(scene: &Scene) -> HubPull {
    let pull = scene.repo.propose("maintainer", [("new", "")]);
    scene.settle();
    assert_eq!(states(&pull)[1], "failure");
    scene.runs();
    pull
}

/// Gives the state of the tests afterwards.
fn say(scene: &Scene, pull: &HubPull, by: &str, words: &str) -> String {
    pull.comment(by, &format!("/autotest {words}"));
    scene.settle();
    states(pull)[1].clone()
}

#[track_caller]
fn assert_told(pull: &HubPull, part: &str) {
    assert_has(posts(pull).last().unwrap(), part);
}

#[test]
fn an_override_is_on_the_record_and_lasts_through_the_queues_retest() {
    let scene = Scene::with_rules(JOBS, RULES);
    let pull = red_pull(&scene);
    assert_eq!(say(&scene, &pull, "maintainer", "override `g*` <b>away</b> for `repair` 🔧"), "success");
    assert_eq!(pull.statuses()[TESTS].description, "Overridden by maintainer: <b>away</b> for `repair` \u{fffd}");
    let comment = status_comment(&pull);
    assert_has(&comment, "Override by maintainer");
    assert_has(&comment, "`gpu` need not pass on this head");
    assert!(!comment.contains("<b>away") && !comment.contains("jobs passed"), "{comment}");
    assert_told(&pull, "by an override");

    scene.kill_bot();
    scene.repo.commit("main", [("other", "")]);
    pull.approve("reviewer");
    pull.label("maintainer", "AT: AUTOMERGE");
    scene.settle();
    scene.settle();
    assert!(pull.merge_commit().is_some(), "{}", status_comment(&pull));
    assert!(scene.runs().contains(&"pull_request cpu".to_owned()));
}

#[test]
fn it_is_no_pass_and_ends_with_a_push_or_another_target() {
    let scene = Scene::with_rules(JOBS, RULES);
    let pull = red_pull(&scene);
    let first = pull.head();
    assert_eq!(say(&scene, &pull, "maintainer", "override gpu away"), "success");
    assert_eq!(say(&scene, &pull, "maintainer", "retest"), "success");
    assert_eq!(scene.runs(), ["pull_request gpu"]);

    pull.push([("more", "")]);
    scene.settle();
    assert_eq!(states(&pull)[1], "failure");
    pull.reset_to(&first);
    scene.settle();
    assert_eq!(states(&pull)[1], "failure");

    assert_eq!(say(&scene, &pull, "maintainer", "override gpu away"), "success");
    scene.repo.set_branch("release", &scene.repo.tip("main"));
    pull.retarget("maintainer", "release");
    scene.settle();
    assert_eq!(states(&pull)[1], "failure");
}

#[test]
fn it_covers_only_what_had_not_passed() {
    let scene = Scene::with_rules(JOBS, RULES);
    let pull = red_pull(&scene);
    assert_eq!(say(&scene, &pull, "maintainer", "override cpu why not"), "failure");
    assert_told(&pull, "No required job that matches `cpu`");
    assert_eq!(say(&scene, &pull, "maintainer", "override gpu"), "failure");
    assert_told(&pull, "/autotest override JOB_GLOB REASON");
    assert_eq!(say(&scene, &pull, "maintainer", "override * away"), "success");
    scene.write("broken", "");
    assert_eq!(say(&scene, &pull, "maintainer", "retest all"), "failure");
}

#[test]
fn only_an_overrider_gives_one_and_only_for_a_head_that_was_there() {
    let scene = Scene::with_rules(JOBS, RULES);
    let pull = red_pull(&scene);
    assert_eq!(say(&scene, &pull, "reviewer", "override gpu away"), "failure");
    assert_told(&pull, "`overriders`");
    let told = posts(&pull).len();
    assert_eq!(say(&scene, &pull, "stranger", "override gpu away"), "failure");
    assert_eq!(posts(&pull).len(), told);

    let comment = pull.comment("maintainer", "Looks good");
    scene.hub.advance(MINUTE);
    pull.edit_comment(comment, "/autotest override gpu away");
    scene.settle();
    assert_told(&pull, "edited comment");

    // The lookup fails at first, so the command is judged only when the new head is red too.
    scene.hub.set_team_member("example/ops", "operator", Some("active"));
    scene.hub.set_hook(|request| match request.path.contains("/memberships/") {
        true => Intercept::Instead(Reply::error(403, "Resource not accessible by integration")),
        false => Intercept::Proceed,
    });
    pull.comment("operator", "/autotest override gpu away");
    scene.settle();
    assert_eq!(states(&pull)[1], "failure");
    pull.push([("more", "")]);
    scene.settle();
    scene.hub.clear_hook();
    scene.settle();
    assert_eq!(states(&pull)[1], "failure");
    assert_told(&pull, "may have changed");

    pull.review_saying("operator", "COMMENTED", "/autotest override gpu away");
    scene.settle();
    assert_eq!(states(&pull)[1], "success");
}

#[test]
fn a_job_that_needs_an_overridden_one_does_not_run_and_still_counts() {
    let jobs =
        "jobs: [{ name: build, steps: ['false'], artifacts: [bin] }, { name: test, needs: [build], steps: ['true'] }]";
    let scene = Scene::with_rules(jobs, RULES);
    let pull = red_pull(&scene);
    assert_eq!(say(&scene, &pull, "maintainer", "override build away"), "pending");
    assert_has(&status_comment(&pull), "cannot run, and still counts: `test`");
    assert_eq!(say(&scene, &pull, "maintainer", "override test away"), "success");
    assert_eq!(scene.runs(), [""; 0]);
}

#[test]
fn a_job_that_waits_for_a_drained_device_can_be_overridden_and_the_dashboard_remembers() {
    let scene = Scene::new("jobs: [{ name: cpu, steps: ['true'] }, { name: gpu, device: gpus, steps: ['true'] }]");
    scene.configure("devices: { gpus: { executor: local, ids: ['0'] } }\ndashboard: { listen: '127.0.0.1:0' }", RULES);
    scene.poll();
    assert!(scene.command(&["devices", "drain", "gpus", "0"]).status().unwrap().success());
    let pull = scene.repo.propose("maintainer", [("new", "")]);
    scene.settle();
    assert_eq!(states(&pull)[1], "pending");
    assert_eq!(say(&scene, &pull, "maintainer", "override gpu <i>away</i>"), "success");

    pull.push([("more", "")]);
    scene.settle();
    assert_eq!(states(&pull)[1], "pending");
    let dashboard = scene.dashboard();
    assert_has(&get(dashboard, "/rounds/1").body, "&lt;i&gt;away&lt;/i&gt;");
    assert_has(&get(dashboard, "/api/rounds/1").body, "<i>away</i>");
    assert!(!get(dashboard, "/api/rounds/2").body.contains("away"));
}

#[test]
fn the_jobs_that_fail_fast_had_spared_run_after_an_override() {
    let scene = Scene::new("jobs: [{ name: gpu, steps: ['[ ! -e new ]'] }, { name: cpu, steps: ['true'] }]");
    let executors = "executors: { local: { kind: local, slots: 1, sandbox: none } }";
    scene.configure(executors, "overriders: { users: [maintainer] }\nfail_fast: true");
    let pull = red_pull(&scene);
    assert_has(&status_comment(&pull), "`cpu` (cancelled): spared");
    assert_eq!(say(&scene, &pull, "maintainer", "override gpu away"), "success");
}
