//! Deliveries that are sound, lost, repeated and forged, and the re-run buttons.

use std::net::SocketAddr;

use autotester::demo::{HubPull, LiveBot};
use hmac::{Hmac, Mac};
use serde_json::{Value, json};

use crate::scene::*;
use crate::web::{Answer, ask, get};

const JOBS: &str = "jobs: [{ name: good, steps: [{ name: t, run: 'true' }] }, { name: bad, controls: false, steps: [{ name: t, run: 'false' }] }]";
const KEY: &str = "webhook-key";
const ALL: [&str; 2] = ["pull_request bad", "pull_request good"];
const NONE: [&str; 0] = [];

pub fn post(to: SocketAddr, key: &str, event: &str, delivery: &str, body: &str) -> Answer {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(body);
    let (signature, length) = (hex::encode(mac.finalize().into_bytes()), body.len());
    let headers = format!(
        "X-GitHub-Event: {event}\r\nX-GitHub-Delivery: {delivery}\r\n\
         X-Hub-Signature-256: sha256={signature}\r\nContent-Length: {length}\r\n"
    );
    ask(to, "POST /webhook", &headers, body.as_bytes())
}

impl Scene {
    fn receiver(&self) -> SocketAddr {
        self.with_bot(LiveBot::serve_web).unwrap().webhook.unwrap()
    }

    /// Returns the answer's status when all that follows from the delivery is done. Nothing polls meanwhile.
    fn deliver(&self, key: &str, event: &str, delivery: &str, mut payload: Value) -> u16 {
        payload["repository"] = json!({ "id": self.repo.id() });
        let status = post(self.receiver(), key, event, delivery, &payload.to_string()).status;
        self.with_bot(LiveBot::finish);
        status
    }
}

fn button(pull: &HubPull, by: &str, id: &str) -> Value {
    let check = pull.checks().pop().unwrap();
    json!({
        "action": "requested_action",
        "requested_action": { "identifier": id },
        "check_run": { "head_sha": check.commit, "external_id": check.external_id },
        "sender": { "login": by },
    })
}

#[test]
fn a_delivery_starts_a_round_once_and_polling_makes_up_for_a_lost_one() {
    let scene = Scene::on_the_web(JOBS, "");
    scene.settle();
    let pull = scene.repo.propose("maintainer", [("a.c", "")]);
    let opened = json!({ "action": "opened", "pull_request": { "number": pull.number() } });
    assert_eq!(scene.deliver("a guess", "pull_request", "1", opened.clone()), 401);
    assert_eq!((scene.runs().len(), pull.comments().len()), (0, 0));

    assert_eq!(scene.deliver(KEY, "pull_request", "1", opened.clone()), 202);
    assert_eq!(scene.runs(), ALL);
    scene.hub.clear_log();
    assert_eq!(scene.deliver(KEY, "pull_request", "1", opened), 202);
    assert_eq!((scene.runs().len(), scene.hub.writes().len()), (0, 0));

    pull.comment("maintainer", "/autotest retest");
    let commented = json!({ "action": "created", "issue": { "number": pull.number(), "pull_request": {} } });
    assert_eq!(scene.deliver(KEY, "issue_comment", "2", commented), 202);
    assert_eq!(scene.runs(), ["pull_request bad"]);

    pull.push([("b.c", "")]);
    scene.settle();
    assert_eq!(scene.runs(), ALL);
}

#[test]
fn a_review_that_only_comments_has_the_pull_request_read_again() {
    let scene = Scene::on_the_web(JOBS, "");
    let pull = scene.repo.propose("outsider", [("a.c", "")]);
    scene.settle();
    pull.review_saying("maintainer", "COMMENTED", "/autotest help");
    scene.hub.clear_log();
    let submitted = json!({ "action": "submitted", "review": { "state": "commented" }, "pull_request": { "number": pull.number() } });
    assert_eq!(scene.deliver(KEY, "pull_request_review", "1", submitted), 202);
    assert!(scene.hub.requests().iter().any(|exchange| exchange.request.path.ends_with("/pulls/1/reviews")));
}

#[test]
fn on_low_quota_a_delivery_costs_nothing_and_the_next_sweep_finds_its_news() {
    let scene = Scene::on_the_web(JOBS, "");
    scene.hub.set_quota(900);
    let pull = scene.repo.propose("outsider", [("a.c", "")]);
    scene.settle();
    pull.comment("maintainer", &format!("/autotest inspect {}", pull.head()));
    scene.hub.clear_log();
    let commented = json!({ "action": "created", "issue": { "number": pull.number(), "pull_request": {} } });
    assert_eq!((scene.deliver(KEY, "issue_comment", "1", commented), scene.hub.billed()), (202, 0));
    scene.settle();
    assert_eq!(scene.runs(), ALL);
}

#[test]
fn what_a_payload_claims_counts_for_nothing() {
    let scene = Scene::on_the_web(JOBS, "");
    let pull = scene.repo.propose("outsider", [("a.c", "")]);
    scene.settle();
    let labeled = json!({
        "action": "labeled",
        "label": { "name": "AT: PRE-TEST INSPECTED" },
        "pull_request": { "number": pull.number() },
        "sender": { "login": "maintainer" },
    });
    assert_eq!(scene.deliver(KEY, "pull_request", "1", labeled), 202);
    let suite = json!({ "action": "rerequested", "check_suite": { "head_sha": pull.head() }, "sender": { "login": "maintainer" } });
    assert_eq!(scene.deliver(KEY, "check_suite", "3", suite), 202);
    scene.settle();
    assert_eq!((scene.runs().len(), &*states(&pull)[0]), (0, "pending"));
}

#[test]
fn buttons_obey_the_trust_rules_and_work_once() {
    let scene = Scene::on_the_web(JOBS, "");
    let pull = scene.repo.propose("outsider", [("a.c", "")]);
    scene.settle();
    pull.comment("maintainer", &format!("/autotest inspect {}", pull.head()));
    scene.settle();
    assert_eq!(scene.runs(), ALL);
    let press = |key, delivery, payload| {
        scene.deliver(key, "check_run", delivery, payload);
        scene.runs()
    };
    assert_eq!(press(KEY, "1", button(&pull, "stranger", "retest")), NONE);
    assert_eq!(press("a guess", "2", button(&pull, "maintainer", "retest")), NONE);
    assert_eq!(press(KEY, "3", button(&pull, "maintainer", "retest")), ["pull_request bad"]);
    assert_eq!(press(KEY, "3", button(&pull, "maintainer", "retest")), NONE);
    assert_eq!(press(KEY, "4", button(&pull, "outsider", "retest-all")), ALL);

    let mut foreign = button(&pull, "maintainer", "retest");
    foreign["check_run"]["external_id"] = format!("{}:{}:0", scene.repo.id() + 1, pull.number()).into();
    assert_eq!(press(KEY, "5", foreign), NONE);
    let mut rerun = button(&pull, "maintainer", "");
    rerun["action"] = "rerequested".into();
    assert_eq!(press(KEY, "6", rerun.clone()), ["pull_request bad"]);

    let suite = json!({ "action": "rerequested", "check_suite": { "head_sha": pull.head() }, "sender": { "login": "maintainer" } });
    scene.deliver(KEY, "check_suite", "7", suite);
    assert_eq!(scene.runs(), ALL);

    pull.push([("b.c", "")]);
    assert_eq!(press(KEY, "8", rerun), NONE);
}

#[test]
fn the_port_refuses_bad_deliveries_and_serves_nothing_else() {
    let scene = Scene::on_the_web(JOBS, "");
    let to = scene.receiver();
    assert_eq!(post(to, KEY, "ping", "1", "{}").status, 200);
    assert_eq!(post(to, KEY, "push", "2", "payload=%7B%7D").status, 400);
    assert_eq!(post(to, KEY, "push", "", "{}").status, 400);
    assert_eq!(post(to, "", "push", "3", "not JSON").status, 401);
    assert_eq!(ask(to, "POST /webhook", "Content-Length: 2\r\n", b"{}").status, 401);
    // Refused before any of it is sent.
    assert_eq!(ask(to, "POST /webhook", "Content-Length: 5242881\r\n", b"").status, 413);
    assert_eq!(post(to, KEY, "ping", "4", &" ".repeat(5 << 20)).status, 200);
    assert_eq!(["/webhook", "/", "/metrics", "/api/overview"].map(|path| get(to, path).status), [405, 404, 404, 404]);

    scene.kill_bot();
    scene.write("hook.secret", "\n");
    assert_has(&format!("{:#}", scene.with_bot(LiveBot::serve_web).unwrap_err()), "secret is empty");
}

#[test]
#[ignore = "needs npm's @octokit/webhooks-examples in $AUTOTESTER_NODE_MODULES"]
fn takes_every_example_of_githubs() {
    let modules = std::env::var("AUTOTESTER_NODE_MODULES").unwrap();
    let index = std::fs::read(format!("{modules}/@octokit/webhooks-examples/api.github.com/index.json")).unwrap();
    let scene = Scene::on_the_web(JOBS, "");
    let (to, mut accepted) = (scene.receiver(), std::collections::BTreeSet::new());
    for event in serde_json::from_slice::<Vec<Value>>(&index).unwrap() {
        let name = event["name"].as_str().unwrap();
        for example in event["examples"].as_array().unwrap() {
            let mut example = example.clone();
            // The examples are of other Apps' check runs, which would all be ignored.
            if name == "check_run" {
                example["check_run"]["external_id"] = format!("{}:1:0", example["repository"]["id"]).into();
            }
            let is_news = match name {
                "pull_request" | "pull_request_review" | "push" | "merge_group" => true,
                "issue_comment" => example["issue"]["pull_request"].is_object(),
                "check_run" | "check_suite" => example["action"] == "rerequested",
                _ => false,
            };
            let Answer { status, body, .. } = post(to, KEY, name, "1", &example.to_string());
            assert_eq!(status, if is_news { 202 } else { 200 }, "{name} {}: {body}", example["action"]);
            accepted.extend(is_news.then(|| name.to_owned()));
        }
    }
    assert!(accepted.len() >= 5, "{accepted:?}");
}
