//! What `/api/branches` says of commits, culprits, queues and schedules.

use autotester::demo::HubPull;
use serde_json::{Value, json};

use crate::blame::{SOUND, unsound};
use crate::crash_rig::Served;
use crate::scene::*;
use crate::web::get;
use crate::{batches, culprits};

pub const DASHBOARD: &str = "dashboard: { listen: '127.0.0.1:0' }";

pub fn watched(jobs: &str, rules: &str) -> Scene {
    let scene = Scene::new(jobs);
    scene.configure(DASHBOARD, rules);
    scene
}

/// One in which the search for a culprit can be held, and `main` has passed.
pub fn sound_branch() -> Scene {
    let scene = culprits::passed(&culprits::jobs(), "", &[]);
    scene.configure(DASHBOARD, "");
    scene
}

/// Pull requests that define these names, and whose batch is held.
pub fn held_batch(names: &[&str]) -> (Scene, Vec<HubPull>) {
    let (scene, pulls) = batches::passed("", "", names);
    scene.configure(DASHBOARD, "automerge: true\nmerge_batch: 8");
    batches::hold_batch(&scene, &pulls);
    scene.poll();
    (scene, pulls)
}

#[track_caller]
pub fn api(scene: &Scene, path: &str) -> Value {
    let answer = get(scene.dashboard(), &format!("/api/{path}"));
    assert_eq!(answer.status, 200, "{}", answer.body);
    serde_json::from_str(&answer.body).unwrap()
}

fn main_branch(scene: &Scene) -> Value {
    api(scene, "branches")["branches"][0].take()
}

/// This field of each item.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn every_first_parent_has_a_row_and_only_the_runs_that_took_place_fill_it() {
    let scene = sound_branch();
    let commits = culprits::broken_history(&scene, 45, 20);
    culprits::blocked(&scene);
    scene.dashboard();
    scene.hub.clear_log();
    let branch = main_branch(&scene);
    let older = api(&scene, "branches?branch=example/kernels:main&skip=40")["branches"][0].take();
    assert_eq!((&branch["next"], &older["next"], scene.hub.requests().len()), (&json!(40), &Value::Null, 0));

    let rows = [&branch, &older].map(|it| it["commits"].as_array().unwrap().clone()).concat();
    let history = scene.repo.git(&["rev-list", "--first-parent", "main"]);
    assert_eq!(each(&json!(rows), "commit"), json!(Vec::from_iter(history.lines())));
    for row in &rows {
        let commit = row["commit"].as_str().unwrap();
        let is_broken = commits[20..].iter().any(|broken| broken == commit);
        let state = scene.read("tried").contains(commit).then_some(if is_broken { "failed" } else { "passed" });
        assert_eq!(each(&row["results"], "state"), json!(state.as_slice()), "{commit}");
        assert_eq!(row["mark"], json!((commit == commits[20]).then_some("culprit")));
    }
    assert_eq!(branch["breakages"][0]["culprit"]["commit"], commits[20]);
    let status = scene.command(&["status"]).output().unwrap().stdout;
    assert_has(&String::from_utf8_lossy(&status), branch["health"].as_str().unwrap());
}

#[test]
fn a_pull_requests_result_shows_only_on_its_very_tree_and_for_jobs_that_read_no_more() {
    let scene = watched("jobs: [{ name: build, steps: 'true' }, { name: log, history: true, steps: 'true' }]", "");
    let [first, second] = ["a.c", "b.c"].map(|file| scene.repo.propose("maintainer", [(file, "")]));
    scene.settle();
    first.merge("maintainer");
    second.merge("maintainer");
    scene.repo.propose("maintainer", [("c.c", "")]);
    scene.settle();
    let commits = main_branch(&scene)["commits"].take();
    assert_eq!([&commits[0]["pull"]["number"], &commits[1]["pull"]["number"]], [2, 1]);
    assert_eq!(commits[0]["results"], json!([]));
    assert_eq!(each(&commits[1]["results"], "job"), json!(["build"]));
    assert_eq!(commits[1]["results"][0]["is_before_merge"], true);
}

#[test]
fn a_pass_with_a_dependencys_earlier_commits_does_not_make_the_tip_green() {
    let scene = Scene::new("jobs: [{ name: build, steps: 'cc -fsyntax-only $CORE_PATH/*.c' }]");
    let core = scene.hub.create_repo("example/core", [("core.c", SOUND)]);
    scene.configure(DASHBOARD, &format!("dependencies: [{{ alias: CORE, url: '{}', ref: main }}]", core.clone_url()));
    scene.repo.propose("maintainer", [("first", "")]);
    scene.settle();
    let commits = culprits::history(&core, 4, 1, ("core.c", &unsound("lost")));
    assert_eq!(blames(&culprits::blocked(&scene)), ["dependency"]);
    let branch = main_branch(&scene);
    let (tip, culprit) = (&branch["commits"][0], &branch["breakages"][0]["culprit"]);
    assert_eq!((&culprit["commit"], &culprit["url"], &tip["mark"]), (&json!(commits[1]), &Value::Null, &Value::Null));
    assert_eq!((&tip["results"][0]["state"], &tip["results"][0]["is_disputed"]), (&json!("failed"), &json!(false)));
}

#[test]
fn the_latest_result_on_a_commit_counts_and_an_earlier_one_that_differs_is_told() {
    let jobs = "jobs: [{ name: night, on: [schedule], schedule: '0 2 * * *', steps: 'test ! -e $SCENE/unlucky' }]";
    let scene = watched(jobs, "jobs_in_repo: jobs.yaml\nbisect: false");
    scene.repo.commit("main", [("jobs.yaml", scene.read("jobs.yaml"))]);
    scene.write("unlucky", "");
    scene.settle();
    let schedule = main_branch(&scene)["schedules"][0].take();
    assert_eq!((&schedule["schedule"], &schedule["last_run"]), (&json!("0 2 * * *"), &Value::Null));
    assert!(schedule["next_at"].as_str().unwrap().ends_with("T02:00:00Z"), "{schedule}");
    for (state, is_disputed) in [("failed", false), ("passed", true)] {
        scene.hub.advance(DAY);
        scene.settle();
        let branch = main_branch(&scene);
        let (result, last_run) = (&branch["commits"][0]["results"][0], &branch["schedules"][0]["last_run"]);
        assert_eq!((&result["state"], &result["is_disputed"]), (&json!(state), &json!(is_disputed)));
        assert_eq!((&last_run["state"], &last_run["attempt"]), (&result["state"], &result["attempt"]));
        let _ = std::fs::remove_file(scene.path("unlucky"));
    }
}

#[test]
fn the_groups_of_githubs_queue_are_listed_until_they_are_merged() {
    let jobs = "jobs: [{ name: link, steps: 'while [ -e $SCENE/hold ]; do sleep 0.05; done' }]";
    let scene = watched(jobs, "github_merge_queue: true");
    scene.repo.require_merge_queue("main", "merge");
    scene.repo.require_checks(autotester::demo::RuleKind::Ruleset, &[TESTS]);
    let pulls = ["a.c", "b.c"].map(|file| scene.repo.propose("maintainer", [(file, "")]));
    scene.settle();
    scene.write("hold", "");
    pulls.iter().for_each(|pull| pull.enqueue("maintainer"));
    scene.poll();
    assert_eq!(each(&main_branch(&scene)["groups"], "members"), json!([[1], [1, 2]]));
    assert_has(&get(scene.dashboard(), "/branches").body, "Group of #1, #2");
    scene.remove("hold");
    scene.settle();
    scene.settle();
    assert_eq!(main_branch(&scene)["groups"], json!([]));
}

#[test]
fn only_tested_branches_are_listed_and_odd_parameters_do_no_harm() {
    let scene = watched("jobs: [{ name: build, steps: 'true' }]", "branches: ['release/*']");
    scene.repo.set_branch("release/1", &scene.repo.tip("main"));
    scene.repo.set_branch("fix", &scene.repo.tip("main"));
    scene.repo.commit("fix", [("fix.c", "")]);
    scene.repo.open_pull("maintainer", &scene.repo, "fix", "release/1");
    scene.settle();
    assert_eq!(each(&api(&scene, "branches?skip=1e3&branch=")["branches"], "name"), json!(["release/1"]));
    assert_has(&get(scene.dashboard(), &format!("/branches?skip={}", usize::MAX)).body, "No older commit");
    assert_eq!(get(scene.dashboard(), "/branches?branch=example/kernels:main").status, 404);
}

#[test]
fn serve_follows_a_branch_that_no_pull_request_has_it_fetch() {
    let scene = Scene::new("jobs: [{ name: build, steps: 'true' }]");
    scene.configure(&format!("{DASHBOARD}\npoll_interval: 1s"), "");
    let _bot = Served::start(&scene);
    let address = || scene.read("bot.log").split_once("dashboard is at http://")?.1.split_once('/')?.0.parse().ok();
    eventually("it serves", || address().is_some());
    for file in ["a.c", "b.c"] {
        let commit = scene.repo.commit("main", [(file, "")]);
        eventually("the commit is listed", || get(address().unwrap(), "/api/branches").body.contains(&commit));
    }
}
