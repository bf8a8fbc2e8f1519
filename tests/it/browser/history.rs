//! The lists of rounds and tests, and Health.

use serde_json::json;

use super::{Browser, ENTER};
use crate::lists::{LISTING_JOBS, ODD_CASE, flake, mend_and_merge, project, repeat};
use crate::reruns::{HARNESS, JOBS};
use crate::scene::*;
use crate::web::HOSTILE;

fn filter(browser: &Browser, words: &str) {
    browser.eval("window.isTheOldPage = true");
    browser.fill("#list input[name=q]", &format!("{words}{ENTER}"));
    eventually("the filtered page is there", || {
        browser.eval("!window.isTheOldPage && document.readyState == 'complete'") == true
    });
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_old_round_of_a_merged_pull_request_is_reached_by_paging_or_by_its_cause() {
    let scene = project();
    mend_and_merge(&scene);
    repeat(&scene, 15);
    scene.repo.propose("maintainer", [("cases/dot", "fail")]).describe(HOSTILE, "");
    scene.settle();
    let browser = Browser::without_scripts(&scene);
    browser.go("/");
    browser.click(".top a[href$=rounds]");
    assert_eq!(browser.texts("#list .title").len(), 50);
    assert_eq!(browser.text("#list .title"), HOSTILE);
    browser.look_at("rounds");

    browser.click("[rel=next]");
    assert_eq!(browser.texts("#list .title").len(), 15);
    assert_eq!(browser.texts("[rel=next]"), [""; 0]);
    browser.click_on("After a merge");
    assert_has(&browser.text("#list li"), "Merge of example/kernels#1015");
    filter(&browser, "#1 lda");
    assert_eq!(browser.texts("#list .title"), ["Über 50% of gemm's time"]);
    browser.tab_to("#list .title");
    browser.press(ENTER);
    eventually("the round opens", || browser.path() == "/rounds/1");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_open_list_of_rounds_gains_the_new_ones() {
    let scene = project();
    let browser = Browser::open(&scene);
    browser.go("/rounds");
    assert_has(&browser.text("#list"), "Nothing has run yet");
    scene.repo.propose("maintainer", [("notes", "")]);
    scene.settle();
    browser.wait_for("#list li", "1 passed");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_number_in_the_overviews_filter_is_a_whole_one() {
    let scene = project();
    scene.repo.propose_many("outsider", 11);
    scene.settle();
    let browser = Browser::open(&scene);
    browser.go("/");
    for words in ["#1", "kernels#1"] {
        filter(&browser, words);
        assert_eq!(browser.texts(".pulls .title").len(), 1, "{words}");
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_flaky_case_has_its_strips_rate_and_duration_and_a_mark_leads_to_its_attempt() {
    let scene = project();
    mend_and_merge(&scene);
    repeat(&scene, 20);
    flake(&scene);
    scene.repo.propose("maintainer", [("cases/dot", "0.9"), (&format!("cases/{ODD_CASE}"), "fail")]);
    scene.settle();
    let browser = Browser::without_scripts(&scene);
    browser.go("/health");
    browser.click("#flaky .title");
    assert_eq!(browser.texts(".cases b bdi"), ["pool"]);
    browser.click_on("All");
    assert_eq!(browser.texts(".cases b bdi")[..2], ["pool", ODD_CASE]);
    let pool = browser.text(".cases li");
    for words in ["flaky, 1.5%", "failed 1 of 66", "Target", "Pull requests", "250 ms when it passes"] {
        assert_has(&pool, words);
    }
    let marks = "[...document.querySelector('.strips').querySelectorAll('dd')].map(strip => strip.children.length)";
    assert_eq!(browser.eval(marks), json!([30, 24]));
    assert_eq!(browser.eval("document.querySelector('.cases polyline').getBBox().width"), 100);
    browser.look_at("tests");

    browser.tab_to(".mark.bad");
    browser.press(ENTER);
    eventually("the attempt opens", || browser.path().starts_with("/attempts/"));
    browser.wait_for("main", "lost a task");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_excused_flake_links_to_its_history_which_counts_its_reruns() {
    let scene = Scene::new(JOBS);
    scene.configure("dashboard: { listen: '127.0.0.1:0', public_url: 'https://ci.example.org' }", "");
    scene.repo.commit("main", [("harness", HARNESS), ("cases/a", "p"), ("cases/racy", "ppfp")]);
    let pull = scene.repo.propose("maintainer", [("cases/racy", "ffp")]);
    scene.settle();
    assert_has(&status_comment(&pull), "**Excused flake**");
    assert_has(&status_comment(&pull), "[`racy`](https://ci.example.org/tests?q=racy)");
    let browser = Browser::open(&scene);
    browser.go("/tests?q=racy");
    let runs = scene.read("ledger");
    let reruns = runs.matches(" racy\n").count() - runs.matches(" build\n").count();
    assert_has(&browser.text(".cases"), &format!("cost {reruns} rerun"));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn health_is_sorted_and_filtered_by_failures() {
    let jobs = "jobs: [{ name: long, steps: 'sleep 1' }, { name: quick, steps: 'false' }]";
    let scene = Scene::on_the_web(jobs, "");
    scene.repo.propose("maintainer", [("notes", "")]);
    scene.settle();
    let browser = Browser::without_scripts(&scene);
    let jobs = || browser.texts(".trends > li > div > b");
    browser.go("/health");
    for (order, first) in [("Pass rate", "quick"), ("Name", "long"), ("Failures", "quick"), ("Run time", "long")] {
        browser.click(&format!("[aria-label=Order] [href$='sort={}']", order.to_lowercase().replace(' ', "_")));
        assert_eq!(jobs()[0], first, "{order}");
    }
    filter(&browser, "is:failed");
    assert_eq!(jobs(), ["quick"]);
    assert_eq!(browser.text("[aria-label=Order] [aria-current]"), "Run time");
    browser.look_at("health");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_test_that_failed_and_was_then_skipped_is_not_flaky() {
    let scene = project();
    scene.write("unlucky", "");
    let pull = scene.repo.propose("maintainer", [("notes", "")]);
    scene.settle();
    scene.write("skipping", "");
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    assert_eq!(states(&pull)[1], "success");
    let browser = Browser::open(&scene);
    browser.go("/health");
    assert_has(&browser.text("#flaky"), "No test has both failed and passed");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn health_shows_a_generated_list_and_forgets_those_that_the_jobs_drop() {
    let scene = Scene::on_the_web(LISTING_JOBS, "");
    scene.repo.commit("main", [("disabled.txt", "spmv\n"), ("hangs", "scan # on gfx1100\n")]);
    let pull = scene.repo.propose("maintainer", [("notes", "")]);
    scene.settle();
    let disabled = || {
        let browser = Browser::open(&scene);
        browser.go("/health");
        browser.text("#disabled")
    };
    let both = disabled();
    assert_has(&both, "spmv");
    assert_has(&both, &format!("scan\non gfx1100 · as generated for #{}", pull.number()));

    pull.close("maintainer");
    scene.write("jobs.yaml", "jobs: [{ name: committed, steps: 'true' }]");
    scene.kill_bot();
    scene.settle();
    assert_has(&disabled(), "No test is disabled");
}
