//! What GitHub does by its own documents or its users' reports, and a simple client does not expect.

use autotester::demo::{HubPull, Intercept, Reply};

use crate::crash_rig::*;
use crate::scene::*;

fn checks(pull: &HubPull) -> Vec<String> {
    pull.checks().into_iter().map(|check| check.state).collect()
}

#[test]
fn a_new_token_that_is_not_accepted_yet_is_waited_for() {
    let scene = Scene::new(&one_job("true"));
    scene.hub.set_token_lag(2);
    scene.poll();
    let tokens = scene.hub.requests().into_iter().filter(|exchange| exchange.request.path.ends_with("/access_tokens"));
    assert_eq!(tokens.count(), 1);
}

#[test]
fn a_machine_whose_clock_is_wrong_still_signs_in() {
    let scene = Scene::new(&one_job("true"));
    scene.hub.advance(HOUR);
    let pull = scene.repo.propose("outsider", [("a.c", "")]);
    exits_with(0, &scene, &["poll"]);
    assert_has(&status_comment(&pull), "Waiting for inspection");
}

#[test]
fn a_refused_write_of_the_check_run_is_tried_again_at_growing_gaps() {
    let scene = Scene::new(&one_job(HOLD));
    let pull = scene.repo.propose("maintainer", [("a.c", "")]);
    scene.poll();
    scene.hub.set_hook(|request| match request.is_write() && request.path.contains("/check-runs") {
        true => Intercept::Instead(Reply::error(403, "Resource not accessible by integration")),
        false => Intercept::Proceed,
    });
    scene.write("go", "");
    scene.settle();
    assert_passed(&pull);
    for _ in 0..12 {
        scene.kill_bot();
        scene.settle();
    }
    let refused = scene.hub.writes().iter().filter(|write| write.status.is_none()).count();
    assert!(refused <= 7, "{refused} tries");
    assert_eq!(checks(&pull), ["in_progress"]);

    scene.hub.clear_hook();
    scene.hub.advance(DAY);
    scene.settle();
    assert_eq!(checks(&pull), ["success"]);
}

#[test]
fn a_check_run_that_github_has_made_stale_is_succeeded() {
    let scene = Scene::new(&one_job(HOLD));
    let pull = scene.repo.propose("maintainer", [("a.c", "")]);
    pull.label("maintainer", "AT: WIP");
    scene.settle();
    scene.hub.advance(15 * DAY);
    pull.unlabel("maintainer", "AT: WIP");
    scene.poll();
    assert_eq!(checks(&pull), ["stale", "in_progress"]);
    scene.write("go", "");
    scene.settle();
    assert_eq!(checks(&pull), ["stale", "success"]);
}

#[test]
fn doctor_finds_a_trusted_team_that_does_not_exist() {
    let scene = Scene::with_rules(&one_job("true"), "trusted: { teams: [example/core, example/coer] }");
    scene.hub.set_team_member("example/core", "member", Some("active"));
    let said = exits_with(2, &scene, &["doctor"]);
    assert_has(&said, "ok     the team example/core exists");
    assert_has(&said, "FAULT  there is no team example/coer");
}
