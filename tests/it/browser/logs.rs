//! An attempt's page: its log, the search in it, and its downloads.

use serde_json::json;

use super::{Browser, ENTER};
use crate::log_search::{after_running, ended};
use crate::scene::*;
use crate::web::{HOSTILE, HOSTILE_BRANCH, MATRIX, SECRET, get};

/// Its causes are at lines 3,007 and 9,008.
const TWO_CAUSES: &str = r#"
jobs:
  - name: gcc-OpenMP
    steps:
      - { name: configure, run: 'true' }
      - name: build
        run: |
          build() { seq -f '[ 45%%] Building CXX object blas/CMakeFiles/blas.dir/impl/gemm_%g.cpp.o' "$@"; }
          build 3000
          printf 'gemm.c:7:3: \033[01;31merror:\033[m no member named lanes\n'
          build 3001 9000
          printf 'spmv.c:9:1: \033[01;31merror:\033[m expected expression\n'
          build 9001 12000; exit 1
"#;

#[test]
#[ignore = "needs chromium and chromedriver"]
fn goes_from_the_overview_to_the_cause_line_and_hostile_text_stays_text() {
    let scene = Scene::on_the_web(MATRIX, "");
    scene.hostile_pull();
    let browser = Browser::open(&scene);
    browser.go("/");
    assert_eq!(browser.text(".pulls .title"), HOSTILE);
    assert_has(&browser.text(".pulls"), HOSTILE_BRANCH);
    browser.assert_sound();

    browser.click(".pulls .title");
    assert_has(&browser.text("h1"), HOSTILE);
    assert_has(&browser.text(".blame"), "Fault: this pull request");
    browser.assert_sound();

    browser.click(".jump");
    assert_eq!(browser.text(":target code"), "gemm.c:7:3: error: no member named <b>");
    assert_eq!(browser.text(":target + div code"), HOSTILE);
    assert!(browser.is_in_view(":target"));
    let colour = |selector| browser.eval(&format!("getComputedStyle(document.querySelector('{selector}')).color"));
    assert_ne!(colour(":target b"), colour(":target code"));
    browser.assert_sound();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_attempt_opens_at_its_first_cause_with_the_controls_in_reach() {
    let scene = ended(TWO_CAUSES);
    let (desktop, phone) = (Browser::without_scripts(&scene), Browser::open(&scene));
    phone.be_a_phone();
    phone.be_dark();
    for (name, browser) in [("attempt-failed", desktop), ("attempt-failed-phone", phone)] {
        browser.go("/attempts/1");
        eventually("the cause is in view", || browser.is_in_view("#L3007"));
        for control in ["#causes a", "#steps a", "input[name=q]", "[role=search] button", "input[name=line]"] {
            assert!(browser.is_in_view(control), "{control}");
        }
        browser.assert_fits();
        browser.screenshot(name);
        browser.click_on("Next cause");
        assert!(browser.is_in_view("#L9008") && browser.is_in_view("#causes [aria-current]"));
        browser.click_on("configure");
        assert!(browser.is_in_view("#L4") && browser.is_in_view("#causes a"));
        browser.click_on("Summary");
        assert!(browser.is_in_view("h1"));
        browser.screenshot(&format!("{name}-top"));
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_passed_log_opens_at_its_end_and_any_line_can_be_asked_for() {
    let scene = after_running(r"printf '\033[31m'; seq 5 1100; printf '\033[0m'; seq 1101 3000");
    let browser = Browser::without_scripts(&scene);
    browser.go("/attempts/1");
    eventually("the end is in view", || browser.is_in_view("#L3000"));

    browser.fill("input[name=line]", &format!("1e3{ENTER}"));
    browser.wait_for("#asked", "1000");
    assert!(browser.is_in_view("#L1000"));
    // The colour began in an earlier window.
    assert_eq!((browser.texts("#L1100 .red").len(), browser.texts("#L1101 .red").len()), (1, 0));

    for beyond in ["from=999999", "line=999999"] {
        browser.go(&format!("/attempts/1?{beyond}"));
        assert_eq!(browser.texts("#lines code").last().unwrap(), "3000");
    }
    browser.go("/attempts/1?line=ten");
    assert_has(&browser.text("main"), "is not a line number");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_search_counts_and_steps_through_the_whole_log_without_scripts() {
    let scene = ended(TWO_CAUSES);
    let browser = Browser::without_scripts(&scene);
    browser.go("/attempts/1?from=1");
    browser.fill("input[name=q]", &format!(": error: {ENTER}"));
    browser.wait_for("#matches", "Match 1 of 2");
    assert!(browser.is_in_view("#L3007 mark"));
    assert_eq!(browser.texts("#L3007 mark").concat(), ": error: ");
    browser.screenshot("attempt-search");
    browser.tab_to("#matches [rel=next]");
    browser.press(ENTER);
    browser.wait_for("#matches", "Match 2 of 2");
    assert!(browser.is_in_view("#L9008 mark"));
    browser.click("#matches [rel=prev]");
    assert!(browser.is_in_view("#L3007 mark"));

    browser.be_a_phone();
    browser.fill("input[name=q]", &format!("<b>&#{ENTER}"));
    browser.wait_for("#matches", "No line holds");
    browser.fill("input[name=q]", &format!("gemm_1{ENTER}"));
    browser.wait_for("#matches", "Match 1 of 3,112");
    browser.assert_fits();
    browser.screenshot("attempt-search-phone");
    browser.click_on("List");
    browser.assert_fits();
    browser.screenshot("search-phone");
    browser.click("#list [rel=next]");
    assert_has(&browser.text("main"), "1,001–2,000 of 3,112");
    browser.click("#lines a");
    assert_has(&browser.text("#matches"), "Match 1,001 of 3,112");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_keyboard_copies_the_reproducer_which_is_also_a_file() {
    let scene = after_running("echo '<b> & \"so\"'; false");
    let browser = Browser::open(&scene);
    browser.go("/attempts/1");
    browser.click_on("Reproduce it");
    let reproducer = browser.eval("document.querySelector('pre.whole').textContent");
    browser.tab_to("button[data-copies]");
    browser.press(ENTER);
    browser.wait_for("button", "Copied");
    browser.screenshot("reproducer");
    browser.devtools("Browser.grantPermissions", json!({ "permissions": ["clipboardReadWrite"] }));
    assert_eq!(browser.eval("navigator.clipboard.readText()"), reproducer);
    browser.click_on("As text");
    assert_eq!(browser.eval("document.body.textContent"), reproducer);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn long_lists_give_their_true_length_and_retention_is_told_of() {
    let scene = ended(
        r#"
jobs:
  - name: unit
    results: tap
    artifacts: [out/*]
    steps: ['mkdir out; for n in $(seq 100 350); do echo $n >out/$n; done; echo 1..300; seq -f "not ok %g" 300; false']
"#,
    );
    let browser = Browser::open(&scene);
    browser.go("/attempts/1");
    browser.click_on("Failed tests 300");
    assert_has(&browser.text("#report"), "And 100 more");
    browser.click_on("Artifacts 251");
    browser.click_on("List and filter all");
    browser.fill("input[name=q]", &format!("out/350{ENTER}"));
    eventually("the list is filtered", || browser.texts("a[download]") == ["out/350"]);
    browser.screenshot("artifacts");
    browser.click("a[download]");
    assert_eq!(browser.downloaded("350"), b"350\n");

    scene.hub.advance(20 * DAY);
    scene.settle();
    browser.go("/attempts/1");
    assert_has(&browser.text("main"), "Its 251 artifacts are no longer kept");
    assert!(browser.texts("a[href*='line='], a[download]").is_empty());
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_failed_cases_inside_one_ctest_test_are_all_counted() {
    let scene = ended(
        r#"
jobs:
  - name: unit
    results: ctest
    steps:
      - |
        echo '1/1 Test #1: unit ...***Failed  0.25 sec'
        echo '[==========] Running 230 tests from 1 test suite.'
        for n in $(seq 230); do echo "[ RUN      ] blas.gemm$n"; echo "[  FAILED  ] blas.gemm$n (1 ms)"; done
        echo '[==========] 230 tests from 1 test suite ran. (230 ms total)'
        echo '[  PASSED  ] 0 tests.'
        echo '0% tests passed, 1 tests failed out of 1'; false
"#,
    );
    let browser = Browser::open(&scene);
    browser.go("/attempts/1");
    browser.click_on("Failed tests 230");
    assert_has(&browser.text("#report"), "And 30 more");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn downloads_keep_their_names_and_lose_their_secrets_with_a_notice() {
    let scene = ended(
        r#"
jobs:
  - name: sign
    secrets: [KEY]
    artifacts: [out/*]
    steps:
      - |
        mkdir out
        echo "key=$KEY" | grep --color=always horse | tee "out/résumé #1.txt"
        echo "${KEY//-/\&#45;}" >out/highs_simplex_solver_interface.xml
        echo src/highs_simplex_solver_interface.cpp:10:2: error: no; false
"#,
    );
    let browser = Browser::open(&scene);
    browser.go("/attempts/1");
    assert_has(&browser.text("#lines .cause"), "src/highs_simplex_solver_interface.cpp:10:2: error: no");
    browser.click_on("Artifacts");
    assert_has(&browser.text("#report"), "may alter a binary");
    for (link, name) in
        [("résumé", "résumé #1.txt"), (".xml", "highs_simplex_solver_interface.xml"), ("Download", "sign-1.log")]
    {
        browser.click_on(link);
        let text = String::from_utf8(browser.downloaded(name)).unwrap();
        assert!(text.contains("***") && SECRET.split('-').all(|word| !text.contains(word)), "{text}");
    }
    assert_eq!(get(scene.dashboard(), "/attempts/1/artifacts/out/../../log").status, 404);
}
