//! A round's page: its verdict, its blame, its matrix, and what kind of round it is.

use autotester::demo::RuleKind;

use super::scene;
use crate::automerge::AUTOMERGE;
use crate::blame::{SOUND, unsound};
use crate::browser::{Browser, ENTER};
use crate::scene::{DAY, INSPECTION, REVIEW, Scene, TESTS, eventually, status_comment};

/// It fails on a pull request, and its control waits.
const SLOW_CONTROL: &str = "jobs: [{ name: build, steps: ['test ! -e broken', 'HOLD'] }]";
const PROMISE: &str = "is to be tried on";

fn await_control(scene: &Scene) {
    eventually("the control runs", || {
        scene.poll();
        scene.read("runs").contains("control")
    });
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_open_page_gets_its_blame_and_then_rests() {
    let scene = scene(SLOW_CONTROL, "", "");
    scene.repo.propose("maintainer", [("broken", "")]);
    await_control(&scene);
    let browser = Browser::open(&scene);
    browser.go("/rounds/1");
    browser.assert_says(".blame", PROMISE);
    assert!(browser.is_live());
    browser.assert_says("#served-by", "Round 2");
    scene.write("go", "");
    scene.settle();
    browser.wait_for(".blame", "this pull request. Without it");
    eventually("the page rests", || !browser.is_live());
    browser.assert_sound();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn no_control_is_promised_after_a_push_a_close_or_a_command() {
    let scene = scene(SLOW_CONTROL, "", "");
    let pull = scene.repo.propose("maintainer", [("broken", "")]);
    await_control(&scene);
    let browser = Browser::open(&scene);
    let assert_no_promise = |round: &str| {
        browser.go(round);
        browser.assert_says(".blame", "will not be for this round");
        browser.assert_never_says(PROMISE);
    };
    pull.push([("more", "")]);
    scene.poll();
    assert_no_promise("/rounds/1");

    pull.comment("maintainer", "/autotest run build");
    eventually("both have failed", || {
        scene.poll();
        browser.go("/rounds/1");
        browser.texts("#record li").iter().filter(|row| row.contains("1 failed")).count() == 3
    });
    let paths = browser.eval("[...document.querySelectorAll('#history a[href*=\"rounds/\"]')].map(it => it.pathname)");
    scene.poll();
    assert_no_promise(paths[0].as_str().unwrap());

    pull.close("maintainer");
    scene.poll();
    scene.write("go", "");
    scene.settle();
    assert_no_promise(paths[1].as_str().unwrap());
    assert!(!browser.is_live());
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_heading_is_what_the_comment_says() {
    let jobs = "jobs:
  - { name: build, paths: [a], steps: ['test -e $SCENE/mended'] }
  - { name: fetch, paths: [b], required: false, steps: ['false'] }
  - { name: test, paths: [b], needs: [fetch], steps: ['true'] }
  - { name: lint, paths: [d], steps: ['false'] }
  - { name: soak, paths: [d], required: false, steps: ['HOLD'] }";
    let scene = scene(jobs, "", "controls: false");
    let pulls = ["a", "b", "c"].map(|file| {
        let pull = scene.repo.propose("maintainer", [(file, "")]);
        scene.settle();
        pull
    });
    scene.write("mended", "");
    pulls[0].comment("maintainer", "/autotest run build");
    scene.settle();
    let last = scene.repo.propose("maintainer", [("d", "")]);
    eventually("the comment is red", || {
        scene.poll();
        status_comment(&last).contains("### ❌")
    });
    let browser = Browser::open(&scene);
    for (round, state) in [(1, "passed"), (2, "failed"), (3, "nothing to test"), (5, "failed")] {
        browser.go(&format!("/rounds/{round}"));
        assert_eq!(browser.text("h1 .state"), state, "round {round}");
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_matrix_names_and_marks_its_jobs_and_suits_a_phone() {
    let jobs = r#"
defaults: { matrix: { compiler: [gcc, clang], backend: [Serial, OpenMP, Pthread, Cuda, HIP] } }
jobs:
  - { name: "build-{{compiler}}-{{backend}}", steps: ['true'] }
  - { name: "test-{{compiler}}-{{backend}}", required: false, steps: ['test {{backend}} != Cuda'] }
"#;
    let scene = scene(jobs, "", "controls: false");
    scene.repo.propose("maintainer", [("kernel.c", "")]).describe("Unroll the inner loop of gemm", "");
    scene.settle();
    let browser = Browser::open(&scene);
    browser.go("/rounds/1");
    browser.screenshot("round");
    let [build, test] = &browser.texts(".grid tbody tr:first-child td:nth-child(2) .cell")[..] else { panic!() };
    assert!(build.contains("build-gcc-Serial") && !build.contains("optional"), "{build}");
    assert!(test.contains("test-gcc-Serial") && test.contains("optional"), "{test}");

    browser.be_a_phone();
    browser.be_dark();
    browser.eval("document.querySelector('.grid tbody td:last-child').scrollIntoView({ block: 'center' })");
    assert_ne!(browser.eval("document.querySelector('.scroll').scrollLeft"), 0);
    assert!(browser.is_in_view(".grid tbody th"));
    browser.screenshot("round-matrix-phone");

    browser.set_font_size(32);
    for (name, path) in [("round", "/rounds/1"), ("overview", "/")] {
        browser.go(path);
        browser.screenshot(&format!("{name}-large-text"));
        let is_whole = "it => { const all = new Range(); all.selectNode(it.lastChild); \
                        return all.getClientRects().length <= it.innerText.split(' ').length }";
        assert_eq!(browser.eval(&format!("[...document.querySelectorAll('.top a')].every({is_whole})")), true);
        browser.assert_fits();
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn controls_and_searches_have_causes_and_say_whom_they_served() {
    let scene = scene("jobs: [{ name: build, steps: ['cc -fsyntax-only *.c'] }]", "", "");
    scene.repo.commit("main", [("base.c", SOUND)]);
    scene.repo.propose("maintainer", [("first", "")]);
    scene.settle();
    scene.repo.commit("main", [("base.c", unsound("lost"))]);
    scene.repo.commit("main", [("notes", "")]);
    let blocked = ["second", "third"].map(|file| {
        let pull = scene.repo.propose("maintainer", [(file, "")]);
        scene.settle();
        pull
    });
    let browser = Browser::open(&scene);
    browser.go("/rounds/3");
    browser.screenshot("round-control");
    browser.assert_says("h1", "Control");
    browser.assert_says(".cause", "lost");
    for pull in &blocked {
        browser.assert_says("#serves", &format!("kernels#{}", pull.number()));
    }

    browser.go("/rounds/4");
    browser.assert_says(".heading", "search for the commit");
    browser.click("#serves a");
    assert_eq!(browser.path(), "/rounds/2");
    browser.assert_says(".cause", "Culprit");
    assert!(!browser.is_live());
    browser.screenshot("round-blocked");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_scheduled_round_is_not_its_own_control() {
    let scene = scene("jobs: [{ name: build, on: [schedule], schedule: '0 2 * * *', steps: ['false'] }]", "", "");
    scene.settle();
    scene.hub.advance(DAY);
    scene.settle();
    let browser = Browser::open(&scene);
    browser.go("/rounds/1");
    browser.assert_says(".blame", "the branch itself");
    browser.assert_never_says("The control");
    assert!(!browser.is_live());
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn batches_and_merge_groups_lead_to_their_pull_requests() {
    for (rules, kind) in [("automerge: true\nmerge_batch: 2", "batch"), ("github_merge_queue: true", "merge queue")] {
        let scene = scene("jobs: [{ name: link, steps: ['cc -shared -fPIC *.c'] }]", "", rules);
        if kind != "batch" {
            scene.repo.require_merge_queue("main", "merge");
            scene.repo.require_checks(RuleKind::Ruleset, &[INSPECTION, TESTS, REVIEW]);
        }
        let pulls = ["gemm", "spmv"].map(|name| {
            let pull = scene.repo.propose("maintainer", [(format!("{name}.c"), "int clash = 1;\n")]);
            pull.describe(&format!("Add {name}"), "");
            pull.approve("reviewer");
            pull
        });
        scene.settle();
        for pull in &pulls {
            if kind == "batch" { pull.label("maintainer", AUTOMERGE) } else { pull.enqueue("maintainer") }
        }
        scene.settle();
        let browser = Browser::open(&scene);
        browser.go("/");
        let together = "[...document.querySelectorAll('#side li')].find(it => it.innerText.includes('#1, #2'))";
        browser.eval(&format!("{together}.querySelector('a').click()"));
        browser.wait_for("h1", "#1, #2");
        browser.screenshot(&format!("round-of-a-{}", kind.replace(' ', "-")));
        browser.assert_says(".cause", "clash");
        browser.assert_says(".about", kind);
        browser.assert_never_says(PROMISE);
        browser.assert_says("#members", "Add gemm");
        browser.click_on("Add spmv");
        browser.assert_says("h1", "Add spmv");
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn artifacts_are_counted_whole_and_their_removal_is_told() {
    let steps = "['mkdir out; cd out; touch $(seq 251)', 'echo \"gemm.c:7:3: error: lost\"; false']";
    let jobs = format!("jobs: [{{ name: build, artifacts: [out/*], secrets: [KEY], steps: {steps} }}]");
    let scene = scene(&jobs, "secrets: { KEY: { file: key } }", "controls: false");
    scene.write("key", "correct-horse-battery");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    let browser = Browser::open(&scene);
    browser.go("/rounds/1");
    browser.assert_says(".cause", "of the log");
    browser.assert_says("#record", "All 251");
    browser.assert_says("#record", "may alter a binary");

    scene.hub.advance(20 * DAY);
    scene.settle();
    browser.go("/rounds/1");
    browser.assert_says("#record", "no longer kept");
    browser.assert_says(".cause", "no longer kept");
    assert_eq!(browser.texts("a[href*='line=']"), [""; 0]);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_keyboard_leads_from_the_overview_to_two_attempts_that_can_be_told_apart() {
    let jobs = "jobs: [{ name: fetch, steps: ['echo \"curl: (6) Could not resolve host: example.org\"; false'] }]";
    let scene = scene(jobs, "", "controls: false");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    let browser = Browser::open(&scene);
    browser.go("/");
    for link in [".pulls .title", ".jobs a"] {
        browser.tab_to(link);
        let before = browser.path();
        browser.press(ENTER);
        eventually("the link is followed", || browser.path() != before);
    }
    let attempts = browser.texts(".facts a:has(.state)");
    assert!(attempts.len() == 2 && attempts[0] != attempts[1], "{attempts:?}");
}
