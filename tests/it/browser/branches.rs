//! The pages of branches and of machine time.

use std::collections::BTreeSet;

use autotester::demo::Commit;
use rusqlite::Connection;

use super::{Browser, ENTER};
use crate::blame::unsound;
use crate::branches::{held_batch, sound_branch, watched};
use crate::culprits;
use crate::machine_time::take_ten_minutes;
use crate::scene::*;
use crate::web::HOSTILE;

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_open_page_follows_a_search_to_its_culprit_whose_hostile_subject_stays_text() {
    let scene = sound_branch();
    scene.repo.commit("main", Commit::from([("README", "more\n")]).message("Explain the solver's options"));
    let culprit = scene.repo.commit("main", Commit::from([("base.c", unsound("lost"))]).message(HOSTILE));
    culprits::history(&scene.repo, 4, 9, ("", ""));
    culprits::hold_search(&scene);
    let browser = Browser::open(&scene);
    browser.go("/branches");
    browser.eval("window.isTheSamePage = true");
    assert_has(&browser.text(".search"), "6 suspects are left. Trying build at");
    assert_eq!((browser.texts("tr.suspect").len(), browser.texts("tr.culprit").len()), (6, 0));
    browser.screenshot("branches-search");

    scene.remove("hold");
    scene.settle();
    browser.wait_for("tr.culprit", &culprit[..7]);
    assert_eq!(browser.eval("window.isTheSamePage"), true);
    assert_eq!(browser.text("tr.culprit .subject"), HOSTILE);
    assert_eq!(browser.texts("tr.suspect, .search"), [""; 0]);
    assert_has(&browser.text(".trace"), &format!("Culprit: {}", &culprit[..7]));
    browser.look_at("branches-culprit");

    browser.tab_to("tr.culprit .dot");
    assert!(browser.is_in_view("tr.culprit .dot"));
    browser.press(ENTER);
    browser.wait_for("h1", "failed");
    assert!(browser.path().starts_with("/attempts/"), "{}", browser.path());
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_batch_goes_from_the_queue_to_the_commits_and_its_saving_to_the_picture() {
    let (scene, _pulls) = held_batch(&["a", "b", "c"]);
    let browser = Browser::open(&scene);
    browser.go("/branches");
    assert_has(&browser.text(".merging"), "Batch of #1, #2, #3. They are being tested together.");
    assert_eq!(browser.texts(".merging .batch .title").len(), 3);
    browser.screenshot("branches-batch");

    take_ten_minutes(&scene);
    browser.wait_for("tbody tr:first-child", "#3");
    assert_eq!(browser.texts(".merging"), [""; 0]);
    let told = browser.eval("document.querySelector('tbody tr .dot.early').title");
    assert_eq!(told, "link: passed on the same tree, in the batch of #1, #2, #3");

    browser.click_on("Machine time");
    assert_has(&browser.text(".purposes"), "Batches");
    assert_has(&browser.text("#saved li:last-child .sum"), "10m");
    let height = "document.querySelector('.daily rect.batch').getBoundingClientRect().height";
    assert!(browser.eval(height).as_f64().unwrap() > 100.0);
    assert_has(browser.eval("document.querySelector('#jobs .stack').ariaLabel").as_str().unwrap(), "Batches 10m");
    browser.look_at("machine-time");
    browser.tab_to("#daily-numbers summary");
    browser.press(ENTER);
    assert_has(&browser.text("#daily-numbers"), "Batches 10m");
    browser.click_on("7 days");
    assert_eq!(browser.text(".periods [aria-current]"), "7 days");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn with_a_hundred_scheduled_jobs_and_no_scripts_a_phone_shows_the_failure_first_and_keeps_the_commits_names() {
    let jobs = r#"
jobs:
  - name: "{{compiler}}-{{backend}}-{{mode}}"
    matrix:
      compiler: [gcc12, gcc13, clang, intel, nvhpc]
      backend: [Serial, OpenMP, Threads, Cuda, HIP]
      mode: [debug, release, asan, coverage]
    on: [schedule]
    schedule: '0 2 * * *'
    steps: 'test $AUTOTESTER_JOB != nvhpc-Cuda-debug'
"#;
    let scene = watched(jobs, "bisect: false");
    scene.settle();
    culprits::history(&scene.repo, 3, 9, ("", ""));
    scene.hub.advance(DAY);
    scene.settle();
    let browser = Browser::without_scripts(&scene);
    browser.go("/branches");
    assert_eq!((browser.texts("thead span").len(), browser.texts(".schedules li").len()), (100, 100));
    for words in ["nvhpc-Cuda-debug", "0 2 * * *", "02:00 UTC", "failed"] {
        assert_has(&browser.text(".schedules li"), words);
    }
    assert_has(&browser.text("tbody th"), "99 passed");
    browser.look_at("branches-wide");
    browser.eval("document.querySelector('.console').scrollIntoView()");
    assert!(browser.is_in_view("tbody .dot.bad"));
    browser.screenshot("branches-wide-phone-table");
    browser.eval("document.querySelector('.console').scrollLeft = 1e6");
    assert!(browser.is_in_view("tbody .subject") && !browser.is_in_view("tbody .dot.bad"));

    browser.fill("main [name=q]", &format!("is:failed{ENTER}"));
    eventually("one job is left", || browser.texts("thead span") == ["nvhpc-Cuda-debug"]);
    browser.go("/machine-time?days=7");
    browser.click_on("Next");
    assert_eq!((browser.texts("#jobs li").len(), browser.text(".periods [aria-current]")), (50, "7 days".into()));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_busy_months_purposes_each_have_a_colour_and_a_name() {
    let scene = watched("jobs: [{ name: build, steps: 'true' }]", "");
    scene.settle();
    let month = "WITH RECURSIVE ago(days) AS (SELECT 0 UNION SELECT days + 1 FROM ago WHERE days < 40)
        INSERT INTO machine_days
        SELECT repos.id, unixepoch() / 86400 - days, job.key, job.value, kind.key, outcome.key, 3,
               kind.value * outcome.value * (1 + days % 7) * length(job.key) * 400
        FROM repos, ago, json_each(?) job,
             json_each(json_object('result', 20, 'cancelled', 2, 'lost', 1)) outcome,
             json_each(json_object('pull_request', 20, 'batch', 4, 'merge_group', 1, 'control', 3, 'bisection', 2,
                 'rerun', 1, 'merged', 3, 'schedule', 6, 'kept_pass', 9, 'shared_job', 4, 'batched_retest', 2)) kind";
    let jobs = serde_json::json!({ "format": "local", "gcc13-Cuda-release": "cluster", HOSTILE: "cluster" });
    Connection::open(scene.path("state/autotester.db")).unwrap().execute(month, [jobs.to_string()]).unwrap();
    let browser = Browser::open(&scene);
    browser.go("/machine-time");
    assert_eq!(browser.text("#jobs b"), HOSTILE);
    assert_eq!(browser.texts("#executors .grow > b"), ["cluster", "local"]);
    let colours = browser.eval("[...document.querySelectorAll('.purposes i')].map(it => getComputedStyle(it).color)");
    assert_eq!(BTreeSet::from_iter(colours.as_array().unwrap().iter().map(|it| it.as_str())).len(), 8);
    assert_eq!(browser.eval("document.querySelectorAll('.daily rect').length"), 30 * 8);
    browser.look_at("machine-time-month");
    browser.eval("document.querySelector('#list').scrollIntoView()");
    browser.screenshot("machine-time-month-phone-jobs");
}
