//! Walks every route that the router has: as a stranger, and as someone who may see one repository of two.

use autotester::demo::{Access, route_paths};
use serde_json::{Value, json};

use super::{METRICS_TOKEN, Visitor};
use crate::scene::*;

/// The routes that answer a stranger.
const OPEN: [&str; 5] = ["/healthz", "/static/{file}", "/login", "/login/callback", "/logout"];

/// Each thing of the hidden repository has this in its name, and each of the other has the next.
const HIDDEN: &str = "zirconium";
const SHOWN: &str = "kernels";

/// One job fails a test and leaves an artifact. The other takes a device, and keeps it on a branch with `held`.
fn jobs(word: &str) -> String {
    let case = format!(r#"<testcase name="{word}_case"><failure message="{word} broke"/></testcase>"#);
    format!(
        r#"
jobs:
  - name: {word}-unit
    artifacts: [junit.xml]
    results: [{{ format: junit, path: junit.xml }}]
    steps: |
      echo '<testsuite name="{word}">{case}</testsuite>' | tee junit.xml
      exit 1
  - name: {word}-board
    device: board
    steps: 'echo {word}; while [ -e held ] && [ -d $SCENE ]; do sleep 0.05; done'
"#
    )
}

/// Both repositories have ended rounds. The hidden one also holds the devices, and has a job in the queue.
fn two_repositories() -> Scene {
    let entry = format!("  - {{ name: example/{HIDDEN}, jobs: hidden.yaml }}\n");
    let scene = Scene::with_login(&jobs(SHOWN), "read", "", &entry);
    scene.write("hidden.yaml", &jobs(HIDDEN));
    let hidden = scene.hub.create_repo(&format!("example/{HIDDEN}"), [("README", "")]);
    hidden.make_private();
    hidden.grant("admin", Access::Admin);
    scene.repo.propose("admin", [("a.c", "")]).describe(SHOWN, "");
    scene.settle();
    hidden.propose("admin", [("a.c", "")]).describe(HIDDEN, "");
    scene.settle();
    for number in 0..3 {
        hidden.propose("admin", [("held", &*number.to_string())]).describe(HIDDEN, "");
    }
    scene.poll();
    scene
}

fn fill(route: &str, id: u64) -> String {
    let path = route.replace("{id}", &id.to_string()).replace("{*file}", "junit.xml").replace("{file}", "style.css");
    assert!(!path.contains('{'), "this test cannot fill in {route}");
    path
}

fn json_at(visitor: &mut Visitor, path: &str) -> Value {
    visitor.get(path).body.parse().unwrap()
}

#[test]
fn no_route_answers_a_stranger_but_the_few_open_ones() {
    let scene = two_repositories();
    let mut stranger = scene.stranger();
    let mut admin = scene.signed_in("admin");
    let wrong_credentials = ["", "Cookie: autotester_session=guess\r\n", "Authorization: Bearer guess\r\n"];
    for route in route_paths() {
        let path = fill(route, 1);
        let method = if admin.get(&path).status == 405 { "POST" } else { "GET" };
        for headers in wrong_credentials {
            let answer = stranger.send(&format!("{method} {path}?q=e"), headers, "");
            assert!(OPEN.contains(&route) || answer.status == 401, "{route} gives a stranger {}", answer.status);
            assert!(!answer.body.contains(SHOWN) && !answer.body.contains(HIDDEN), "{route}: {}", answer.body);
        }
        let scraped =
            stranger.send(&format!("{method} {path}"), &format!("Authorization: Bearer {METRICS_TOKEN}\r\n"), "");
        match route {
            "/metrics" | "/healthz" => scraped.assert_is(200, HIDDEN),
            _ => assert!(OPEN.contains(&route) || scraped.status == 401, "{route} answers a scraper"),
        }
    }
    assert!(OPEN.iter().all(|open| route_paths().contains(open)));
    assert_eq!(json_at(&mut stranger, "/healthz"), json!({ "status": "ok", "repositories": [] }));
}

#[test]
fn no_route_tells_of_a_repository_that_the_visitor_may_not_see() {
    let scene = two_repositories();
    let [mut reader, mut admin] = ["reader", "admin"].map(|user| scene.signed_in(user));
    let queries = ["", "?q=zircon", "?q=example", "?executor=local"];
    for route in route_paths().into_iter().filter(|route| !OPEN.contains(route)) {
        let ids = if route.contains("{id}") { 1..=16 } else { 1..=1 };
        let mut was_ever_hidden = false;
        for (id, query) in ids.flat_map(|id| queries.map(|query| (id, query))) {
            let path = fill(route, id) + query;
            let answer = reader.get(&path);
            assert!(answer.status < 500 && !answer.body.contains(HIDDEN), "{path}: {}", answer.body);
            let is_hidden = admin.get(&path).body.contains(HIDDEN);
            was_ever_hidden |= is_hidden;
            if is_hidden && route.contains("{id}") {
                let absent = reader.get(&(fill(route, 9999) + query));
                assert_eq!((answer.status, absent.status), (404, 404), "{path}");
                assert_eq!(steady(&answer.body), steady(&absent.body), "{path}");
            }
        }
        let has_nothing_to_hide = reader.get(&fill(route, 1)).status == 405 || ["/api", "/api/schema"].contains(&route);
        assert!(was_ever_hidden || has_nothing_to_hide, "{route} does not show the hidden one even to its admin");
    }

    // Nor is it counted.
    let counts = |visitor: &mut Visitor| {
        let overview = json_at(visitor, "/api/overview");
        let local = &overview["executors"][0];
        let lists = [&overview["repositories"], &overview["pulls"], &local["queue"]];
        lists.map(|list| list.as_array().unwrap().len())
    };
    assert_eq!(counts(&mut reader), [1, 1, 0]);
    assert!(matches!(counts(&mut admin), [2, 5, queued] if queued > 0));
    assert_eq!([reader.get("/metrics").status, admin.get("/metrics").status], [403, 200]);
    let hidden_round = &json_at(&mut admin, "/api/overview")["rounds"][0]["id"];
    reader.post(&format!("/rounds/{hidden_round}/cancel"), "").assert_is(404, "no such round");
}
