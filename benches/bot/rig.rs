//! A stand-in with repositories, and a process under measurement that watches them.

use std::fs::{self, File};
use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use autotester::demo::{Access, Hub, HubRepo, Intercept, Reply};
use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Autotester,
    Buildbot,
}

/// The binary under measurement: this build's, or another release's for a comparison.
fn binary() -> PathBuf {
    std::env::var_os("AUTOTESTER_BENCH_BINARY").map_or(env!("CARGO_BIN_EXE_autotester").into(), PathBuf::from)
}

pub struct Rig {
    pub hub: Hub,
    pub repos: Vec<HubRepo>,
    /// When each poll of the first repository began.
    pub polls: Arc<Mutex<Vec<SystemTime>>>,
    folder: TempDir,
}

impl Rig {
    pub fn new(repositories: usize) -> Self {
        let hub = Hub::start().unwrap();
        hub.set_quota(10_000_000);
        let repos =
            Vec::from_iter((0..repositories).map(|n| hub.create_repo(&format!("example/repo-{n}"), [("README", "")])));
        repos.iter().for_each(|repo| repo.grant("maintainer", Access::Write));
        let polls = Arc::<Mutex<Vec<_>>>::default();
        let noted = polls.clone();
        hub.set_hook(move |request| {
            if request.path.ends_with("/repo-0/pulls") && request.parameter("page").is_none() {
                noted.lock().push(SystemTime::now());
            }
            // Only Buildbot asks for these.
            let person = json!({"name": "maintainer", "email": "maintainer@example.org"});
            match request.path.rsplit('/').next() {
                Some("files") => Intercept::Instead(Reply::json(200, json!([{"filename": "a"}]))),
                Some("commits") => {
                    Intercept::Instead(Reply::json(200, json!([{"commit": {"author": person, "committer": person}}])))
                }
                _ => Intercept::Proceed,
            }
        });
        Self { hub, repos, polls, folder: TempDir::new().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Starts a tool that polls each second, and runs `command` in each of `jobs` jobs, two at a time.
    pub fn start(&self, tool: Tool, jobs: usize, command: &str) -> Process {
        let mut process = match tool {
            Tool::Autotester => self.autotester(&["serve"], jobs, command),
            Tool::Buildbot => self.buildbot(jobs, command),
        };
        let log = File::create(self.path("log")).unwrap();
        Process(process.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    pub fn autotester(&self, args: &[&str], jobs: usize, command: &str) -> Command {
        let cells = Vec::from_iter(0..jobs);
        let repositories = self.repos.iter().map(|repo| json!({"name": repo.name(), "jobs": "jobs.yaml"}));
        let settings = json!({
            "github": {"api_url": self.hub.api_url(), "app_id": Hub::APP_ID, "private_key_file": "app.pem", "write_interval": "0s"},
            "poll_interval": "1s",
            "executors": {"local": {"kind": "local", "slots": 2, "sandbox": "none"}},
            "repositories": Vec::from_iter(repositories),
        });
        let jobs = json!({"jobs": [{"name": "job", "matrix": {"n": cells}, "steps": [command]}]});
        for (name, text) in [
            ("app.pem", self.hub.app_key().into()),
            ("autotester.yaml", settings.to_string()),
            ("jobs.yaml", jobs.to_string()),
        ] {
            fs::write(self.path(name), text).unwrap();
        }
        self.command(args)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut process = Command::new(binary());
        process.args(args).current_dir(self.path("")).env("AUTOTESTER_LOG", "warn");
        process
    }

    /// Adds one to the settings that `autotester` has written.
    pub fn add_dashboard(&self) -> SocketAddr {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        self.amend_settings("\"poll_interval\"", &format!(r#""dashboard":{{"listen":"{address}"}},"poll_interval""#));
        address
    }

    /// Starts `serve` on the settings that are there, and waits for its first sweep to end.
    pub fn serve(&self) -> Process {
        let process = Process(self.command(&["serve"]).spawn().unwrap());
        self.wait_for_polls(2);
        process
    }

    /// What a query of the state database gives.
    pub fn number(&self, sql: &str) -> f64 {
        let database = rusqlite::Connection::open(self.path("state/autotester.db")).unwrap();
        database.query_row(sql, [], |row| row.get(0)).unwrap()
    }

    pub fn amend_settings(&self, old: &str, new: &str) {
        self.amend("autotester.yaml", old, new);
    }

    pub fn amend(&self, file: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(file)).unwrap();
        assert!(text.contains(old));
        fs::write(self.path(file), text.replace(old, new)).unwrap();
    }

    fn buildbot(&self, jobs: usize, command: &str) -> Command {
        let master = self.path("master");
        let made = Command::new("buildbot").args(["create-master", "-q"]).arg(&master).status();
        assert!(made.expect("buildbot is not on PATH; see docs/testing.md").success());
        fs::write(master.join("master.cfg"), include_str!("master.py")).unwrap();
        let mut process = Command::new("buildbot");
        process.args(["start", "--nodaemon"]).arg(master);
        let token = self.hub.token_for("maintainer");
        process.envs([
            ("BENCH_URL", &*self.hub.api_url()),
            ("BENCH_TOKEN", &token),
            ("BENCH_JOBS", &jobs.to_string()),
            ("BENCH_COMMAND", command),
        ]);
        process
    }

    pub fn wait_until(&self, what: &str, mut is_so: impl FnMut() -> bool) {
        let start = Instant::now();
        while !is_so() {
            let log = || fs::read_to_string(self.path("log")).unwrap_or_default();
            assert!(start.elapsed() < Duration::from_secs(900), "it never came true that {what}:\n{}", log());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Returns just after the last of them has begun.
    pub fn wait_for_polls(&self, count: usize) {
        let goal = self.polls.lock().len() + count;
        self.wait_until("it polls", || self.polls.lock().len() >= goal);
    }

    /// Waits until five polls have gone by without a write.
    pub fn wait_until_idle(&self) {
        self.wait_until("it is idle", || {
            self.hub.clear_log();
            self.wait_for_polls(5);
            self.hub.writes().is_empty()
        });
    }
}

pub struct Process(pub Child);

impl Process {
    /// Its own processor time, without its children's.
    pub fn cpu_seconds(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id())).unwrap();
        let ticks = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
        ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.
    }

    pub fn peak_mib(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// The milliseconds until a page has come whole. It must hold the `words`.
pub fn visit(dashboard: SocketAddr, path: &str, words: &str) -> f64 {
    let start = Instant::now();
    let mut stream = TcpStream::connect(dashboard).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let answer = std::io::read_to_string(stream).unwrap();
    let millis = start.elapsed().as_secs_f64() * 1000.;
    assert!(answer.starts_with("HTTP/1.0 200") && answer.contains(words), "{path}: {answer}");
    millis
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
