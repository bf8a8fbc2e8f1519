//! What `doctor` says of queues and batches, and the webhook of groups.

use autotester::demo::RuleKind;

use super::{GREEN, LINK, ON, propose, scene, states_of};
use crate::crash_rig::{Served, exits_with};
use crate::scene::*;

const JOBS: &str = "jobs: [{ name: a, steps: 'true' }]";

/// It always finds fault with the scene's key, which jobs could read.
fn doctor(scene: &Scene) -> String {
    exits_with(2, scene, &["doctor"])
}

#[test]
fn doctor_compares_the_setting_with_githubs_rules() {
    let scene = Scene::with_rules(JOBS, ON);
    assert_has(&doctor(&scene), "note   `github_merge_queue` is on, but no ruleset gives main");
    scene.repo.require_merge_queue("main", "merge");
    assert_has(&doctor(&scene), "ok     main has GitHub's merge queue");
    scene.configure("", "");
    assert_has(&doctor(&scene), "FAULT  main has GitHub's merge queue");
}

#[test]
fn doctor_says_that_batches_cannot_work_where_branches_must_be_up_to_date() {
    let scene = Scene::with_rules(JOBS, "automerge: true\nmerge_batch: 4");
    scene.repo.require_checks(RuleKind::BranchProtection, &[TESTS]);
    assert_has(&doctor(&scene), "note   the branch protection of main is hidden");
    scene.hub.set_app_permission("administration", Some("read"));
    assert_has(&doctor(&scene), "ok     the rules of main allow batches");
    scene.repo.require_up_to_date_branches();
    for kind in [RuleKind::BranchProtection, RuleKind::Ruleset] {
        scene.repo.require_checks(kind, &[TESTS]);
        assert_has(&doctor(&scene), "FAULT  batches cannot work on main");
    }
}

#[test]
fn a_delivery_has_a_group_found_long_before_the_next_poll() {
    let scene = scene(LINK);
    let pull = propose(&scene, "maintainer", "a.c", "a");
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    scene.write("hook.secret", "key");
    scene.configure(&format!("poll_interval: 1h\nwebhook: {{ listen: '{port}', secret_file: hook.secret }}"), ON);
    scene.hub.clear_log();
    let _bot = Served::start(&scene);
    eventually("the pull request passes", || states(&pull) == GREEN);
    eventually("it has swept", || scene.hub.requests().iter().any(|it| it.request.path.contains("matching-refs")));
    pull.enqueue("maintainer");
    let [group] = scene.repo.groups().try_into().unwrap();
    let event = scene.repo.merge_group_event(&group, None).to_string();
    assert_eq!(crate::webhook::post(port, "key", "merge_group", "1", &event).status, 202);
    eventually("the group passes", || states_of(&scene, &group) == GREEN);
}
