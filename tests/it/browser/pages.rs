//! The overview and a round's page.

mod executors;
mod overview;
mod round;

use serde_json::json;

use super::Browser;
use crate::crash_rig::HOLD;
use crate::scene::{Scene, assert_has};

const DASHBOARD: &str = "dashboard: { listen: '127.0.0.1:0' }";

/// In the jobs, `HOLD` waits for the scene's file `go`.
fn scene(jobs: &str, top: &str, rules: &str) -> Scene {
    let scene = Scene::new(&jobs.replace("HOLD", HOLD));
    scene.configure(&format!("{DASHBOARD}\n{top}"), rules);
    scene
}

impl Browser {
    #[track_caller]
    fn assert_says(&self, selector: &str, words: &str) {
        assert_has(&self.texts(selector).join("\n"), words);
    }

    #[track_caller]
    fn assert_never_says(&self, words: &str) {
        let text = self.text("main");
        assert!(!text.contains(words), "{words:?} is in:\n{text}");
    }

    fn is_live(&self) -> bool {
        self.eval("document.querySelector('[data-every]') !== null") == true
    }

    /// As the browser's own setting does. The usual size is 16.
    fn set_font_size(&self, pixels: u32) {
        self.devtools("Page.setFontSizes", json!({ "fontSizes": { "standard": pixels } }));
    }
}
