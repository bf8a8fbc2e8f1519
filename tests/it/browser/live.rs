//! Pages that keep themselves current.

use serde_json::json;

use super::Browser;
use crate::scene::*;
use crate::web::HELD;

#[test]
#[ignore = "needs chromium and chromedriver"]
fn sees_a_running_log_grow_without_loading_the_page_again() {
    let scene = Scene::on_the_web(HELD, "");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    let browser = Browser::open(&scene);
    browser.go("/attempts/1");
    browser.eval("window.isTheSamePage = true");
    eventually("the first line shows", || browser.text("#lines").ends_with("first"));
    scene.write("second", "");
    eventually("the second line shows", || browser.text("#lines").ends_with("key ***"));
    scene.write("last", "");
    scene.settle();
    eventually("the end shows", || browser.text("h1").contains("passed"));
    let lines = browser.eval("[...document.querySelectorAll('#lines code')].map(line => line.textContent)");
    assert_eq!(lines, json!(["", "==> step: setup", "", "==> step: wait", "first", "key ***", "last"]));
    assert_eq!(browser.eval("window.isTheSamePage"), true);
    browser.assert_sound();
}
