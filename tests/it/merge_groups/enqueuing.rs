//! `AT: AUTOMERGE` where GitHub has the queue.

use std::sync::atomic::{AtomicBool, Ordering};

use autotester::demo::{CheckProgress, HubPull, Intercept, Reply, Request, RuleKind};

use super::{LINK, propose, scene_with};
use crate::automerge::AUTOMERGE;
use crate::scene::*;

fn scene() -> Scene {
    scene_with(LINK, "automerge: true", "squash")
}

fn is_enqueue(request: &Request) -> bool {
    request.method == "PUT" && request.path.ends_with("/merge-async")
}

/// The head by which each request to enqueue was guarded.
fn requests(scene: &Scene) -> Vec<String> {
    let sent = scene.hub.writes().into_iter().map(|it| it.request).filter(is_enqueue);
    sent.map(|request| request.json()["sha"].as_str().unwrap().into()).collect()
}

fn labelled(scene: &Scene) -> HubPull {
    let pull = propose(scene, "maintainer", "a.c", "a");
    pull.label("maintainer", AUTOMERGE);
    pull
}

/// Runs `act` in the instant before GitHub serves the first request to enqueue.
fn before_the_request(scene: &Scene, act: impl Fn() -> Intercept + Send + Sync + 'static) {
    let is_done = AtomicBool::new(false);
    scene.hub.set_hook(move |request| {
        if is_enqueue(request) && !is_done.swap(true, Ordering::SeqCst) { act() } else { Intercept::Proceed }
    });
}

#[test]
fn an_eligible_pull_request_is_enqueued_with_no_retest_of_the_bots_own() {
    let scene = scene();
    let pull = scene.repo.propose("maintainer", [("a.c", "int a;\n")]);
    pull.label("maintainer", AUTOMERGE);
    scene.settle();
    assert_eq!(requests(&scene).len(), 0);
    scene.repo.commit("main", [("README", "moved\n")]);
    pull.approve("reviewer");
    scene.settle();
    assert_has(&status_comment(&pull), "it was added to the queue of `main`");
    scene.settle();
    assert_eq!(pull.merge_commit(), Some(scene.repo.tip("main")));
    assert_eq!((requests(&scene), scene.runs().len()), (vec![pull.head()], 2));
}

#[test]
fn one_that_github_has_thrown_out_is_enqueued_again_only_for_a_new_label() {
    let scene = scene();
    let pull = propose(&scene, "maintainer", "a.c", "a");
    scene.settle();
    scene.repo.commit("main", [("clash.c", "int a = 2;\n")]);
    pull.label("maintainer", AUTOMERGE);
    for _ in 0..4 {
        scene.settle();
        scene.kill_bot();
    }
    assert_eq!((requests(&scene).len(), scene.repo.groups().len()), (1, 0));
    assert_has(&status_comment(&pull), "its group failed, and has left the queue");

    scene.repo.commit("main", [("clash.c", "int other;\n")]);
    pull.unlabel("maintainer", AUTOMERGE);
    pull.label("maintainer", AUTOMERGE);
    scene.settle();
    scene.settle();
    assert_eq!((requests(&scene).len(), pull.is_open()), (2, false));
}

#[test]
fn a_push_in_the_instant_before_the_request_is_not_enqueued() {
    let scene = scene();
    let pull = labelled(&scene);
    let (author, tested) = (pull.clone(), pull.head());
    before_the_request(&scene, move || {
        author.push([("b.c", "int b;\n")]);
        Intercept::Proceed
    });
    scene.settle();
    scene.settle();
    assert_eq!((requests(&scene), scene.repo.groups().len(), pull.is_open()), (vec![tested], 0, true));
}

#[test]
fn a_request_whose_answer_is_lost_enqueues_once() {
    let scene = scene();
    let pull = labelled(&scene);
    before_the_request(&scene, || Intercept::After(Reply::error(502, "Bad Gateway")));
    scene.settle();
    assert_eq!(scene.repo.groups().len(), 1);
    scene.settle();
    assert!(pull.merge_commit().is_some());
}

#[test]
fn a_refusal_that_passes_is_tried_again_and_one_that_lasts_is_shown() {
    let scene = scene();
    scene.repo.require_checks(RuleKind::Ruleset, &[TESTS, "docs"]);
    let pull = labelled(&scene);
    scene.settle();
    assert_has(&status_comment(&pull), "it cannot join the queue of `main` yet");

    pull.report_check("docs", CheckProgress::Failing);
    scene.hub.advance(HOUR);
    scene.settle();
    assert_has(&status_comment(&pull), "GitHub refused the merge");
    scene.hub.advance(HOUR);
    scene.settle();
    assert_eq!((requests(&scene).len(), scene.repo.groups().len()), (2, 0));
}

#[test]
fn a_github_without_the_route_is_asked_once_and_the_comment_says_so() {
    let scene = scene();
    let pull = labelled(&scene);
    before_the_request(&scene, || Intercept::Instead(Reply::error(404, "Not Found")));
    scene.settle();
    scene.settle();
    assert_has(&status_comment(&pull), "no REST route that enqueues");
    assert_eq!(requests(&scene).len(), 1);
}
