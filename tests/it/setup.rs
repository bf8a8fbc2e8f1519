//! `app create` and `doctor`, against the GitHub stand-in.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use autotester::demo::{Hub, JenkinsServer};
use regex::Regex;
use serde_json::{Value, json};
use url::{Position, Url};

use crate::installation::{Installation, Process, assert_says};

fn capture(pattern: &str, text: &str) -> String {
    Regex::new(pattern).unwrap().captures(text).unwrap_or_else(|| panic!("no {pattern} in:\n{text}"))[1].to_owned()
}

/// The whole answer, from its status line on.
fn get(url: &Url) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(url.authority()).unwrap(), String::new());
    write!(stream, "GET {} HTTP/1.0\r\n\r\n", &url[Position::BeforePath..]).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

/// What a browser would post from the registration page.
struct Form {
    action: Url,
    manifest: Value,
}

impl Form {
    fn on(page: &str) -> Self {
        let attribute = |name| {
            let escaped = capture(&format!("{name}=\"([^\"]*)\""), page);
            quick_xml::escape::unescape(&escaped).unwrap().into_owned()
        };
        Self { action: attribute("action").parse().unwrap(), manifest: attribute("value").parse().unwrap() }
    }

    /// Where GitHub sends the browser afterwards.
    fn way_back(&self, code: &str) -> Url {
        let redirect = self.manifest["redirect_url"].as_str().unwrap();
        format!("{redirect}?code={code}&{}", self.action.query().unwrap()).parse().unwrap()
    }
}

fn begin_registration(site: &Installation, flags: &str) -> (Process, Url) {
    let create = site.start(&format!("app create --api-url {} {flags}", site.hub.api_url()));
    create.until_it_says("paste its address here");
    let page = capture(r"(http://\S+)", &create.output()).parse().unwrap();
    (create, page)
}

#[test]
fn an_app_registered_through_the_browser_gives_settings_that_work() {
    let site = Installation::new();
    let (create, page) =
        begin_registration(&site, "--org example --name <b>\"x --webhook-url https://ci.example.org/webhook");
    let form = Form::on(&get(&page));
    assert_eq!(
        (form.action.path(), &form.manifest["name"]),
        ("/organizations/example/settings/apps/new", &json!("<b>\"x"))
    );
    assert_eq!(form.manifest["hook_attributes"]["url"], "https://ci.example.org/webhook");

    let code = site.hub.manifest_code();
    assert_says(&get(&page.join("/").unwrap()), &["404"]);
    assert_says(
        &get(&page.join(&format!("/registered?code={code}&state=other")).unwrap()),
        &["400", "another registration"],
    );
    assert_says(&get(&form.way_back(&code)), &["200 OK"]);
    let said = create.ends_with(0);
    assert_says(&said, &["/apps/autotester/installations/new"]);
    assert_eq!((site.mode("app.pem"), site.mode("webhook.secret")), (0o600, 0o600));
    assert!(!said.contains("PRIVATE KEY") && !said.contains(&site.read("webhook.secret")), "{said}");

    let printed = capture(r"(?s)\n(github:.*?)\n\n", &said);
    site.write("autotester.yaml", &format!("{printed}\nrepositories: [{{ name: example/kernels, jobs: jobs.yaml }}]"));
    site.run("poll", 0);
}

#[test]
fn without_a_browser_the_page_is_a_file_and_the_address_is_pasted() {
    let site = Installation::new();
    fs::create_dir(site.path(".autotester")).unwrap();
    let (mut create, _) = begin_registration(&site, "");
    let form = Form::on(&fs::read_to_string(capture(r"copy (\S+) there", &create.output())).unwrap());
    assert_eq!(form.action.path(), "/settings/apps/new");
    let pasted =
        format!("what now\nhttp://127.0.0.1/?code=1&state=2\n {} \r\n", form.way_back(&site.hub.manifest_code()));
    create.child.stdin.take().unwrap().write_all(pasted.as_bytes()).unwrap();
    assert_says(&create.ends_with(0), &["neither the code nor", "another registration", "app_id: 12345"]);
    assert_eq!(site.read(".autotester/app.pem"), site.hub.app_key());
    assert_eq!(fs::read_dir(site.path(".autotester")).unwrap().count(), 2);
}

#[test]
fn a_key_is_neither_overwritten_nor_lost() {
    let site = Installation::new();
    let create = format!("app create --api-url {} --code {}", site.hub.api_url(), site.hub.manifest_code());
    site.write("app.pem", "old");
    assert_says(&site.run(&create, 2), &["app.pem exists"]);
    assert_says(&site.run(&format!("{create} --dir jobs.yaml"), 2), &["cannot write in"]);
    site.run(&format!("{create} --dir unspent"), 0);
    assert_says(&site.run(&format!("{create} --dir spent"), 2), &["unknown, used or over an hour old"]);
    assert_eq!(site.read("app.pem"), "old");

    let (create, page) = begin_registration(&site, "--dir raced");
    site.write("raced/app.pem", "came meanwhile");
    get(&Form::on(&get(&page)).way_back(&site.hub.manifest_code()));
    assert_eq!(site.read(&capture(r"is in (\S+):", &create.ends_with(2))), site.hub.app_key());
    assert_eq!(site.read("raced/app.pem"), "came meanwhile");
}

#[test]
fn the_manifest_asks_only_for_what_is_used_and_the_shipped_one_is_current() {
    let site = Installation::new();
    let manifest = |flags| site.run(&format!("app manifest {flags}"), 0).parse::<Value>().unwrap();
    let least = json!({"checks": "write", "contents": "read", "metadata": "read", "pull_requests": "write", "statuses": "write"});
    assert_eq!((&manifest("")["default_permissions"], &manifest("")["hook_attributes"]), (&least, &Value::Null));
    for (flags, name, level) in [
        ("--automerge", "contents", "write"),
        ("--org example --teams", "members", "read"),
        ("--webhook-url https://ci.example.org/webhook", "issues", "read"),
        ("--webhook-url https://ci.example.org/webhook --scheduled", "issues", "write"),
    ] {
        let mut more = least.clone();
        more[name] = level.into();
        assert_eq!(manifest(flags)["default_permissions"], more);
    }
    let flags = "--org example --webhook-url https://ci.example.org/webhook --merge-queue \
                 --public-url https://ci.example.org";
    let shipped: Value = include_str!("../../deploy/app-manifest.json").parse().unwrap();
    assert_eq!(manifest(flags), shipped, "run: autotester app manifest {flags} >deploy/app-manifest.json");
}

#[test]
fn doctor_finds_all_well_once_it_has_made_the_labels() {
    let site = Installation::new();
    site.repo.make_private();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let jenkins = runtime.block_on(JenkinsServer::start()).unwrap();
    jenkins.define("gcc", &["KERNELS_SOURCE_SHA"], Default::default());
    site.write("jenkins.token", JenkinsServer::TOKEN);
    site.write("jobs.yaml", "jobs: [{ name: gcc, executor: jenkins, jenkins: { job: gcc } }]");
    let executor = format!(
        "jenkins: {{ kind: jenkins, url: '{}', user: {}, token_file: jenkins.token }}",
        jenkins.url(),
        JenkinsServer::USER
    );
    site.configure("labels: { retest: again }", "");
    site.write("autotester.yaml", &site.read("autotester.yaml").replace("local: { sandbox: none }", &executor));

    assert_says(&site.run("doctor", 2), &["labels are missing", "\"again\"", "--create-labels", "found 1 fault"]);
    assert!(site.hub.writes().is_empty() && !site.path("state").exists());
    site.run("doctor --create-labels", 0);
    assert_eq!(site.repo.labels(), ["AT: PRE-TEST INSPECTED", "again", "AT: WIP", "AT: STALE"]);
    assert_says(&site.run("doctor", 0), &[Hub::BOT, "git reaches main", "no job uses it", "All is well."]);
}

#[test]
fn one_fault_hides_no_other_from_doctor() {
    let site = Installation::new();
    site.hub.create_repo("example/other", [("README", "")]).uninstall_app();
    site.hub.set_app_permission("contents", Some("read"));
    site.hub.set_app_permission("members", None);
    site.write("empty", "\n");
    site.write("state", "a file");
    fs::set_permissions(site.path("key.pem"), fs::Permissions::from_mode(0o644)).unwrap();
    let url = site.repo.clone_url();
    site.configure(
        "secrets: { GONE: { file: gone }, EMPTY: { file: empty } }\n\
         devices: { a3: { ids: [0, 1], env: ID, health: 'echo too hot; [ $ID = 0 ]' } }",
        &format!(
            "automerge: true, trusted: {{ teams: [example/core] }},\n dependencies: [{{ alias: GOOD, url: '{url}', ref: main }},\n \
             {{ alias: BAD, url: '{url}', ref: ain }}] }},\n {{ name: example/other, jobs: jobs.yaml"
        ),
    );
    let faults = [
        "cannot write in",
        "github.private_key_file is open to other users (mode 644)",
        "chmod 600",
        "secrets.GONE: cannot read",
        "secrets.EMPTY is empty",
        "- contents: write, for automerge",
        "- members: read, for trusted.teams",
        "ok     git reaches the dependency GOOD",
        "has no branch or tag \"ain\"",
        "the App is not installed on example/other",
        "with sandbox: none, jobs can read",
        "ok     device 0 is healthy",
        "FAULT  device 1 fails its health check: too hot",
    ];
    assert_says(&site.run("doctor", 2), &faults);

    site.write("autotester.yaml", &site.read("autotester.yaml").replace("app_id: 12345", "app_id: 1"));
    assert_says(&site.run("doctor", 2), &["belongs to github.app_id", "need a sign-in", "no branch or tag", "too hot"]);
}

#[test]
fn doctor_reads_the_job_file_of_the_target_branch() {
    let site = Installation::new();
    site.repo.make_private();
    site.hub.set_app_permission("issues", None);
    site.write(
        "autotester.yaml",
        &site.read("autotester.yaml").replace("jobs: jobs.yaml", "jobs_in_repo: ci/jobs.yaml"),
    );
    assert_says(&site.run("doctor", 2), &["main has no ci/jobs.yaml", "with the permissions that these settings use"]);
    site.repo.commit("main", [("ci/jobs.yaml", "jobs: [{ name: a, stepz: make }]")]);
    assert_says(&site.run("doctor", 2), &["ci/jobs.yaml:1: unknown key `stepz`"]);
    site.repo
        .commit("main", [("ci/jobs.yaml", "jobs: [{ name: a, steps: make, on: [schedule], schedule: 0 2 * * * }]")]);
    assert_says(&site.run("doctor", 2), &["ci/jobs.yaml is valid", "- issues: write, for the tracking issue"]);
}

#[test]
fn doctor_refuses_an_old_git_and_an_account_that_cannot_write() {
    let site = Installation::new();
    site.write("key.pem", &site.hub.token_for("outsider"));
    site.write(
        "autotester.yaml",
        &site.read("autotester.yaml").replace("app_id: 12345, private_key_file", "token_file"),
    );
    // From a child, since a file that this process has open for writing cannot be run.
    let script = "printf '#!/bin/sh\\necho git version 2.9.5\\n' >git && chmod +x git";
    std::process::Command::new("sh").current_dir(&site.dir).args(["-c", script]).status().unwrap();
    let mut doctor = site.command("doctor");
    doctor.env("PATH", format!("{}:{}", site.dir.path().display(), std::env::var("PATH").unwrap()));
    assert_says(&Process::start(doctor).ends_with(2), &["put 2.38 or later", "outsider has no write access"]);
}
