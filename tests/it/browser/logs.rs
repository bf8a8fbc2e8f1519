//! An attempt's page: its log, the search in it, and its downloads.

use super::Browser;
use crate::scene::*;
use crate::web::{HOSTILE, HOSTILE_BRANCH, MATRIX};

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
