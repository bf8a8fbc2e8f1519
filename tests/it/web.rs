//! The dashboard over HTTP: its pages, its JSON, its downloads and its monitoring.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Stdio;

use autotester::demo::{HubPull, LiveBot};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::scene::*;

pub const SECRET: &str = "correct-horse-battery";
pub const HOSTILE: &str = "<img src=x onerror=alert(1)>\"'{{now}}</code></script><script>alert(2)</script>";
pub const HOSTILE_BRANCH: &str = "<img/src=x/onerror=alert(3)>\"'&amp;";

const LISTEN: &str =
    "dashboard: { listen: '127.0.0.1:0' }\nwebhook: { listen: '127.0.0.1:0', secret_file: hook.secret }";

/// With `broken`, the Pthread jobs fail at line 1507 of a long log.
pub const MATRIX: &str = r#"
jobs:
  - name: "{{compiler}}-{{backend}}"
    matrix: { compiler: [gcc, clang], backend: [Serial, Pthread] }
    env: { BACKEND: "{{backend}}" }
    artifacts: [out/*]
    steps:
      - { name: configure, run: 'mkdir out; cp README "out/a b#.html"; echo "$KERNELS_SOURCE_BRANCH"' }
      - name: build
        run: |
          seq 1499
          if [ "$BACKEND" = Pthread ] && [ -e broken ]; then
            printf 'gemm.c:7:3: \033[01;31merror:\033[m no member named <b>\n'
            cat broken; seq 2000; exit 1
          fi
"#;

/// It prints a secret in two halves and then a last line, and waits for a file before each.
pub const HELD: &str = r#"
jobs:
  - name: slow
    secrets: [KEY]
    artifacts: [leak]
    steps:
      - name: wait
        run: |
          hold() { until [ -e "$SCENE/$1" ] || [ ! -d $SCENE ]; do sleep 0.05; done; }
          echo "$KEY" >leak
          printf 'first\nkey %s' "${KEY:0:13}"; hold second
          echo "${KEY:13}"; hold last
          echo last
"#;

pub struct Answer {
    pub status: u16,
    pub head: String,
    pub body: String,
}

/// HTTP/1.0 by hand, since a client would tidy the paths and headers that are to be tried.
pub fn ask(address: SocketAddr, request_line: &str, headers: &str, body: &[u8]) -> Answer {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(&[format!("{request_line} HTTP/1.0\r\n{headers}\r\n").as_bytes(), body].concat()).unwrap();
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
}

pub fn get(address: SocketAddr, path: &str) -> Answer {
    ask(address, &format!("GET {path}"), "", b"")
}

#[track_caller]
fn body(address: SocketAddr, path: &str) -> String {
    let answer = get(address, path);
    assert_eq!(answer.status, 200, "{path}: {}", answer.body);
    answer.body
}

#[track_caller]
fn api(address: SocketAddr, path: &str) -> Value {
    serde_json::from_str(&body(address, &format!("/api/{path}"))).unwrap()
}

impl Scene {
    /// With a dashboard and a receiver. `top` is as for `configure`.
    pub fn on_the_web(jobs: &str, top: &str) -> Self {
        let scene = Self::new(jobs);
        scene.write("hook.secret", "webhook-key\n");
        scene.write("key", SECRET);
        scene.configure(&format!("{LISTEN}\nsecrets: {{ KEY: {{ file: key }} }}\n{top}"), "");
        scene
    }

    pub fn dashboard(&self) -> SocketAddr {
        self.with_bot(LiveBot::serve_web).unwrap().dashboard.unwrap()
    }

    /// A stranger's, inspected, and hostile in its title, its branch and its log.
    pub fn hostile_pull(&self) -> HubPull {
        let fork = self.repo.fork("outsider");
        let target = fork.git(&["symbolic-ref", "--short", "HEAD"]).trim().to_owned();
        fork.set_branch(HOSTILE_BRANCH, &fork.tip(&target));
        fork.commit(HOSTILE_BRANCH, [("broken", &*format!("{HOSTILE}\n"))]);
        let pull = self.repo.open_pull("outsider", &fork, HOSTILE_BRANCH, &target);
        pull.describe(HOSTILE, "");
        self.settle();
        pull.comment("maintainer", &format!("/autotest inspect {}", pull.head()));
        self.settle();
        pull
    }
}

#[test]
fn a_failed_round_is_told_from_the_overview_down_to_its_cause_line() {
    let scene = Scene::on_the_web(MATRIX, "");
    let (pull, at) = (scene.hostile_pull(), scene.dashboard());
    let listed = &api(at, "overview")["pulls"][0];
    assert_eq!(
        (&listed["title"], &listed["verdict"], &listed["round"]),
        (&json!(HOSTILE), &json!("failed"), &json!(1))
    );

    let round = api(at, "rounds/1");
    assert_eq!((&round["grants"][0]["by"], &round["grants"][0]["commit"]), (&json!("maintainer"), &json!(pull.head())));
    let cause = &round["causes"][0];
    assert_eq!((&cause["blame"], &cause["log_line"]), (&json!("change"), &json!(1507)));
    assert_eq!(cause["only_with"], json!([{ "name": "backend", "value": "Pthread" }]));

    let attempt = format!("attempts/{}", cause["attempt"]);
    let log = api(at, &format!("{attempt}/log?from=1507"));
    assert_eq!(log["lines"][0], json!({ "line": 1507, "text": "gemm.c:7:3: error: no member named <b>" }));
    assert_eq!(
        log["steps"],
        json!([{ "name": "setup", "line": 2 }, { "name": "configure", "line": 4 }, { "name": "build", "line": 7 }])
    );
    assert_eq!((&log["total_lines"], log["lines"].as_array().unwrap().len()), (&json!(3508), 1000));
    assert_has(&body(at, &format!("/{attempt}")), r#"<b class="red">error:</b> no member named &lt;b&gt;"#);
    assert_eq!(body(at, &format!("/{attempt}/log")).lines().count(), 3508);

    let health = api(at, "health");
    let job = health["jobs"].as_array().unwrap().iter().find(|job| job["name"] == "gcc-Serial").unwrap();
    assert_eq!((&job["passed"], &job["pass_rate"]), (&json!(1), &json!(1.0)));

    // Every link on every page is relative, and leads somewhere.
    let links = regex::Regex::new(r#"(?:href|src)="([^"]*)""#).unwrap();
    let root = url::Url::parse("http://proxy.invalid/ci/").unwrap();
    let (mut due, mut seen) =
        (vec![root.clone(), root.join("no/such/page").unwrap()], std::collections::HashSet::new());
    while let Some(url) = due.pop() {
        let path = url.path().strip_prefix("/ci").expect("a link leaves the prefix").to_owned();
        if !seen.insert(path.clone()) {
            continue;
        }
        let Answer { status, head, body } = get(at, &path);
        assert_eq!(status, if path == "/no/such/page" { 404 } else { 200 }, "{path}");
        assert_has(&head, "content-security-policy: default-src 'none'");
        if head.contains("text/html") {
            assert!(!body.contains("<img/") && !body.contains("<script>") && !body.contains("style="), "{path}");
            let linked = links.captures_iter(&body).map(|link| url.join(&link[1]).unwrap());
            due.extend(linked.filter(|link| link.host() == root.host()));
        }
    }
    assert!(seen.contains("/health") && seen.contains("/attempts/1/artifacts/out/a%20b%23.html"), "{seen:?}");
    insta::assert_snapshot!(
        "api",
        ["overview", "rounds/1", &attempt, &format!("{attempt}/log"), "health"]
            .map(|path| shape("", &api(at, path)).join("\n"))
            .join("\n\n")
    );
}

/// The paths of a document's fields, which users' scripts depend on.
fn shape(path: &str, value: &Value) -> Vec<String> {
    let mut paths: Vec<_> = match value {
        Value::Object(fields) => fields.iter().flat_map(|(name, it)| shape(&format!("{path}.{name}"), it)).collect(),
        Value::Array(items) if !items.is_empty() => {
            items.iter().flat_map(|it| shape(&format!("{path}[]"), it)).collect()
        }
        _ => vec![path.into()],
    };
    paths.sort();
    paths.dedup();
    paths
}

#[test]
fn only_logs_and_listed_artifacts_are_served_and_only_as_downloads() {
    let scene = Scene::on_the_web(MATRIX, "");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    let (at, artifact) = (scene.dashboard(), "/attempts/1/artifacts/out/a%20b%23.html");
    let answer = get(at, artifact);
    assert_eq!(answer.body, "kernels\n");
    assert_has(&answer.head, "content-type: application/octet-stream");
    assert_has(&answer.head, "content-disposition: attachment; filename=\"a_b_.html\"");

    for folder in fs::read_dir(scene.path("state/attempts")).unwrap() {
        let file = folder.unwrap().path().join("artifacts/out/a b#.html");
        fs::remove_file(&file).unwrap();
        std::os::unix::fs::symlink(scene.path("key"), file).unwrap();
    }
    let outside = ["../log", "..%2f..%2f..%2fautotester.db", "%2fetc%2fpasswd", "../work/src/README", "%ff", "%00"];
    let unknown = ["/rounds/9", "/rounds/x", "/rounds/-1", "/attempts/99999999999999999999", "/attempts/99/log"];
    let others = [artifact, "/static/..%2fkey", "/api/rounds/9", "/api/nothing", "/webhook"];
    for path in outside
        .map(|path| format!("/attempts/1/artifacts/{path}"))
        .iter()
        .map(String::as_str)
        .chain(unknown)
        .chain(others)
    {
        assert_eq!(get(at, path).status, 404, "{path}");
    }
    assert_eq!(get(at, "/attempts/1?line=x").status, 400);
    assert_eq!(ask(at, "POST /", "", b"").status, 405);
    for query in
        ["line=0", "from=0", "line=18446744073709551615", "from=18446744073709551615", "after=18446744073709551615"]
    {
        body(at, &format!("/attempts/1?{query}"));
    }
    assert_has(&body(at, "/?page=999&q=%22%3E"), "No open pull request matches");

    scene.hub.advance(20 * DAY);
    scene.settle();
    assert_has(&body(at, "/attempts/1"), "The log is no longer kept");
}

#[test]
fn a_running_log_never_shows_a_secret_nor_half_of_one() {
    let scene = Scene::on_the_web(HELD, "");
    scene.repo.propose("maintainer", [("kernel.c", "")]).describe(SECRET, "");
    scene.poll();
    let at = scene.dashboard();
    let all = || {
        ["/", "/rounds/1", "/attempts/1", "/attempts/1/log", "/api/attempts/1/log"].map(|path| body(at, path)).concat()
    };
    let stored = || {
        fs::read_dir(scene.path("state/attempts"))
            .ok()?
            .find_map(|it| fs::read_to_string(it.ok()?.path().join("log")).ok())
    };
    eventually("half the secret is logged", || stored().is_some_and(|log| log.ends_with("key correct-horse")));
    assert!(all().contains("first") && !all().contains("correct-horse"));
    assert_has(&body(at, "/attempts/1"), r#"<noscript><meta http-equiv="refresh""#);

    scene.write("second", "");
    eventually("the line is whole", || body(at, "/attempts/1/log").ends_with("key ***\n"));
    assert!(!all().contains("correct-horse"));

    scene.write("last", "");
    scene.settle();
    assert_eq!(
        api(at, "attempts/1/log?after=5")["lines"],
        json!([{ "line": 6, "text": "key ***" }, { "line": 7, "text": "last" }])
    );
    assert_eq!(body(at, "/attempts/1/artifacts/leak"), "***\n");
    assert!(!body(at, "/attempts/1").contains("<noscript>"));
}

#[test]
fn the_queue_is_in_the_order_that_jobs_start_and_the_metrics_agree() {
    let jobs = r#"
jobs:
  - matrix: { n: [1, 2] }
    name: "job{{n}}"
    device: boards
    steps: [{ name: wait, run: 'echo "$PULLREQUESTNUM $AUTOTESTER_JOB" >>$SCENE/order; until [ -e $SCENE/go ] || [ ! -d $SCENE ]; do sleep 0.05; done' }]
"#;
    let top = "executors: { local: { kind: local, slots: 1, sandbox: none } }\n\
               devices: { boards: { executor: local, ids: ['0', '1'] } }";
    let scene = Scene::on_the_web(jobs, top);
    for file in ["a.c", "b.c"] {
        scene.repo.propose("maintainer", [(file, "")]);
        scene.poll();
    }
    assert!(scene.command(&["devices", "drain", "boards", "1"]).output().unwrap().status.success());
    let at = scene.dashboard();
    let overview = api(at, "overview");
    let queue = overview["executors"][0]["queue"].as_array().unwrap();
    assert_eq!(Vec::from_iter(queue.iter().map(|entry| &entry["position"])), [1, 2, 3]);
    assert_eq!([&overview["devices"][0]["state"], &overview["devices"][1]["state"]], ["leased", "drained"]);
    assert_has(&body(at, "/"), "No. 3");
    let metrics = body(at, "/metrics");
    for line in [
        r#"attempts{executor="local",state="waiting"} 3"#,
        r#"open_pulls{repository="example/kernels",verdict="running"} 2"#,
        r#"devices{pool="boards",state="drained"} 1"#,
        r#"devices{pool="boards",state="free"} 0"#,
        r#"slots{executor="local"} 1"#,
        r#"sweeps_total{repository="example/kernels"} 2"#,
        r#"failed_sweeps_total{repository="example/kernels"} 0"#,
        r#"ended_attempts_total{executor="local",state="passed"} 0"#,
    ] {
        assert_has(&metrics, &format!("\nautotester_{line}\n"));
    }

    scene.write("go", "");
    scene.settle();
    let foretold = queue.iter().map(|entry| format!("{} {}", entry["pull"], entry["job"].as_str().unwrap()));
    assert_eq!(Vec::from_iter(scene.read("order").lines().skip(1)), Vec::from_iter(foretold));
    for _ in 0..2 {
        assert_has(&body(at, "/metrics"), "_total{executor=\"local\",state=\"passed\"} 4\n");
    }
}

#[test]
fn the_health_page_names_flaky_and_disabled_tests() {
    let jobs = r#"
jobs:
  - name: unit
    steps: [{ name: test, run: 'echo 1..1; [ -e $SCENE/lucky ] || printf "not "; echo ok 1 - gemm' }]
    results: [{ format: tap }]
    disabled_tests: disabled.txt
"#;
    let scene = Scene::on_the_web(jobs, "");
    let target = scene.repo.git(&["symbolic-ref", "--short", "HEAD"]);
    scene.repo.commit(target.trim(), [("disabled.txt", "spmv # hangs\n")]);
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    scene.write("lucky", "");
    pull.label("maintainer", "AT: RETEST");
    scene.settle();
    let at = scene.dashboard();
    let health = api(at, "health");
    let (flaky, disabled) = (&health["flaky_tests"][0], &health["disabled_tests"][0]);
    assert_eq!((&flaky["name"], &flaky["failures"], &flaky["runs"]), (&json!("gemm"), &json!(2), &json!(3)));
    assert_eq!([&disabled["name"], &disabled["reason"]], ["spmv", "hangs"]);
    assert_has(&body(at, "/health"), "failed 2 of 3 runs");
}

#[test]
fn healthz_fails_on_a_stall_and_not_for_one_bad_repository() {
    let scene = Scene::on_the_web(MATRIX, "");
    scene.write(
        "autotester.yaml",
        &(scene.read("autotester.yaml") + "  - { name: example/missing, jobs: jobs.yaml }\n"),
    );
    let at = scene.dashboard();
    scene.with_bot(LiveBot::poll).unwrap_err();
    assert_has(&body(at, "/healthz"), r#""status":"degraded""#);
    assert_has(&body(at, "/"), "<b>example/missing</b> cannot be polled");
    scene.hub.advance(5 * MINUTE);
    assert_eq!(get(at, "/healthz").status, 503);
    scene.with_bot(LiveBot::poll).unwrap_err();
    assert_eq!(get(at, "/healthz").status, 200);
}

#[test]
fn serve_refuses_a_taken_port_and_keeps_its_own_across_a_reload() {
    let scene = Scene::on_the_web(MATRIX, "templates_dir: .");
    let (settings, taken) = (scene.read("autotester.yaml"), TcpListener::bind("127.0.0.1:0").unwrap());
    let clashing = settings.replacen("127.0.0.1:0", &taken.local_addr().unwrap().to_string(), 1);
    scene.write("autotester.yaml", &clashing);
    let refused = scene.command(&["serve"]).output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
    assert_has(&String::from_utf8_lossy(&refused.stderr), "dashboard: cannot listen on 127.0.0.1:");
    assert!(scene.hub.requests().is_empty());

    struct Server(std::process::Child);
    impl Drop for Server {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }
    scene.write("autotester.yaml", &settings);
    let log = File::create(scene.path("log")).unwrap();
    let server = Server(scene.command(&["serve"]).stdout(Stdio::null()).stderr(log).spawn().unwrap());
    let logged = |words: &str| eventually(words, || scene.read("log").contains(words));
    let reload = || kill_process(Pid::from_child(&server.0), Signal::HUP).unwrap();
    logged("serving");
    let at =
        scene.read("log").split("dashboard is at http://").nth(1).unwrap().split('/').next().unwrap().parse().unwrap();
    assert_has(&body(at, "/"), "No pull request is open");

    scene.write("autotester.yaml", &clashing);
    reload();
    logged("keeping the old settings: dashboard: cannot listen");
    scene.write("autotester.yaml", &settings);
    fs::create_dir(scene.path("web")).unwrap();
    scene.write("web/overview.html.hbs", "\u{feff}Ours: {{len pulls}}\r\n");
    reload();
    logged("reloaded the settings");
    assert_eq!(body(at, "/"), "Ours: 0");
}

#[test]
fn failing_reconciles_and_refused_writes_have_metrics() {
    use autotester::demo::{Intercept, Reply};

    let scene = Scene::on_the_web("jobs: [{ name: build, steps: ['true'] }]", "");
    let [unreadable, _] = ["a.c", "b.c"].map(|file| scene.repo.propose("maintainer", [(file, "")]));
    let its_reviews = format!("/pulls/{}/reviews", unreadable.number());
    scene.hub.set_hook(move |request| match &request.path {
        path if path.ends_with(&its_reviews) => Intercept::Instead(Reply::error(422, "it cannot be read")),
        path if path.contains("/statuses/") => Intercept::Instead(Reply::error(403, "Resource not accessible")),
        _ => Intercept::Proceed,
    });
    scene.with_bot(|bot| bot.settle().unwrap_err());
    let at = scene.dashboard();
    let value = |name: &str| -> u64 {
        let metrics = body(at, "/metrics");
        let line = metrics.lines().find(|line| line.starts_with(&format!("autotester_{name}"))).unwrap();
        line.rsplit(' ').next().unwrap().parse().unwrap()
    };
    assert_eq!(value("failing_reconciles"), 1);
    assert!(value("failed_reconciles_total") > 1 && value("refused_writes_total") >= 3);
    assert_eq!(value("failed_writes_total"), 0);
    scene.hub.clear_hook();
    scene.hub.advance(HOUR);
    scene.settle();
    assert_eq!(value("failing_reconciles"), 0);
}
