//! The settings change in mid-round: whom they trust, and which repositories they name.

use autotester::demo::{HubPull, Intercept, LiveBot, Reply};

use crate::crash_rig::*;
use crate::scene::*;

/// The first job runs and waits for `go`, and the second waits for the first.
fn in_mid_round(author: &str, rules: &str) -> (Scene, HubPull) {
    let first = format!("{{ name: first, steps: 'echo $$ > $SCENE/pid; {HOLD}' }}");
    let scene = Scene::with_rules(&format!("jobs: [{first}, {{ name: second, needs: first, steps: 'true' }}]"), rules);
    let pull = scene.repo.propose(author, [("a.c", "")]);
    scene.poll();
    await_lines(&scene, "pid", 1);
    assert_eq!(scene.runs(), ["pull_request first"]);
    (scene, pull)
}

/// Lets the first job end while GitHub refuses the requests whose path holds `part`, and gives the jobs that start.
fn runs_while_github_refuses(scene: &Scene, part: &'static str) -> Vec<String> {
    scene.hub.set_hook(move |request| match request.path.contains(part) {
        true => Intercept::Instead(Reply::error(422, "Not now")),
        false => Intercept::Proceed,
    });
    scene.write("go", "");
    // Whether the sweep reports a failure depends on what was refused.
    let _ = scene.with_bot(LiveBot::settle);
    scene.hub.clear_hook();
    scene.hub.advance(10 * MINUTE);
    scene.runs()
}

#[test]
fn no_job_starts_for_someone_who_was_taken_off_the_list() {
    let (scene, pull) = in_mid_round("listed", "trusted: { users: [listed] }");
    scene.configure("", "");
    assert_eq!(runs_while_github_refuses(&scene, "/permission"), [""; 0]);
    scene.kill_bot();
    scene.settle();
    assert_eq!((scene.runs().len(), states(&pull)), (0, ["pending"; 3].map(String::from)));
}

#[test]
fn a_round_goes_on_once_its_author_is_found_trusted_under_the_new_settings() {
    let (scene, pull) = in_mid_round("maintainer", "trusted: { teams: [example/core] }");
    scene.configure("", "trusted: { teams: [example/other] }");
    assert_eq!(runs_while_github_refuses(&scene, "/reviews"), [""; 0]);
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request second"]);
    assert_passed(&pull);
}

#[test]
fn a_change_of_the_list_that_concerns_others_holds_nothing_up() {
    let (scene, _pull) = in_mid_round("listed", "trusted: { users: [listed, other] }");
    scene.configure("", "trusted: { users: [listed] }");
    assert_eq!(runs_while_github_refuses(&scene, "/reviews"), ["pull_request second"]);
}

#[test]
fn every_approval_by_someone_who_was_taken_off_the_list_stops_counting() {
    let scene = Scene::with_rules(&one_job("true"), "trusted: { users: [listed] }");
    let pulls = scene.repo.propose_many("outsider", 22);
    pulls.iter().for_each(|pull| _ = pull.approve("listed"));
    super::come_to_rest(&scene);
    let approved = || pulls.iter().filter(|pull| states(pull)[2] == "success").count();
    assert_eq!(approved(), 22);
    scene.configure("", "");
    scene.settle();
    assert_eq!(approved(), 0);
}

#[test]
fn a_removed_repositorys_jobs_stop_and_its_pull_requests_say_so() {
    let (scene, pull) = in_mid_round("maintainer", "");
    scene.hub.create_repo("example/other", [("README", "")]);
    amend_settings(&scene, "example/kernels", "example/other");
    scene.kill_bot();
    scene.poll();
    assert_eq!((verdict(&pull).as_str(), pull.checks()[0].state.as_str()), ("error", "cancelled"));
    assert_has(&status_comment(&pull), "no longer tested");
    scene.settle();
    assert!(!lives(&scene, "pid"));
    assert_eq!(scene.runs(), [""; 0]);

    amend_settings(&scene, "example/other", "example/kernels");
    scene.kill_bot();
    scene.write("go", "");
    scene.settle();
    assert_passed(&pull);
    assert_has(&status_comment(&pull), "All 2 required jobs passed");
    assert_eq!(pull.checks().last().unwrap().state, "success");
}

#[test]
fn a_renamed_repository_is_not_taken_for_a_removed_one() {
    let (scene, pull) = in_mid_round("maintainer", "");
    scene.repo.rename("example/blas");
    for _ in 0..2 {
        scene.kill_bot();
        scene.poll();
    }
    scene.write("go", "");
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request second"]);
    assert_passed(&pull);
}
