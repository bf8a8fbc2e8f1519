//! The dashboard in headless Chromium, driven through WebDriver.

use std::fs::File;
use std::process::{Child, Command};

use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::scene::*;
use crate::web::{HELD, HOSTILE, HOSTILE_BRANCH, MATRIX};

struct Browser {
    driver: Child,
    /// The driver's address, and once there is one, its session's.
    url: String,
    client: reqwest::Client,
    runtime: Runtime,
}

impl Browser {
    fn open(scene: &Scene) -> Self {
        let log = File::create(scene.path("driver.log")).unwrap();
        let driver = Command::new("chromedriver").arg("--port=0").stdout(log).spawn().expect("chromedriver is missing");
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut browser = Self { driver, url: String::new(), client, runtime: Runtime::new().unwrap() };
        let port =
            || Some(scene.read("driver.log").split_once("successfully on port ")?.1.split_once('.')?.0.to_owned());
        eventually("chromedriver listens", || port().is_some());
        browser.url = format!("http://127.0.0.1:{}/session", port().unwrap());
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,800";
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let args = Vec::from_iter(flags.split(' ').chain(as_root));
        let wishes = json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wishes } }));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// An alert that a page has opened fails the next command.
    fn post(&self, path: &str, body: Value) -> Value {
        let request = self.client.post(format!("{}{path}", self.url)).json(&body);
        let mut answer: Value = self.runtime.block_on(async { request.send().await?.json().await }).unwrap();
        assert!(answer["value"]["error"].is_null(), "{path} {body}: {answer}");
        answer["value"].take()
    }

    fn click(&self, selector: &str) {
        let found = self.post("/element", json!({ "using": "css selector", "value": selector }));
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/click"), json!({}));
    }

    fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    fn text(&self, selector: &str) -> String {
        self.eval(&format!("document.querySelector({selector:?}).innerText")).as_str().unwrap().into()
    }

    /// No markup has come in with the text, and the console has no error, such as a breach of the content policy.
    #[track_caller]
    fn assert_sound(&self) {
        assert_eq!(self.eval("document.querySelectorAll('main img, main script').length"), 0);
        assert_eq!(self.post("/se/log", json!({ "type": "browser" })), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(async { self.client.delete(&self.url).send().await });
        let _ = self.driver.kill().and_then(|()| self.driver.wait());
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn goes_from_the_overview_to_the_cause_line_and_hostile_text_stays_text() {
    let scene = Scene::on_the_web(MATRIX, "");
    scene.hostile_pull();
    let browser = Browser::open(&scene);
    browser.post("/url", json!({ "url": format!("http://{}/", scene.dashboard()) }));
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
    let is_in_view =
        "(top => top > 0 && top < innerHeight)(document.querySelector(':target').getBoundingClientRect().top)";
    assert_eq!(browser.eval(is_in_view), true);
    let colour = |selector| browser.eval(&format!("getComputedStyle(document.querySelector('{selector}')).color"));
    assert_ne!(colour(":target b"), colour(":target code"));
    browser.assert_sound();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn sees_a_running_log_grow_without_loading_the_page_again() {
    let scene = Scene::on_the_web(HELD, "");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    let browser = Browser::open(&scene);
    browser.post("/url", json!({ "url": format!("http://{}/attempts/1", scene.dashboard()) }));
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
