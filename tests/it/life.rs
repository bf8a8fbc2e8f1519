//! A pull request's life after inspection: waiting, merging, cancelling, retrying, ageing and review.

use autotester::demo::{Commit, HubPull, Intercept, Reply};

use crate::scene::*;

const PASSING: &str = "jobs: [{ name: build, steps: ['true'] }]";

/// Runs until the scene has a file `go`, or is gone.
pub const HELD: &str = "jobs: [{ name: build, steps: ['echo $$ >> $SCENE/pids; until [ -e $SCENE/go ] || [ ! -d $SCENE ]; do sleep 0.05; done'] }]";

fn proposed(jobs: &str, rules: &str) -> (Scene, HubPull) {
    let scene = Scene::with_rules(jobs, rules);
    let pull = scene.repo.propose("maintainer", [("src/kernel.c", "int gemm;\n")]);
    (scene, pull)
}

/// Starts the held job, and returns whether it still runs.
pub fn start_held(scene: &Scene) -> impl Fn() -> bool + use<> {
    scene.write("pids", "");
    scene.poll();
    eventually("the job runs", || scene.read("pids").ends_with('\n'));
    let status = format!("/proc/{}/status", scene.read("pids").trim());
    move || std::fs::read_to_string(&status).is_ok_and(|status| !status.contains("zombie"))
}

#[test]
fn a_poll_with_nothing_new_writes_nothing_and_is_not_billed() {
    let (scene, _) = proposed("jobs: [{ name: build, steps: ['test ! -e broken'] }]", "");
    scene.repo.propose("maintainer", [("broken", "")]);
    scene.repo.propose("outsider", [("a", "a")]);
    (0..3).for_each(|_| scene.settle());
    scene.hub.clear_log();
    scene.settle();
    assert_eq!(scene.hub.billed(), 0);
    scene.kill_bot();
    scene.hub.advance(HOUR);
    scene.settle();
    assert_eq!(scene.hub.writes().len(), 0);
}

#[test]
fn a_first_start_replays_nothing_and_lets_the_idle_sleep() {
    let scene = Scene::new(PASSING);
    let idle = scene.repo.propose("maintainer", [("a", "a")]);
    scene.hub.advance(15 * DAY);
    let pull = scene.repo.propose("outsider", [("b", "b")]);
    let old = pull.comment("maintainer", &format!("/autotest inspect {}\n/autotest help", pull.head()));
    scene.settle();
    assert_eq!((scene.runs().len(), pull.reactions(old).len(), posts(&pull).len()), (0, 0, 0));
    assert_eq!((idle.comments().len(), idle.statuses().len()), (0, 0));

    idle.comment("maintainer", "Back to this.");
    scene.settle();
    assert_eq!(states(&idle)[1], "success");

    pull.comment("maintainer", "/autotest help");
    scene.kill_bot();
    std::fs::remove_dir_all(scene.path("state")).unwrap();
    scene.settle();
    assert_eq!((pull.comments().len(), posts(&pull).len()), (3, 0));
}

#[test]
fn jobs_see_the_merge_with_the_live_tip_and_the_documented_variables() {
    let jobs = "jobs: [{ name: build, steps: ['env > $SCENE/env; git rev-parse HEAD^1 HEAD^2 > $SCENE/parents; cat src/kernel.c late $KOKKOS_PATH/core.h'] }]";
    let (scene, pull) = proposed(jobs, "");
    let dependency = scene.hub.create_repo("example/kokkos", [("core.h", "")]);
    scene.configure("", &format!("dependencies: [{{ alias: KOKKOS, url: '{}', ref: main }}]", dependency.clone_url()));
    let tip = scene.repo.commit("main", [("late", "")]);
    ["bug", "AT: AUTOMERGE", "gpu"].iter().for_each(|label| pull.label("maintainer", label));
    scene.settle();
    assert_eq!(states(&pull)[1], "success");
    assert_eq!(scene.read("parents"), format!("{tip}\n{}\n", pull.head()));
    let (env, head, url, pinned) = (scene.read("env"), pull.head(), scene.repo.clone_url(), dependency.tip("main"));
    let wanted = format!(
        "KERNELS_SOURCE_SHA={head} KERNELS_SOURCE_BRANCH=change-1 KERNELS_TARGET_SHA={tip} KERNELS_TARGET_BRANCH=main \
         KERNELS_TARGET_REPO={url} PULLREQUESTNUM=1 PR_LABELS=bug;gpu TEST_REPO_ALIAS=KERNELS KOKKOS_SOURCE_SHA={pinned}"
    );
    wanted.split(' ').for_each(|line| assert_has(&env, &format!("{line}\n")));
    assert!(!env.contains("CARGO_MANIFEST_DIR"), "the bot's own environment got through");
}

#[test]
fn submodules_come_from_the_targets_urls() {
    let scene = Scene::with_rules("jobs: [{ name: build, steps: ['grep genuine lib/lib.h'] }]", "submodules: true");
    let library = scene.hub.create_repo("example/lib", [("lib.h", "genuine")]);
    let modules = |url: &str| format!("[submodule \"lib\"]\npath = lib\nurl = {url}\n");
    scene.repo.commit(
        "main",
        Commit::default().file(".gitmodules", modules(&library.clone_url())).submodule("lib", &library.tip("main")),
    );
    let pull = scene.repo.propose("maintainer", [(".gitmodules", modules("../nowhere.git"))]);
    scene.settle();
    assert_eq!(states(&pull)[1], "success");
}

#[test]
fn a_conflict_names_its_files_and_runs_nothing_until_it_is_gone() {
    let (scene, pull) = proposed(PASSING, "");
    scene.repo.commit("main", [("src/kernel.c", "int gemv;\n")]);
    scene.settle();
    insta::assert_snapshot!("conflict", steady(&status_comment(&pull)));
    for n in 0..6 {
        scene.repo.commit("main", [("other", n.to_string())]);
        scene.settle();
    }
    assert_eq!((scene.runs().len(), &*states(&pull)[1], posts(&pull).len()), (0, "failure", 1));
    scene.repo.commit("main", Commit::default().remove("src/kernel.c"));
    scene.settle();
    assert_eq!(states(&pull)[1], "success");
}

#[test]
fn a_draft_gets_no_writes_and_work_in_progress_waits() {
    let (scene, pull) = proposed(PASSING, "");
    pull.set_draft("maintainer", true);
    scene.settle();
    assert_eq!(scene.hub.writes().len(), 0);
    pull.label("maintainer", "at: wip");
    pull.set_draft("maintainer", false);
    scene.settle();
    assert_has(&status_comment(&pull), "remove `AT: WIP`");
    assert_eq!((scene.runs().len(), &*states(&pull)[1]), (0, "pending"));
    pull.unlabel("maintainer", "at: wip");
    scene.settle();
    assert_eq!(states(&pull)[1], "success");
}

#[test]
fn a_push_a_hold_a_retarget_and_a_close_each_end_the_running_job() {
    let (scene, pull) = proposed(HELD, "branches: [main]");
    scene.repo.set_branch("untested", &scene.repo.tip("main"));
    let runs = start_held(&scene);
    pull.push([("a", "a")]);
    let mut successor = start_held(&scene);
    eventually("the superseded job has ended", || !runs());
    type Deed<'a> = &'a dyn Fn();
    let stops: [(Deed, Deed, &str); 3] = [
        (&|| pull.label("maintainer", "AT: WIP"), &|| pull.unlabel("maintainer", "AT: WIP"), "work in progress"),
        (&|| pull.retarget("maintainer", "untested"), &|| pull.retarget("maintainer", "main"), "are not tested"),
        (&|| pull.close("maintainer"), &|| pull.reopen("maintainer"), "Closed"),
    ];
    for (stop, resume, headline) in stops {
        stop();
        scene.settle();
        assert!(!successor());
        assert_has(&status_comment(&pull), headline);
        assert_eq!(states(&pull)[1], "pending");
        resume();
        successor = start_held(&scene);
    }
    scene.write("go", "");
    scene.settle();
    assert_eq!((scene.runs().len(), &*states(&pull)[1], posts(&pull).len()), (5, "success", 0));
}

#[test]
fn a_pull_request_that_github_deletes_counts_as_closed() {
    let (scene, pull) = proposed(HELD, "");
    let runs = start_held(&scene);
    pull.close("maintainer");
    scene.hub.set_hook(|request| match request.path.contains("/pulls/1") || request.path.contains("/issues/") {
        true => Intercept::Instead(Reply::error(404, "Not Found")),
        false => Intercept::Proceed,
    });
    scene.settle();
    assert!(!runs());
}

#[test]
fn a_job_outlives_the_bot_and_a_retest_waits_for_it() {
    let (scene, pull) = proposed(HELD, "");
    let runs = start_held(&scene);
    scene.kill_bot();
    pull.label("triager", "AT: RETEST");
    scene.poll();
    assert!(runs());
    assert_has(&status_comment(&pull), "The retest that was asked for follows this round.");
    assert_eq!(pull.labels(), ["AT: RETEST"]);
    scene.write("go", "");
    scene.settle();
    assert_eq!((scene.runs().len(), &*states(&pull)[1], pull.labels().len()), (2, "success", 0));
}

#[test]
fn a_failed_round_is_retried_once_by_itself_and_announced_once() {
    let jobs = "jobs: [{ name: good, steps: ['true'] }, { name: bad, steps: ['false'] }]";
    let (scene, pull) = proposed(jobs, "controls: false");
    scene.settle();
    assert_has(&status_comment(&pull), "The failed jobs are retried at");
    assert_eq!(scene.runs().len(), 2);
    for (wait, reruns) in [(2 * HOUR, &[][..]), (HOUR, &["pull_request bad"]), (DAY, &[])] {
        scene.hub.advance(wait);
        scene.settle();
        assert_eq!(scene.runs(), reruns);
    }
    assert_eq!((&*states(&pull)[1], posts(&pull).len()), ("failure", 1));
}

#[test]
fn a_pass_goes_stale_when_the_target_moves_and_stays_so() {
    let (scene, pull) = proposed(PASSING, "stale_on_target_change: true");
    scene.settle();
    let tested = scene.repo.tip("main");
    scene.repo.commit("main", [("other", "")]);
    scene.kill_bot();
    scene.settle();
    scene.repo.set_branch("main", &tested);
    pull.unlabel("maintainer", "AT: STALE");
    scene.settle();
    assert_eq!((&*states(&pull)[1], pull.labels()), ("pending", vec!["AT: STALE".into()]));
    assert_eq!(pull.checks().last().unwrap().state, "action_required");
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    assert_eq!((&*states(&pull)[1], pull.labels().len(), scene.runs().len()), ("success", 0, 2));
}

#[test]
fn only_trusted_others_approve_and_only_the_head_that_they_saw() {
    let (scene, pull) = proposed(PASSING, "");
    let review = || {
        scene.settle();
        pull.statuses()[REVIEW].description.clone()
    };
    for user in ["maintainer", "outsider", "triager"] {
        pull.approve(user);
    }
    assert_eq!(review(), "Waiting for review: 0 of 1 approvals");
    pull.approve("reviewer");
    pull.review("outsider", "CHANGES_REQUESTED");
    pull.review("reviewer", "COMMENTED");
    assert_eq!(review(), "Approved by reviewer");
    pull.push([("a", "a")]);
    pull.move_reviews_to_head();
    assert_eq!(review(), "Waiting for review: 0 of 1 approvals");
    let objection = pull.review("reviewer", "CHANGES_REQUESTED");
    assert_eq!((&*review(), &*states(&pull)[2]), ("Changes requested by reviewer", "pending"));
    pull.dismiss_review(objection);
    assert_eq!(review(), "Waiting for review: 0 of 1 approvals");
}

#[test]
fn needs_path_filters_and_optional_jobs_decide_what_runs_and_what_counts() {
    let jobs = "
defaults: { controls: false }
jobs:
  - { name: format, paths: ['src/**'], steps: ['test ! -e src/ugly.c'] }
  - { name: build, paths: ['src/**'], needs: [format], steps: ['true'] }
  - { name: extra, paths: ['src/**'], required: false, steps: ['false'] }
  - { name: nightly, on: [command], steps: ['false'] }";
    let (scene, pull) = proposed(jobs, "");
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request build", "pull_request extra", "pull_request format"]);
    assert_eq!((&*states(&pull)[1], posts(&pull).len()), ("success", 0));
    insta::assert_snapshot!("optional_failure", steady(status_comment(&pull).split("<details>").next().unwrap()));

    let ugly = scene.repo.propose("maintainer", [("src/ugly.c", "")]);
    let docs = scene.repo.propose("maintainer", [("docs/index.md", "")]);
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request extra", "pull_request format"]);
    assert_has(&status_comment(&ugly), "needs format, which did not pass");
    assert_has(&status_comment(&docs), "Nothing to test");
    assert_eq!([&states(&ugly)[1], &states(&docs)[1]], ["failure", "success"]);
}

#[test]
fn jobs_in_the_repository_come_from_the_target_and_a_broken_file_is_reported() {
    let scene = Scene::with_rules("", "jobs_in_repo: ci/jobs.yaml");
    scene.repo.commit("main", [("ci/jobs.yaml", "jobs:\n  - name: build\n    stpes: [make]\n")]);
    let pull = scene.repo.propose("maintainer", [("ci/other.yaml", ""), ("a", "a")]);
    scene.settle();
    assert_has(&status_comment(&pull), "ci/jobs.yaml:3");
    assert_eq!(states(&pull)[1], "error");

    let utf16 = "\u{feff}jobs:\r\n  - { name: build, steps: ['true'] }\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    scene.repo.commit("main", [("ci/jobs.yaml", Vec::from_iter(utf16))]);
    let rewriter = scene.repo.propose("maintainer", [("ci/jobs.yaml", "jobs: [{ name: own, steps: ['true'] }]")]);
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request build"; 2]);
    assert_eq!([&states(&pull)[1], &states(&rewriter)[1]], ["success"; 2]);
}

#[test]
fn pull_requests_that_share_a_head_show_the_worst_of_the_inspected() {
    let (scene, pull) = proposed("jobs: [{ name: build, controls: false, steps: ['test ! -e poison'] }]", "");
    scene.repo.set_branch("release", &scene.repo.tip("main"));
    scene.repo.commit("release", [("poison", "")]);
    let fork = scene.repo.fork("outsider");
    fork.set_branch("copy", &pull.head());
    scene.repo.open_pull("outsider", &fork, "copy", "main");
    scene.settle();
    assert_eq!(states(&pull)[..2], ["success"; 2]);
    let backport = scene.repo.open_pull("maintainer", &scene.repo, &pull.branch(), "release");
    scene.settle();
    assert_eq!(states(&pull)[1], "failure");
    backport.close("maintainer");
    scene.settle();
    assert_eq!(states(&pull)[1], "success");
}

#[test]
fn an_advisory_bot_only_comments() {
    let (scene, pull) = proposed("jobs: [{ name: build, steps: ['false'] }]", "advisory: true\nnotify: false");
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    assert_has(&status_comment(&pull), "advisory");
    assert!(scene.hub.writes().iter().all(|write| write.request.path.contains("/comments")));
    assert_eq!(pull.comments().len(), 1);
}

#[test]
fn renamed_labels_and_statuses_are_used() {
    let (scene, pull) = proposed(PASSING, "labels: { retest: again }\nstatuses: { tests: lab }");
    scene.settle();
    pull.label("maintainer", "again");
    scene.settle();
    assert_eq!((scene.runs().len(), &*pull.statuses()["lab"].state, pull.labels().len()), (2, "success", 0));
}

#[test]
fn pull_requests_take_turns_at_a_scarce_slot() {
    let setup = "echo $PULLREQUESTNUM >> $SCENE/order; until [ -e $SCENE/go ] || [ ! -d $SCENE ]; do sleep 0.05; done";
    let (scene, _) = proposed("jobs: [{ name: build, matrix: { n: [1, 2, 3] }, steps: ['true'] }]", "");
    scene.configure(
        &format!("executors: {{ local: {{ kind: local, slots: 1, sandbox: none, setup: '{setup}' }} }}"),
        "",
    );
    scene.poll();
    scene.repo.propose("maintainer", [("a", "a")]);
    scene.poll();
    scene.write("go", "");
    scene.settle();
    assert_eq!(scene.read("order").replace('\n', ""), "121212");
}
