//! Signing in, and acting once signed in.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use autotester::demo::Access;
use serde_json::json;

use super::{Browser, ENTER};
use crate::demo::ServingDemo;
use crate::installation::Process;
use crate::login::JOBS;
use crate::scene::*;

/// With one failed round. The stand-in takes the browser for `user`'s.
fn scene_for(user: &str, read: &str, dashboard: &str, repositories: &str) -> Scene {
    let scene = Scene::with_login(JOBS, read, dashboard, repositories);
    scene.repo.propose("maintainer", [("broken", "")]).describe("Tune the solver", "");
    scene.hub.set_person_at_browser(Some(user));
    scene
}

fn sign_in(browser: &Browser, user: &str) {
    browser.click_on("Sign in with GitHub");
    browser.wait_for(".account", user);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn signs_in_comes_back_to_the_page_and_is_asked_again_when_the_session_has_ended() {
    let scene = scene_for("maintainer", "write", "", "");
    scene.settle();
    scene.stranger();
    let browser = Browser::open(&scene);
    let is_asked = || {
        browser.go("/attempts/1?line=2");
        browser.text("h1") == "Sign in"
    };
    assert!(is_asked());
    browser.screenshot("login-stranger");
    browser.go("/login/callback?code=1&state=wrong");
    assert_has(&browser.text("main"), "did not begin in this browser");
    assert!(is_asked());
    sign_in(&browser, "maintainer");
    assert_eq!((&*browser.path(), browser.eval("document.cookie")), ("/attempts/1?line=2", json!("")));

    scene.hub.advance(8 * HOUR);
    assert!(is_asked());
    sign_in(&browser, "maintainer");
    scene.hub.revoke_authorization("maintainer");
    scene.hub.advance(MINUTE);
    assert!(is_asked());
    sign_in(&browser, "maintainer");
    browser.click_on("Sign out");
    browser.wait_for("h1", "Sign in");
    assert!(is_asked());

    sign_in(&browser, "maintainer");
    scene.repo.revoke("maintainer");
    scene.hub.advance(MINUTE);
    assert!(is_asked());
    browser.click_on("Sign in with GitHub");
    browser.wait_for("main", "may see none of the repositories");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn acts_by_keyboard_on_a_phone_without_scripts() {
    let scene = scene_for("admin", "anyone", "", "");
    scene.settle();
    scene.stranger();
    let browser = Browser::without_scripts(&scene);
    browser.be_a_phone();
    browser.be_dark();
    let use_control = |selector: &str, keys: &str| {
        browser.tab_to(selector);
        browser.press(&format!("{keys}{ENTER}"));
    };
    browser.go("/rounds/1");
    use_control("#acts a", "");
    browser.wait_for("#acts", "Retest all");
    browser.assert_fits();
    browser.screenshot("login-round-phone");
    scene.write("hold", "");
    use_control("form[action$='retest-all'] button", "");
    browser.wait_for("#acts", "Cancel");
    use_control("form[action$='cancel'] button", "");
    browser.wait_for("main", "Cancelled by admin");

    browser.go("/");
    use_control("form[action$='drain'] [name=reason]", "the fan is loud");
    browser.wait_for("#devices", "Drained by admin: the fan is loud");
    browser.assert_fits();
    browser.screenshot("login-devices-phone");
    use_control("form[action$='restore'] button", "");
    browser.wait_for("#devices", "Restored by admin");
    browser.screenshot("login-restored-phone");
    browser.assert_sound();

    scene.repo.grant("admin", Access::Read);
    browser.go("/rounds/1");
    browser.click_on("Retest all");
    browser.wait_for("main", "who may write to the repository");
    browser.screenshot("login-refused-phone");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_open_page_keeps_a_half_typed_reason_and_says_when_the_session_has_ended() {
    let scene = scene_for("admin", "write", "", "");
    scene.settle();
    scene.stranger();
    let browser = Browser::open(&scene);
    browser.go("/");
    sign_in(&browser, "admin");
    browser.fill("[name=reason]", "half a reas");
    scene.command(&["devices", "drain", "board", "1", "--reason", "new fan"]).output().unwrap();
    browser.wait_for("#devices", "new fan");
    browser.press(&format!("on{ENTER}"));
    browser.wait_for("#devices", "Drained by admin: half a reason");
    scene.hub.advance(8 * HOUR);
    browser.wait_for("body", "Your session has ended");
}

#[test]
#[ignore = "needs chromium, chromedriver and nginx"]
fn sees_one_repository_of_two_behind_a_proxys_prefix() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let site = format!("http://{proxy}/ci/kernels");
    let entry = "  - { name: example/hidden, jobs: jobs.yaml }\n";
    let scene = scene_for("admin", "write", &format!("public_url: '{site}'"), entry);
    let hidden = scene.hub.create_repo("example/hidden", [("README", "")]);
    hidden.grant("maintainer", Access::Write);
    scene.settle();
    hidden.propose("maintainer", [("a.c", "")]).describe("A hidden change", "");
    scene.settle();
    scene.hub.register_callback(&format!("{site}/login/callback"));
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path $SCENE/{it};"));
    let server = format!("listen {proxy}; location /ci/kernels/ {{ proxy_pass http://{}/; }}", scene.dashboard());
    let http = format!("access_log off; {} server {{ {server} location / {{ return 404; }} }}", folders.concat());
    scene
        .write("nginx.conf", &format!("daemon off; master_process off; pid $SCENE/pid; events {{}} http {{ {http} }}"));
    let mut nginx = Command::new("/usr/sbin/nginx");
    nginx.args(["-e", "stderr", "-c"]).arg(scene.path("nginx.conf"));
    let _nginx = Process::start(nginx);
    eventually("nginx listens", || TcpStream::connect(proxy).is_ok());

    let browser = Browser::at(&site);
    browser.go("/");
    sign_in(&browser, "admin");
    // The console has the stranger's 401.
    browser.post("/se/log", json!({ "type": "browser" }));
    browser.screenshot("login-overview");
    for page in browser.texts(".top nav a").iter().rev() {
        browser.click_on(page);
        browser.wait_for(".top nav [aria-current]", page);
        assert!(!browser.text("main").contains("hidden"), "{page}");
    }
    browser.click_on("Tune the solver");
    browser.screenshot("login-round");
    browser.click_on("Retest all");
    eventually("the new round shows", || browser.path().starts_with("/rounds/") && browser.path() != "/rounds/1");
    browser.assert_sound();
    browser.click_on("Sign out");
    browser.wait_for("h1", "Sign in");
    assert_eq!(browser.path(), "/");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_demo_signs_a_newcomer_in_and_its_links_lead_there_and_back() {
    let demo = ServingDemo::start();
    let browser = Browser::at(&demo.story);
    browser.go("/");
    browser.click_on("sign in there as the maintainer");
    browser.wait_for(".account", "maintainer");
    browser.screenshot("demo-overview");
    browser.click_on("Unroll the loop");
    browser.click_on("Retest all");
    browser.wait_for("main", "retest all");
    browser.click("main a[href*='/pull/']");
    eventually("the comment names the maintainer", || {
        browser.post("/refresh", json!({}));
        browser.text("main").contains("retest for maintainer")
    });
    browser.screenshot("demo-pull");
    browser.click_on("Open the dashboard");
    browser.click_on("Back to the story");
    browser.wait_for("main", "An outsider's pull request waits");
    browser.assert_sound();
}
