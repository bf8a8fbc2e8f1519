//! Where machine time went and what was saved, in the JSON and in the metrics.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::branches::{DASHBOARD, api, each, held_batch, sound_branch, watched};
use crate::crash_rig::HOLD;
use crate::culprits;
use crate::scene::*;
use crate::web::get;

/// Rounded, so that the seconds which a test takes do not show.
fn tens_of_minutes(hours: &Value) -> i64 {
    (hours.as_f64().unwrap() * 6.0).round() as i64
}

fn metric(scene: &Scene, start: &str) -> f64 {
    let metrics = get(scene.dashboard(), "/metrics").body;
    let line = metrics.lines().find(|line| line.starts_with(&format!("autotester_{start}")));
    line.unwrap_or_else(|| panic!("no {start} in:\n{metrics}")).rsplit(' ').next().unwrap().parse().unwrap()
}

fn await_running(scene: &Scene) {
    eventually("a job runs", || {
        scene.poll();
        api(scene, "overview")["executors"][0]["active"][0]["state"] == "running"
    });
}

/// Lets the job that waits for the file `go` take ten minutes.
pub fn take_ten_minutes(scene: &Scene) {
    await_running(scene);
    scene.hub.advance(10 * MINUTE);
    scene.write("go", "");
    scene.settle();
}

#[test]
fn controls_and_bisections_are_told_apart_and_every_run_counts_once() {
    let scene = sound_branch();
    culprits::broken_history(&scene, 4, 1);
    culprits::blocked(&scene);
    scene.kill_bot();
    scene.settle();
    let time = api(&scene, "machine-time?days=many");
    assert_eq!(time["purposes"].as_object().unwrap().len(), 3);
    assert!(["pull_request", "control", "bisection"].iter().all(|it| time["purposes"][it].is_f64()), "{time}");
    assert_eq!(time["attempts"], 1 + scene.runs().len());
    assert_eq!(time["days"].as_array().unwrap().len(), 30);
    assert_eq!((each(&time["jobs"], "name"), each(&time["executors"], "name")), (json!(["build"]), json!(["local"])));
    let of_health = api(&scene, "health")["jobs"][0]["machine_hours"].as_f64().unwrap();
    assert!((time["machine_hours"].as_f64().unwrap() - of_health).abs() < 1e-9, "{of_health} against {time}");
}

#[test]
fn kept_and_shared_passes_save_their_time_and_the_counters_outlast_retention() {
    let jobs = r#"
jobs:
  - { name: 'tools "a\b"', checkout: false, steps: 'true' }
  - { name: slow, needs: 'tools*', paths_ignore: [notes], steps: 'HOLD' }
"#;
    let scene = watched(&jobs.replace("HOLD", HOLD), "");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    eventually("the slow job starts", || {
        scene.poll();
        scene.read("runs").contains("slow")
    });
    take_ten_minutes(&scene);
    assert_eq!(api(&scene, "machine-time")["saved"]["kept_passes"]["runs"], 0);
    pull.push([("notes", "")]);
    scene.settle();
    let saved = api(&scene, "machine-time")["saved"].take();
    assert_eq!([&saved["kept_passes"]["runs"], &saved["shared_jobs"]["runs"]], [1, 1]);
    assert_eq!(tens_of_minutes(&saved["kept_passes"]["machine_hours"]), 1);

    scene.remove("go");
    pull.push([("more.c", "")]);
    await_running(&scene);
    scene.hub.advance(20 * MINUTE);
    pull.close("maintainer");
    scene.settle();
    let time = api(&scene, "machine-time");
    assert_eq!(["machine_hours", "cancelled_hours", "lost_hours"].map(|it| tens_of_minutes(&time[it])), [3, 2, 0]);
    assert_eq!(time["saved"], saved, "a cancelled round has saved nothing");

    let of_job = |job| format!(r#"repository="example/kernels",ci_job="{job}",executor="local""#);
    let counters = [
        format!(r#"machine_seconds_total{{{},purpose="pull_request",outcome="result"}}"#, of_job("slow")),
        format!(r#"saved_seconds_total{{{},by="kept_pass"}}"#, of_job("slow")),
        format!(r#"saved_seconds_total{{{},by="shared_job"}}"#, of_job(r#"tools \"a\\b\""#)),
    ];
    let read = || counters.each_ref().map(|counter| metric(&scene, counter));
    let before = read();
    assert!(before[0] >= 600.0 && before[1] == before[0], "{before:?}");
    scene.kill_bot();
    scene.hub.advance(200 * DAY);
    let database = Connection::open(scene.path("state/autotester.db")).unwrap();
    eventually("retention has dropped the days", || {
        scene.settle();
        database.query_row("SELECT count(*) = 0 FROM machine_days", [], |row| row.get(0)).unwrap()
    });
    assert_eq!(read(), before);
}

#[test]
fn a_batch_saves_the_retests_of_all_but_its_first_member_less_its_own_run() {
    let (scene, pulls) = held_batch(&["a", "b", "c", "d"]);
    take_ten_minutes(&scene);
    assert!(pulls.iter().all(|pull| !pull.is_open()));
    scene.kill_bot();
    scene.settle();
    let saved = api(&scene, "machine-time")["saved"].take();
    assert_eq!((&saved["batched_retests"]["runs"], tens_of_minutes(&saved["batch_hours"])), (&json!(3), 2));
    assert_eq!((metric(&scene, "batch_saved_seconds") / 600.0).round(), 2.0);
}

#[test]
fn a_batch_that_fails_costs() {
    let (scene, _pulls) = held_batch(&["a", "a"]);
    take_ten_minutes(&scene);
    let saved = api(&scene, "machine-time")["saved"].take();
    assert_eq!((&saved["batched_retests"]["runs"], tens_of_minutes(&saved["batch_hours"])), (&json!(0), -1));
    assert_has(&get(scene.dashboard(), "/machine-time").body, r#"class="sum bad">cost 1"#);
}

#[test]
fn the_time_that_the_released_version_stored_is_counted() {
    let scene = Scene::new("jobs: [{ name: build, steps: 'true' }]");
    scene.configure(DASHBOARD, "");
    fs::create_dir(scene.path("state")).unwrap();
    let database = Connection::open(scene.path("state/autotester.db")).unwrap();
    database.execute_batch(include_str!("fixtures/state/1.sql")).unwrap();
    let count = |sql| database.query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap();
    let ran = count("SELECT count(*) FROM attempts WHERE ended_at IS NOT NULL AND data ->> 'started_at' IS NOT NULL");
    database.execute("UPDATE rounds SET ended_at = started_at WHERE ended_at IS NULL", []).unwrap();
    scene.with_bot(|_| ());
    assert!(ran > 10);
    assert_eq!(count("SELECT sum(runs) FROM machine_totals WHERE kind NOT IN ('kept_pass', 'shared_job')"), ran);
}

#[test]
fn reruns_of_cases_and_the_jobs_after_a_merge_and_on_schedule_have_purposes_of_their_own() {
    let jobs = r#"
jobs:
  - name: unit
    controls: false
    steps: 'printf "1..1\nnot ok 1 gemm\n" >out.tap; false'
    results: [{ format: tap, path: out.tap }]
    rerun: { run: 'printf "1..1\nnot ok 1 gemm\n" >out.tap; false', times: 2 }
  - { name: later, on: [merged, schedule], schedule: '0 2 * * *', steps: 'true' }
"#;
    let scene = watched(jobs, "");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    pull.merge("maintainer");
    scene.hub.advance(DAY);
    scene.settle();
    let purposes = api(&scene, "machine-time")["purposes"].take();
    assert!(["pull_request", "rerun", "merged", "schedule"].iter().all(|it| purposes[it].is_f64()), "{purposes}");
}
