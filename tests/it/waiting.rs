//! Nothing waits for ever without saying why, and what is stuck holds up nothing else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use autotester::demo::{CheckProgress, HubPull, Intercept, RuleKind};

use crate::automerge::AUTOMERGE;
use crate::crash_rig::{Served, exits_with, verdict};
use crate::scene::*;

const BOARDS: &str = "devices: { boards: { ids: [0] } }";

/// Passed, approved and labelled, in this order of the queue.
fn queue_of_two(scene: &Scene, first_file: &str) -> [HubPull; 2] {
    let pulls = [first_file, "second.c"].map(|file| scene.repo.propose("maintainer", [(file, "")]));
    pulls.iter().for_each(|pull| _ = pull.approve("reviewer"));
    scene.settle();
    pulls
}

fn label_in_turn(scene: &Scene, pulls: &[HubPull]) {
    for pull in pulls {
        pull.label("maintainer", AUTOMERGE);
        // The first one's trouble is an error of the poll.
        let _ = scene.with_bot(|bot| bot.settle());
    }
}

#[test]
fn one_that_shares_its_head_with_an_unreviewed_pull_request_holds_up_nobody() {
    let scene = Scene::with_rules("jobs: [{ name: build, steps: ['true'] }]", "automerge: true");
    scene.repo.set_branch("release", &scene.repo.tip("main"));
    let pulls = queue_of_two(&scene, "first.c");
    let twin = scene.repo.open_pull("maintainer", &scene.repo, &pulls[0].branch(), "release");
    scene.settle();
    label_in_turn(&scene, &pulls);
    assert_eq!(pulls.each_ref().map(HubPull::is_open), [true, false]);
    assert_has(&status_comment(&pulls[0]), &format!("#{}", twin.number()));
    twin.close("maintainer");
    scene.settle();
    assert!(pulls[0].merge_commit().is_some());
}

#[test]
fn one_whose_retest_waits_for_a_drained_board_steps_aside_and_comes_back() {
    let scene = Scene::new(
        "jobs: [{ name: build, steps: ['true'] }, { name: board, paths: [gpu.c], device: boards, steps: ['true'] }]",
    );
    scene.configure(BOARDS, "automerge: true");
    let pulls = queue_of_two(&scene, "gpu.c");
    scene.repo.commit("main", [("README", "moved\n")]);
    exits_with(0, &scene, &["devices", "drain", "boards", "0"]);
    label_in_turn(&scene, &pulls);
    assert_eq!(pulls.each_ref().map(HubPull::is_open), [true, false]);
    exits_with(0, &scene, &["devices", "resume", "boards", "0"]);
    scene.settle();
    assert!(pulls[0].merge_commit().is_some());
}

#[test]
fn one_whose_retest_cannot_be_fetched_steps_aside_and_comes_back() {
    let scene = Scene::new("");
    let library = scene.hub.create_repo("example/core", [("README", "")]);
    let job_file = |url: &str| {
        format!(
            "jobs: [{{ name: build, steps: ['true'], dependencies: [{{ alias: CORE, url: '{url}', ref: {{ref}} }}] }}]"
        )
    };
    let [good, bad] = ["main", "gone"].map(|name| job_file(&library.clone_url()).replace("{ref}", name));
    scene.configure("", "automerge: true\njobs_in_repo: ci.yaml");
    scene.repo.commit("main", [("ci.yaml", good.as_str())]);
    // Only the first needs the dependency's other branch, through its own job file.
    library.set_branch("gone", &library.tip("main"));
    let first = scene.repo.propose("maintainer", [("ci.yaml", bad.as_str())]);
    let second = scene.repo.propose("maintainer", [("second.c", "")]);
    scene.settle();
    first.comment("maintainer", &format!("/autotest try-jobs {}", first.head()));
    let pulls = [first, second];
    pulls.iter().for_each(|pull| _ = pull.approve("reviewer"));
    scene.settle();
    library.delete_branch("gone");
    scene.repo.commit("main", [("README", "moved\n")]);
    label_in_turn(&scene, &pulls);
    assert_eq!(pulls.each_ref().map(HubPull::is_open), [true, false]);
    library.set_branch("gone", &library.tip("main"));
    scene.hub.advance(10 * MINUTE);
    scene.settle();
    assert!(pulls[0].merge_commit().is_some(), "{}", status_comment(&pulls[0]));
}

#[test]
fn a_merge_that_waits_for_another_required_check_happens_when_that_ends() {
    for kind in [RuleKind::BranchProtection, RuleKind::Ruleset] {
        let scene = Scene::with_rules("jobs: [{ name: build, steps: ['true'] }]", "automerge: true");
        scene.repo.require_checks(kind, &["docs"]);
        let pulls = queue_of_two(&scene, "first.c");
        pulls[0].report_check("docs", CheckProgress::InProgress);
        pulls[1].report_check("docs", CheckProgress::Passed);
        label_in_turn(&scene, &pulls);
        assert_eq!(pulls.each_ref().map(HubPull::is_open), [true, false]);
        assert_has(&status_comment(&pulls[0]), "docs");
        pulls[0].report_check("docs", CheckProgress::Passed);
        scene.settle();
        assert!(pulls[0].merge_commit().is_some(), "{}", status_comment(&pulls[0]));
    }
}

#[test]
fn a_scheduled_job_runs_and_is_reported_while_another_waits_for_a_board() {
    let scene = Scene::new(
        "defaults: { on: [schedule], schedule: '0 * * * *', controls: false }\n\
         jobs: [{ name: unit, steps: ['false'] }, { name: board, device: boards, steps: ['true'] }]",
    );
    scene.configure(BOARDS, "");
    exits_with(0, &scene, &["devices", "drain", "boards", "0"]);
    scene.settle();
    for _ in 0..3 {
        scene.hub.advance(HOUR);
        scene.settle();
        assert_eq!(scene.runs(), ["schedule unit"]);
    }
    assert_eq!(scene.repo.issues().len(), 1);
    let open_jobs = || exits_with(0, &scene, &["status", "--json"]).matches("\"board\"").count();
    assert_eq!(open_jobs(), 1);
    scene.write("jobs.yaml", "jobs: [{ name: unit, steps: ['true'] }]");
    scene.kill_bot();
    scene.settle();
    assert_eq!(open_jobs(), 0);
}

#[test]
fn a_timed_retry_does_not_wait_for_an_optional_job() {
    let scene = Scene::new(
        "jobs: [{ name: unit, controls: false, retry: { after: 1m }, steps: ['test -e $SCENE/mended'] },
                { name: board, required: false, device: boards, steps: ['true'] }]",
    );
    scene.configure(BOARDS, "");
    exits_with(0, &scene, &["devices", "drain", "boards", "0"]);
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_eq!(verdict(&pull), "failure");
    scene.write("mended", "");
    scene.hub.advance(2 * MINUTE);
    scene.settle();
    assert_eq!(verdict(&pull), "success");
}

#[test]
fn the_jobs_after_a_merge_can_be_cancelled_and_are_given_up_after_two_days() {
    let scene = Scene::new("jobs: [{ name: deploy, on: [merged], device: boards, steps: ['true'] }]");
    scene.configure(BOARDS, "");
    exits_with(0, &scene, &["devices", "drain", "boards", "0"]);
    let pulls = ["a.c", "b.c"].map(|file| scene.repo.propose("maintainer", [(file, "")]));
    scene.settle();
    pulls.iter().for_each(|pull| _ = pull.merge("maintainer"));
    scene.settle();
    let open_jobs = || exits_with(0, &scene, &["status", "--json"]).matches("\"deploy\"").count();
    assert_eq!(open_jobs(), 2);
    pulls[0].comment("maintainer", "/autotest cancel");
    scene.settle();
    assert_eq!(open_jobs(), 1);
    scene.hub.advance(2 * DAY);
    scene.settle();
    assert_eq!(open_jobs(), 0);
}

#[test]
fn a_red_verdict_does_not_wait_for_a_recheck_whose_fetch_hangs() {
    let scene = Scene::new("");
    let library = scene.hub.create_repo("example/core", [("README", "")]);
    let job_file = |dependencies: &str| {
        format!("jobs: [{{ name: build, steps: ['test ! -e broken'], dependencies: [{dependencies}] }}]")
    };
    scene.configure("poll_interval: 1s", "jobs_in_repo: ci.yaml");
    scene.repo.commit("main", [("ci.yaml", job_file("")), ("broken", String::new())]);
    scene.repo.set_branch("release", &scene.repo.tip("main"));
    let blocked = scene.repo.propose("maintainer", [("a.c", "")]);
    scene.settle();
    assert_eq!(blames(&blocked), ["target"]);
    scene.kill_bot();

    let has_hung = Arc::new(AtomicBool::new(false));
    let hangs = has_hung.clone();
    scene.hub.set_hook(move |request| {
        let is_fetch = request.path.contains("example/core");
        hangs.fetch_or(is_fetch, Ordering::SeqCst);
        if is_fetch { Intercept::Hang } else { Intercept::Proceed }
    });
    let dependency = format!("{{ alias: CORE, url: '{}', ref: main }}", library.clone_url());
    scene.repo.commit("main", [("ci.yaml", job_file(&dependency))]);
    let _serving = Served::start(&scene);
    eventually("the recheck fetches", || has_hung.load(Ordering::SeqCst));
    scene.repo.set_branch("fix", &scene.repo.tip("release"));
    scene.repo.commit("fix", [("b.c", "")]);
    let other = scene.repo.open_pull("maintainer", &scene.repo, "fix", "release");
    eventually("the other is red", || verdict(&other) == "failure");
    eventually("its blame is known", || other.comments().iter().any(|it| it.body.contains("autotester:blame target")));
    // The fetch has not even given up yet.
    assert!(!scene.read("bot.log").contains("cannot start a control"), "{}", scene.read("bot.log"));
}

#[test]
fn a_retest_rebuilds_artifacts_that_are_gone() {
    let scene = Scene::new(
        "jobs: [{ name: build, artifacts: [prog], steps: ['touch prog'] },
                { name: board, needs: [build], controls: false, steps: ['test -e prog -a -e $SCENE/mended'] }]",
    );
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    scene.runs();
    std::fs::remove_dir_all(scene.path("state/attempts")).unwrap();
    scene.write("mended", "");
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request board", "pull_request build"]);
    assert_eq!(verdict(&pull), "success");
}
