//! What an operator does about the login, with the real binary: register it, check it, and reload it.

use autotester::demo::{Access, Hub};
use rustix::process::Signal;

use super::Visitor;
use crate::installation::{Installation, assert_says};
use crate::scene::{assert_has, eventually};

fn dashboard(login: &str) -> String {
    format!("dashboard: {{ listen: '127.0.0.1:0', login: {{ client_secret_file: client.secret, {login} }} }}")
}

#[test]
fn app_create_keeps_the_client_and_doctor_tries_it() {
    let site = Installation::new();
    let (url, code) = (site.hub.api_url(), site.hub.manifest_code());
    let said = site.run(&format!("app create --api-url {url} --code {code} --public-url http://ci.example.org/k/"), 0);
    assert_eq!((site.read("client.secret"), site.mode("client.secret")), (site.hub.client_secret(), 0o600));
    assert!(!said.contains(&site.hub.client_secret()), "{said}");

    site.configure(&said[said.find("\ndashboard:").unwrap()..], "");
    let notes = ["no complaint of the client", "http://ci.example.org/k/login/callback", "is not https", "no scraper"];
    let said = site.run("doctor --wait 0s", 2);
    assert_says(&said, &notes);
    assert_has(&said, &format!("with sandbox: none, jobs can read {}", site.path("client.secret").display()));
    site.write("client.secret", "an older one");
    assert_says(&site.run("doctor --wait 0s", 2), &["does not know this client id with this secret"]);
    site.write("client.secret", "\n");
    assert_says(&site.run("serve", 2), &["dashboard", "secret is empty"]);
}

#[test]
fn sessions_outlast_a_reload_and_go_by_its_settings_at_once() {
    let site = Installation::new();
    site.repo.grant("reader", Access::Read);
    site.write("client.secret", &site.hub.client_secret());
    let leak = format!("echo found $(cat {})", site.path("client.secret").display());
    site.write("jobs.yaml", &format!("jobs: [{{ name: build, steps: '{leak}' }}]"));
    site.repo.propose("maintainer", [("kernel.c", "")]);
    site.configure(&dashboard(&format!("client_id: {}, read: read", Hub::CLIENT_ID)), "");
    let bot = site.start("serve");
    bot.until_it_says("serving");
    let said = bot.output();
    let address = said.split_once("dashboard is at http://").unwrap().1.split_once('/').unwrap().0.parse().unwrap();
    let [mut reader, mut maintainer] = ["reader", "maintainer"].map(|user| {
        let mut visitor = Visitor::at(address, &site.hub);
        visitor.sign_in(&site.hub, user, "/");
        visitor
    });
    eventually("the log shows", || reader.get("/attempts/1/log").body.contains("found "));
    assert_has(&reader.get("/attempts/1/log").body, "found ***");

    let mut reloads = 0;
    let mut reload = |login: &str| {
        site.configure(&dashboard(login), "");
        site.write("autotester.yaml", &site.read("autotester.yaml").replace("100ms", "1h"));
        bot.signal(Signal::HUP);
        reloads += 1;
        eventually("it has reloaded", || bot.output().matches("reloaded the settings").count() == reloads);
    };
    reload(&format!("client_id: {}", Hub::CLIENT_ID));
    assert_eq!([reader.get("/rounds/1").status, maintainer.get("/rounds/1").status], [401, 200]);
    reload("client_id: Iv1.another");
    assert_eq!(maintainer.get("/rounds/1").status, 401);
    assert!(!bot.output().contains(&site.hub.client_secret()));
}
