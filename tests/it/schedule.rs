//! Scheduled runs on the target, and the issue that tracks their failures.

use crate::blame::{SOUND, unsound};
use crate::scene::*;

const JOBS: &str =
    "jobs: [{ name: build, on: [pull_request, schedule], schedule: '0 2 * * *', steps: ['cc -fsyntax-only *.c'] }]";

/// Puts `code` on the target, and lets the schedule fire.
fn night(scene: &Scene, code: &str) {
    scene.repo.commit("main", [("base.c", code)]);
    scene.hub.advance(DAY);
    scene.settle();
    assert_eq!(scene.runs(), ["schedule build"]);
}

/// The bot has had its first look at noon, so that the seconds which a test takes never cross the schedule.
fn watched(scene: Scene) -> Scene {
    let into_day = scene.hub.clock().now().as_second().unsigned_abs() % DAY.as_secs();
    scene.hub.advance(DAY + 12 * HOUR - std::time::Duration::from_secs(into_day));
    scene.settle();
    assert_eq!(scene.runs(), [""; 0]);
    scene
}

#[test]
fn one_issue_is_kept_current_and_closed_when_the_branch_is_green() {
    let scene = watched(Scene::with_rules(JOBS, "bisect: false"));
    night(&scene, SOUND);
    assert_eq!(scene.repo.issues().len(), 0);
    night(&scene, &unsound("first"));
    assert_has(&scene.repo.issues()[0].body, "first");

    scene.kill_bot();
    night(&scene, &unsound("second"));
    let [issue] = &scene.repo.issues()[..] else { panic!("there is not one issue") };
    assert!(issue.is_open() && issue.body.contains("second") && !issue.body.contains("use_first"), "{}", issue.body);

    scene.hub.clear_log();
    scene.kill_bot();
    scene.settle();
    assert_eq!((scene.runs().len(), scene.hub.writes().len()), (0, 0));

    night(&scene, SOUND);
    let [issue] = &scene.repo.issues()[..] else { panic!("there is not one issue") };
    assert!(!issue.is_open());
    assert_has(&issue.body, "pass again");
}

#[test]
fn missed_nights_make_one_run_and_jobs_may_come_from_the_branch() {
    let scene = Scene::with_rules(JOBS, "jobs_in_repo: jobs.yaml");
    scene.repo.commit("main", [("jobs.yaml", JOBS)]);
    let scene = watched(scene);
    scene.hub.advance(3 * DAY);
    night(&scene, SOUND);
}

#[test]
fn a_scheduled_run_serves_as_a_control() {
    let scene = watched(Scene::new(JOBS));
    night(&scene, &unsound("old"));
    let pull = scene.repo.propose("maintainer", [("new.c", SOUND)]);
    scene.settle();
    assert_eq!(blames(&pull), ["target"]);
    assert_eq!(scene.runs(), ["pull_request build"]);
}

#[test]
fn the_issue_is_closed_when_its_jobs_are_no_longer_scheduled() {
    let scene = watched(Scene::new(JOBS));
    night(&scene, &unsound("first"));
    scene.write("jobs.yaml", "jobs: [{ name: build, steps: make }]");
    scene.kill_bot();
    scene.settle();
    assert!(!scene.repo.issues()[0].is_open());
    assert_has(&scene.repo.issues()[0].body, "no longer scheduled");
}

#[test]
fn a_broken_job_file_does_not_close_the_issue() {
    let scene = Scene::with_rules(JOBS, "jobs_in_repo: jobs.yaml");
    scene.repo.commit("main", [("jobs.yaml", JOBS)]);
    let scene = watched(scene);
    night(&scene, &unsound("first"));
    scene.kill_bot();
    for broken in ["jobs: [", "jobs: {"] {
        scene.repo.commit("main", [("jobs.yaml", broken)]);
        scene.settle();
        assert!(scene.repo.issues()[0].is_open());
    }
}
