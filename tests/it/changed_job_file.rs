//! A pull request that changes the repository's own job file: always parsed, and run only by `/autotest try-jobs`.

use autotester::demo::HubPull;

use crate::automerge::AUTOMERGE;
use crate::crash_rig::{grant_inspection, verdict};
use crate::scene::*;

const FILE: &str = "ci.yaml";
const JOBS: &str = "jobs:\n  - { name: build, steps: ['sh old.sh'] }\n  - { name: lint, steps: ['true'] }\n  - { name: docs, steps: ['true'] }\n";
const CHANGED: &str = "jobs:\n  - { name: build, steps: ['sh new.sh'] }\n  - { name: lint, steps: ['true'] }\n  - { name: bench, steps: ['true'] }\n";

fn scene() -> Scene {
    let scene = Scene::new("");
    scene.write("key", "a secret");
    scene.configure("secrets: { KEY: { file: key } }", &format!("automerge: true\njobs_in_repo: {FILE}"));
    scene.repo.commit("main", [(FILE, JOBS), ("old.sh", "true")]);
    scene
}

fn try_jobs(scene: &Scene, pull: &HubPull, user: &str) {
    pull.comment(user, &format!("/autotest try-jobs {}", pull.head()));
    scene.settle();
}

fn ask_for_merge(scene: &Scene, pull: &HubPull) {
    pull.approve("reviewer");
    pull.label("maintainer", AUTOMERGE);
    scene.settle();
}

#[test]
fn one_that_breaks_the_file_is_red_with_its_line_and_is_not_merged() {
    let scene = scene();
    let pull = scene.repo.propose("maintainer", [(FILE, JOBS.replace("lint, steps", "lint, stepz"))]);
    ask_for_merge(&scene, &pull);
    assert_eq!((verdict(&pull).as_str(), pull.is_open(), scene.runs().len()), ("failure", true, 0));
    assert_has(&status_comment(&pull), "ci.yaml:3");
    assert_has(&status_comment(&pull), "stepz");
}

#[test]
fn the_changes_are_listed_and_run_only_when_a_trusted_person_asks() {
    let scene = scene();
    let pull = scene.repo.propose("maintainer", [(FILE, CHANGED), ("old.sh", "false"), ("new.sh", "true")]);
    scene.settle();
    assert_eq!(scene.runs(), ["control build", "pull_request build", "pull_request docs", "pull_request lint"]);
    for part in ["bench", &format!("/autotest try-jobs {}", pull.head())] {
        assert_has(&status_comment(&pull), part);
    }
    try_jobs(&scene, &pull, "triager");
    assert_eq!((verdict(&pull).as_str(), scene.runs().len()), ("failure", 0));

    try_jobs(&scene, &pull, "reviewer");
    assert_eq!(scene.runs(), ["pull_request bench", "pull_request build"]);
    assert_eq!(verdict(&pull), "success");
    assert_has(&status_comment(&pull), "reviewer");
    assert_has(&pull.statuses()[TESTS].description, "its own job file");

    // It lasts through the queue's retest.
    scene.repo.commit("main", [("README", "moved\n")]);
    ask_for_merge(&scene, &pull);
    assert_eq!(scene.runs(), ["pull_request bench", "pull_request build", "pull_request lint"]);
    assert!(pull.merge_commit().is_some());
}

#[test]
fn a_trial_ends_with_a_push_and_takes_only_the_present_head() {
    let scene = scene();
    let pull = scene.repo.propose("maintainer", [(FILE, CHANGED), ("new.sh", "true")]);
    scene.settle();
    try_jobs(&scene, &pull, "reviewer");
    let old_head = pull.head();
    assert!(scene.runs().contains(&"pull_request bench".into()));
    pull.push([("kernel.c", "")]);
    let late = pull.comment("reviewer", &format!("/autotest try-jobs {old_head}"));
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request build", "pull_request docs", "pull_request lint"]);
    assert_ne!(pull.reactions(late), ["+1"]);
}

#[test]
fn a_trial_grants_no_inspection_no_secrets_and_no_control_of_its_own_jobs() {
    let scene = scene();
    let jobs = "jobs: [{ name: build, steps: ['false'] }, { name: sign, secrets: [KEY], steps: ['true'] }]";
    let pull = scene.repo.propose("outsider", [(FILE, jobs)]);
    scene.settle();
    try_jobs(&scene, &pull, "reviewer");
    assert_eq!(scene.runs(), [""; 0]);
    grant_inspection(&scene, &pull);
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request build"]);
}

#[test]
fn a_broken_file_on_the_target_is_mended_by_a_pull_request() {
    let scene = scene();
    scene.repo.commit("main", [(FILE, JOBS.replace("steps", "stepz"))]);
    let other = scene.repo.propose("maintainer", [("kernel.c", "")]);
    let mend = scene.repo.propose("maintainer", [(FILE, JOBS)]);
    ask_for_merge(&scene, &mend);
    assert_eq!([verdict(&other), verdict(&mend)], ["error"; 2]);
    assert_has(&status_comment(&mend), "try-jobs");
    try_jobs(&scene, &mend, "maintainer");
    assert!(mend.merge_commit().is_some());
    scene.settle();
    assert_eq!(verdict(&other), "success");
}

#[test]
fn a_trial_is_refused_where_the_operator_has_the_file() {
    let scene = Scene::new("jobs: [{ name: build, steps: ['true'] }]");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    try_jobs(&scene, &pull, "maintainer");
    assert_eq!((scene.runs().len(), posts(&pull).len()), (1, 1));
    assert_has(&posts(&pull)[0], "job file");
}
