//! Whatever a stranger posts is bounded, hides no maintainer's word, and turns nothing green.

use autotester::demo::HubPull;
use rusqlite::Connection;

use super::come_to_rest;
use crate::crash_rig::*;
use crate::scene::*;

fn inspected(jobs: &str) -> (Scene, HubPull) {
    let scene = Scene::new(jobs);
    let pull = scene.repo.propose("outsider", [("a.c", "")]);
    grant_inspection(&scene, &pull);
    assert_eq!(scene.runs().len(), 1);
    (scene, pull)
}

/// The size of all that the database holds about pull requests. It stops the bot.
fn stored_bytes(scene: &Scene) -> u32 {
    scene.kill_bot();
    let database = Connection::open(scene.path("state/autotester.db")).unwrap();
    database.query_row("SELECT sum(length(record) + length(snapshot)) FROM pulls", [], |row| row.get(0)).unwrap()
}

fn requests_for(scene: &Scene, ending: &str) -> usize {
    scene.hub.requests().iter().filter(|exchange| exchange.request.path.ends_with(ending)).count()
}

#[test]
fn a_strangers_words_are_not_kept_and_a_command_among_them_is_obeyed() {
    let scene = Scene::new(&one_job("true"));
    let pull = scene.repo.propose("outsider", [("a.c", "")]);
    scene.settle();
    let filler = "x".repeat(20_000);
    let flood = || {
        for _ in 0..20 {
            pull.comment("outsider", &format!("/autotest {filler}"));
            pull.comment("outsider", &format!("/autotest run {}", &filler[..3000]));
            pull.comment("outsider", &format!("{MARKER}{filler}"));
            pull.review_saying("passer-by", "APPROVED", &format!("/autotest retest\n{filler}"));
            pull.label("triager", "bug");
            pull.unlabel("triager", "bug");
        }
    };
    flood();
    let command = pull.comment("maintainer", &format!("{filler}\n/autotest inspect {}", pull.head()));
    flood();
    pull.describe("Many", &String::from_iter((0..2000).map(|n| format!("Depends-On: a/b#{n}\n"))));
    come_to_rest(&scene);
    assert_eq!(
        (states(&pull), pull.reactions(command)),
        (["success", "success", "pending"].map(String::from), vec!["+1".into()])
    );
    assert_eq!((scene.runs().len(), posts(&pull).len()), (1, 0));
    let bytes = stored_bytes(&scene);
    assert!(bytes < 8000, "{bytes} bytes");
}

#[test]
fn a_maintainers_overlong_command_is_refused_with_the_limit() {
    let (scene, pull) = inspected(&one_job("true"));
    pull.comment("maintainer", &format!("/autotest run test {}", "case ".repeat(1000)));
    scene.settle();
    assert_eq!(scene.runs().len(), 0);
    assert_has(&posts(&pull)[0], "4000 bytes");
}

#[test]
fn an_outside_author_gets_three_retests_of_a_head_and_is_told_once() {
    let (scene, pull) = inspected(&one_job("true"));
    for _ in 0..5 {
        pull.comment("outsider", "/autotest retest all");
        scene.settle();
        scene.kill_bot();
    }
    assert_eq!((scene.runs().len(), posts(&pull).len()), (3, 1));
    assert_has(&posts(&pull)[0], "3 retests");
    assert_has(&status_comment(&pull), "3 retests");

    pull.comment("maintainer", "/autotest retest");
    scene.settle();
    assert_eq!(scene.runs().len(), 1);
    pull.push([("b.c", "")]);
    grant_inspection(&scene, &pull);
    pull.comment("outsider", "/autotest retest");
    scene.settle();
    assert_eq!(scene.runs().len(), 2);
    assert!(!status_comment(&pull).contains("3 retests"));
}

#[test]
fn an_authors_repeated_commands_push_out_no_answer_to_a_maintainer() {
    let scene = Scene::new(&one_job(HOLD));
    let pull = scene.repo.propose("outsider", [("a.c", "")]);
    scene.settle();
    pull.comment("maintainer", &format!("/autotest inspect {}", pull.head()));
    scene.poll();
    await_lines(&scene, "runs", 1);
    pull.comment("maintainer", "/autotest help");
    let cancels = Vec::from_iter((0..60).map(|_| pull.comment("outsider", "/autotest cancel")));
    scene.settle();
    assert_eq!(cancels.iter().filter(|comment| !pull.reactions(**comment).is_empty()).count(), 1);
    assert_has(&posts(&pull)[0], "Commands go at the start of a line");
}

#[test]
fn past_the_limit_a_pull_request_is_refused_at_once_and_is_not_green() {
    let scene = Scene::with_rules(&one_job("true"), "automerge: true\napprovals: 0");
    let pull = scene.repo.propose("maintainer", [("a.c", "")]);
    come_to_rest(&scene);
    assert_eq!(states(&pull), ["success"; 3]);
    let flood = Vec::from_iter((0..5000).map(|_| pull.comment("outsider", "Any news?")));
    pull.label("maintainer", "AT: AUTOMERGE");
    scene.settle();
    assert_eq!((states(&pull), pull.is_open()), (["success", "pending", "pending"].map(String::from), true));
    assert_has(&status_comment(&pull), "more than 5000 comments");
    assert!(scene.hub.billed() < 20, "{} requests", scene.hub.billed());

    flood[100..].iter().for_each(|comment| pull.delete_comment(*comment));
    scene.settle();
    assert!(pull.merge_commit().is_some(), "{}", status_comment(&pull));
    assert_eq!(scene.runs().len(), 1);
}

#[test]
fn a_long_conversation_spends_none_of_the_quotas_reserve() {
    let (scene, pull) = inspected(&one_job("true"));
    scene.hub.set_quota(900);
    (0..600).for_each(|_| _ = pull.comment("outsider", "Any news?"));
    pull.comment("maintainer", "/autotest retest");
    scene.hub.clear_log();
    scene.settle();
    assert_eq!(requests_for(&scene, "/1/comments"), 2);
    assert_eq!(verdict(&pull), "pending");
    assert_has(&status_comment(&pull), "quota");

    come_to_rest(&scene);
    scene.hub.set_quota(5000);
    scene.settle();
    assert_eq!((verdict(&pull).as_str(), scene.runs().len()), ("success", 1));
}

#[test]
fn a_crowd_is_looked_up_as_the_quota_allows_and_hides_nobody() {
    let (scene, pull) = inspected(&one_job("true"));
    pull.approve("maintainer");
    scene.settle();
    scene.hub.set_quota(900);
    pull.review("reviewer", "CHANGES_REQUESTED");
    scene.hub.advance(MINUTE);
    for n in 0..40 {
        pull.comment(&format!("commenter-{n}"), "/autotest retest");
        pull.approve(&format!("approver-{n}"));
    }
    scene.hub.clear_log();
    scene.settle();
    assert!(requests_for(&scene, "/permission") < 20, "{} lookups", requests_for(&scene, "/permission"));
    assert_eq!(states(&pull)[2], "pending");

    scene.hub.set_quota(5000);
    come_to_rest(&scene);
    assert_eq!(pull.statuses()[REVIEW].description, "Changes requested by reviewer");
    pull.approve("reviewer");
    scene.settle();
    assert!(requests_for(&scene, "/permission") < 30, "{} lookups", requests_for(&scene, "/permission"));
    assert_eq!((states(&pull), scene.runs().len()), (["success"; 3].map(String::from), 0));
}

#[test]
fn one_authors_many_pull_requests_wait_for_spare_quota_and_others_do_not() {
    let scene = Scene::new(&one_job("true"));
    scene.hub.set_quota(900);
    let flood = scene.repo.propose_many("outsider", 21);
    let single = scene.repo.propose("newcomer", [("a.c", "")]);
    scene.settle();
    let answered = || flood.iter().filter(|pull| !pull.comments().is_empty()).count();
    assert_eq!((answered(), single.comments().len()), (0, 1));
    scene.hub.set_quota(5000);
    scene.settle();
    assert_eq!(answered(), 21);
}
