//! The dashboard in headless Chromium, driven through WebDriver.

mod branches;
mod history;
mod live;
mod login;
mod logs;
mod pages;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::scene::*;

/// WebDriver's names for keys that print nothing.
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    /// Where the dashboard is, without a slash at the end.
    site: String,
    driver: Child,
    /// The driver's address, and once there is one, its session's.
    url: String,
    client: reqwest::Client,
    runtime: Runtime,
    /// It holds the driver's log and the downloads.
    folder: TempDir,
}

impl Browser {
    pub fn open(scene: &Scene) -> Self {
        Self::at(&format!("http://{}", scene.dashboard()))
    }

    /// For a dashboard behind a proxy, or that of the real binary.
    pub fn at(site: &str) -> Self {
        Self::start(site, json!({}))
    }

    /// The pages' scripts do not run. Those of [`Self::eval`] do.
    pub fn without_scripts(scene: &Scene) -> Self {
        let preferences = json!({ "profile.managed_default_content_settings.javascript": 2 });
        Self::start(&format!("http://{}", scene.dashboard()), preferences)
    }

    fn start(site: &str, mut preferences: Value) -> Self {
        let folder = TempDir::new().unwrap();
        let log = folder.path().join("driver.log");
        preferences["download.default_directory"] = json!(folder.path());
        let driver = Command::new("chromedriver").arg("--port=0").stdout(File::create(&log).unwrap()).spawn();
        let mut browser = Self {
            site: site.trim_end_matches('/').into(),
            driver: driver.expect("chromedriver is missing"),
            url: String::new(),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
            runtime: Runtime::new().unwrap(),
            folder,
        };
        let port = || {
            Some(fs::read_to_string(&log).ok()?.split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        };
        eventually("chromedriver listens", || port().is_some());
        browser.url = format!("http://127.0.0.1:{}/session", port().unwrap());
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,800";
        let as_root = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let args = Vec::from_iter(flags.split(' ').chain(as_root));
        let wishes = json!({
            "goog:chromeOptions": { "args": args, "prefs": preferences },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wishes } }));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// A command of WebDriver. An alert that a page has opened fails the next one.
    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        let request = self.client.post(format!("{}{path}", self.url)).json(&body);
        let mut answer: Value = self.runtime.block_on(async { request.send().await?.json().await }).unwrap();
        assert!(answer["value"]["error"].is_null(), "{path} {body}: {answer}");
        answer["value"].take()
    }

    /// A command of Chromium's DevTools protocol.
    #[track_caller]
    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    #[track_caller]
    pub fn go(&self, path: &str) {
        self.post("/url", json!({ "url": format!("{}{path}", self.site) }));
    }

    /// The path that [`Self::go`] would take to get here, with its query and fragment.
    pub fn path(&self) -> String {
        self.eval("location.href").as_str().unwrap().trim_start_matches(&self.site).into()
    }

    #[track_caller]
    fn element(&self, using: &str, value: &str) -> String {
        let found = self.post("/element", json!({ "using": using, "value": value }));
        // The driver itself does not scroll to an element of which a sliver shows, and then misses it.
        let script = "arguments[0].scrollIntoView({ block: 'nearest', inline: 'nearest' })";
        self.post("/execute/sync", json!({ "script": script, "args": [found] }));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.post(&(self.element("css selector", selector) + "/click"), json!({}));
    }

    /// The first link, button or summary that has these words.
    #[track_caller]
    pub fn click_on(&self, words: &str) {
        let control = format!("//*[self::a or self::button or self::summary][contains(., {words:?})]");
        self.post(&(self.element("xpath", &control) + "/click"), json!({}));
    }

    /// Replaces the text of a field. An [`ENTER`] sends its form.
    #[track_caller]
    pub fn fill(&self, selector: &str, keys: &str) {
        let field = self.element("css selector", selector);
        self.post(&format!("{field}/clear"), json!({}));
        self.post(&format!("{field}/value"), json!({ "text": keys }));
    }

    /// Presses keys wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes) });
        self.post("/actions", json!({ "actions": [keyboard] }));
    }

    /// Presses Tab until the focus is on such an element.
    #[track_caller]
    pub fn tab_to(&self, selector: &str) {
        for _ in 0..200 {
            self.press(TAB);
            if self.eval(&format!("document.activeElement.matches({selector:?})")) == true {
                return;
            }
        }
        panic!("the keyboard does not reach {selector}");
    }

    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Of the first such element, as it is shown.
    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        self.eval(&format!("document.querySelector({selector:?}).innerText")).as_str().unwrap().into()
    }

    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let texts = self.eval(&format!("[...document.querySelectorAll({selector:?})].map(it => it.innerText)"));
        serde_json::from_value(texts).unwrap()
    }

    /// Waits until such an element has these words.
    #[track_caller]
    pub fn wait_for(&self, selector: &str, words: &str) {
        eventually(&format!("{selector} says {words:?}"), || self.texts(selector).iter().any(|it| it.contains(words)));
    }

    /// Whether the middle of the element is in the window, with nothing over it.
    #[track_caller]
    pub fn is_in_view(&self, selector: &str) -> bool {
        let is_on_top = "(it, box = it.getClientRects()[0]) => \
                         it.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))";
        self.eval(&format!("({is_on_top})(document.querySelector({selector:?}))")) == true
    }

    /// Waits for the download of that name.
    #[track_caller]
    pub fn downloaded(&self, name: &str) -> Vec<u8> {
        let file = self.folder.path().join(name);
        eventually(&format!("{name} is downloaded"), || file.exists());
        fs::read(file).unwrap()
    }

    pub fn be_a_phone(&self) {
        let screen = json!({ "width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    pub fn be_dark(&self) {
        let features = json!([{ "name": "prefers-color-scheme", "value": "dark" }]);
        self.devtools("Emulation.setEmulatedMedia", json!({ "features": features }));
    }

    /// Saves what the window shows as NAME.png in the folder `$AUTOTESTER_SCREENSHOTS`, if that is set.
    pub fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("AUTOTESTER_SCREENSHOTS") else { return };
        let picture = self.devtools("Page.captureScreenshot", json!({}));
        let bytes = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        fs::create_dir_all(&folder).unwrap();
        fs::write(Path::new(&folder).join(format!("{name}.png")), bytes).unwrap();
    }

    /// On a desktop, and then in the dark on a phone, where the browser stays.
    #[track_caller]
    pub fn look_at(&self, name: &str) {
        self.assert_fits();
        self.screenshot(name);
        self.be_a_phone();
        self.be_dark();
        self.assert_fits();
        self.screenshot(&format!("{name}-phone"));
        self.assert_sound();
    }

    /// The page does not scroll sideways.
    #[track_caller]
    pub fn assert_fits(&self) {
        let excess = self.eval("document.documentElement.scrollWidth - document.documentElement.clientWidth");
        assert_eq!(excess, 0, "{} is wider than the window", self.path());
    }

    /// No markup has come in with the text, and the console has no error, such as a breach of the content policy.
    #[track_caller]
    pub fn assert_sound(&self) {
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
