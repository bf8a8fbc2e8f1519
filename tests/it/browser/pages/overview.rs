//! The overview: its order, its queues, and what it says that a pull request waits for.

use super::scene;
use crate::browser::Browser;
use crate::scene::{MINUTE, assert_has, eventually, status_comment};

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_bots_own_writes_do_not_reorder_the_pull_requests() {
    let jobs = "jobs: [{ name: build, steps: ['test ! -e slow || HOLD'] }]";
    let scene = scene(jobs, "", "");
    scene.repo.propose("maintainer", [("slow", "")]).describe("older", "");
    scene.hub.advance(MINUTE);
    scene.repo.propose("maintainer", [("quick", "")]).describe("newer", "");
    scene.poll();
    let browser = Browser::open(&scene);
    browser.go("/");
    browser.wait_for(".pulls li", "passed");
    scene.hub.advance(MINUTE);
    scene.write("go", "");
    scene.settle();
    scene.settle();
    browser.go("/");
    assert_eq!(browser.texts(".pulls .title"), ["newer", "older"]);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn every_waiting_job_has_its_position_wherever_it_is_shown() {
    let jobs =
        format!("jobs: [{{ name: 'job{{{{n}}}}', matrix: {{ n: {:?} }}, steps: ['HOLD'] }}]", Vec::from_iter(1..=60));
    let scene = scene(&jobs, "executors: { local: { slots: 1, sandbox: none } }", "");
    for title in ["early", "late"] {
        scene.repo.propose("maintainer", [(title, "")]).describe(title, "");
        scene.poll();
    }
    let browser = Browser::open(&scene);
    browser.go("/");
    browser.wait_for(".chips", "running");
    assert_eq!(browser.text(".chips").split_whitespace().collect::<Vec<_>>(), ["All", "running", "1", "waiting", "1"]);
    browser.assert_says("#queue", "No. 26");
    browser.screenshot("overview-queue");

    browser.click(".chips a[href$=waiting]");
    assert_eq!(browser.texts(".pulls .title"), ["late"]);
    browser.assert_says(".pulls li", "No. 1 in the queue");
    let queue = browser.texts("#queue li");
    assert!(queue.len() == 60 && queue.iter().all(|row| row.contains("kernels#2")), "{queue:?}");
    assert_has(&queue[59], "No. 119");

    browser.go("/");
    browser.click_on("The whole queue");
    browser.click("a[rel=next]");
    browser.assert_says("#list", "No. 119");
    browser.screenshot("queue");

    browser.go("/rounds/2");
    browser.assert_says(".jobs li:last-child", "No. 119 in the queue");
    browser.click(".jobs li:last-child a");
    browser.assert_says(".heading", "No. 119");
    browser.assert_sound();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_dead_device_is_told_at_the_top_and_in_the_row_that_waits_for_it() {
    let pool = "devices: { boards: { ids: ['0'], health: 'seq -f \"probe %g failed\" 12; false' } }";
    let scene = scene("jobs: [{ name: build, device: boards, steps: ['true'] }]", pool, "");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    eventually("the comment tells of the device", || {
        scene.poll();
        status_comment(&pull).contains("no healthy device")
    });
    let browser = Browser::open(&scene);
    browser.be_a_phone();
    browser.go("/");
    browser.assert_says(".pulls li", "no healthy device in pool boards");
    browser.assert_says(".banner", "quarantined");
    assert!(browser.is_in_view(".banner a"));
    browser.screenshot("overview-device-phone");
    browser.click(".banner a");
    browser.assert_says("#devices", "probe 12 failed");
    let is_cut = "[...document.querySelectorAll('#devices *')].some(it => it.scrollHeight > it.clientHeight + 20)";
    assert_eq!(browser.eval(is_cut), false);
    browser.assert_fits();
    browser.screenshot("overview-device-check-phone");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_broken_target_is_nothing_for_the_author_and_a_conflict_has_a_state() {
    let scene = scene("jobs: [{ name: build, steps: ['test ! -e broken'] }]", "", "bisect: false");
    scene.repo.propose("maintainer", [("README", "theirs\n")]);
    scene.repo.commit("main", [("README", "ours\n"), ("broken", "")]);
    scene.settle();
    let blocked = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_has(&status_comment(&blocked), "nothing for the author");
    let browser = Browser::open(&scene);
    browser.go("/");
    browser.screenshot("overview");
    browser.assert_says(".pulls li:first-child", "nothing for the author");
    browser.assert_says("#side li:has(a[href$='rounds/1'])", "conflict");
}
