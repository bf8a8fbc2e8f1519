//! A loopback stand-in for Jenkins' remote API, with its traps: dropped parameters, merged submissions,
//! results that are set early, forgotten queue items, and console offsets that are not where the body ended.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

/// Jenkins is often served under a prefix.
const PREFIX: &str = "/jenkins/";
const NOTE: &str = "\x1b[8mha:////4Note+In/Base64==\x1b[0m";
/// How many line ends of a running build's console Stapler's `LargeText` sends at once.
const PAGE_LINES: usize = 10_000;

/// What the builds of a job do.
#[derive(Clone, Debug)]
pub struct BuildScript {
    pub console: String,
    /// SUCCESS, UNSTABLE, FAILURE, NOT_BUILT or ABORTED.
    pub result: &'static str,
    /// The test report: `Class.name`, Jenkins' status and the error's details.
    pub cases: Vec<(&'static str, &'static str, &'static str)>,
    /// Keeps building until it is released or stopped.
    pub held: bool,
    pub duration_ms: u64,
    /// The Java class of what aborted it.
    pub interruption: Option<&'static str>,
}

impl Default for BuildScript {
    fn default() -> Self {
        Self {
            console: String::new(),
            result: "SUCCESS",
            cases: Vec::new(),
            held: false,
            duration_ms: 0,
            interruption: None,
        }
    }
}

/// One submission, from its queue item to its build.
#[derive(Clone, Debug)]
pub struct JenkinsBuild {
    pub job: String,
    /// Those that the job declares; one that was not sent is empty.
    pub parameters: BTreeMap<String, String>,
    /// Nothing while it is queued.
    pub number: Option<u64>,
    pub cancelled: bool,
    pub script: BuildScript,
}

#[derive(Default)]
pub struct JenkinsProject {
    pub declared: Vec<String>,
    pub disabled: bool,
    pub script: BuildScript,
}

/// All that the stand-in knows. A test may read and change any of it.
#[derive(Default)]
pub struct JenkinsState {
    /// By name, with folders: `folder/job`.
    pub jobs: BTreeMap<String, JenkinsProject>,
    /// Queue ids count these from 1.
    pub builds: Vec<JenkinsBuild>,
    /// No executor is free, so submissions stay in the queue.
    pub busy: bool,
    /// Items are forgotten as soon as they leave the queue, rather than five minutes later.
    pub forgetful: bool,
    /// Every request gets this status.
    pub outage: Option<u16>,
    /// Submissions take effect, but are answered with 502.
    pub loses_answers: bool,
    /// `X-Text-Size` is where the body ended, and not the length of the whole console.
    pub is_before_2_509: bool,
    /// Paths that hold this text get 403.
    pub forbidden: Option<&'static str>,
    /// The path of every request.
    pub requests: Vec<String>,
    url: String,
}

/// Serves until it is dropped.
pub struct JenkinsServer {
    state: Arc<Mutex<JenkinsState>>,
    server: JoinHandle<std::io::Result<()>>,
}

impl JenkinsServer {
    pub const USER: &str = "bot";
    pub const TOKEN: &str = "11jenkins-api-token";

    pub async fn start() -> std::io::Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}{PREFIX}", listener.local_addr()?);
        let state = Arc::new(Mutex::new(JenkinsState { url, ..JenkinsState::default() }));
        let router = Router::new().fallback(answer).with_state(state.clone());
        Ok(Self { state, server: tokio::spawn(axum::serve(listener, router).into_future()) })
    }

    pub fn url(&self) -> String {
        self.state.lock().url.clone()
    }

    /// Adds or replaces a job. Builds that were submitted already keep their script.
    pub fn define(&self, job: &str, declared: &[&str], script: BuildScript) {
        let declared = declared.iter().map(ToString::to_string).collect();
        self.state.lock().jobs.insert(job.into(), JenkinsProject { declared, disabled: false, script });
    }

    /// Lets every held build end.
    pub fn release(&self) {
        self.state.lock().builds.iter_mut().for_each(|build| build.script.held = false);
    }

    /// Requests wait while this is held.
    pub fn state(&self) -> parking_lot::MutexGuard<'_, JenkinsState> {
        self.state.lock()
    }
}

impl Drop for JenkinsServer {
    fn drop(&mut self) {
        self.server.abort();
    }
}

type Fields = BTreeMap<String, String>;

async fn answer(
    State(state): State<Arc<Mutex<JenkinsState>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let mut state = state.lock();
    if let Some(status) = state.outage.and_then(|status| StatusCode::from_u16(status).ok()) {
        return status.into_response();
    }
    let credentials = BASE64_STANDARD.encode(format!("{}:{}", JenkinsServer::USER, JenkinsServer::TOKEN));
    if headers.get(header::AUTHORIZATION).is_none_or(|given| *given != format!("Basic {credentials}")) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let fields = format!("{}&{body}", uri.query().unwrap_or(""));
    let fields = url::form_urlencoded::parse(fields.as_bytes()).into_owned().collect();
    let path = uri.path().strip_prefix(PREFIX).unwrap_or("absent").replace("%20", " ");
    state.requests.push(path.clone());
    if state.forbidden.is_some_and(|text| path.contains(text)) {
        return StatusCode::FORBIDDEN.into_response();
    }
    state.start_builds();
    let response = state.route(method.as_str(), &path.split('/').collect::<Vec<_>>(), &fields);
    response.unwrap_or_else(|| StatusCode::NOT_FOUND.into_response())
}

fn ok(value: Value) -> Option<Response> {
    Some(Json(value).into_response())
}

impl JenkinsBuild {
    fn is_queued(&self) -> bool {
        self.number.is_none() && !self.cancelled
    }

    fn actions(&self) -> Value {
        let parameters = self.parameters.iter().map(|(name, value)| json!({ "name": name, "value": value }));
        let interrupted = self.script.interruption.map_or(
            json!({}),
            |class| json!({ "_class": "jenkins.model.InterruptedBuildAction", "causes": [{ "_class": class }] }),
        );
        json!([
            { "_class": "hudson.model.CauseAction", "causes": [{ "_class": "hudson.model.Cause$UserIdCause" }] },
            { "_class": "hudson.model.ParametersAction", "parameters": parameters.collect::<Vec<_>>() },
            interrupted,
        ])
    }

    fn console(&self) -> String {
        let end = if self.script.held { String::new() } else { format!("Finished: {}\n", self.script.result) };
        format!("Started by user {NOTE}{}\n{}{end}", JenkinsServer::USER, self.script.console)
    }

    /// The console from `start` on, and where that ends. Only a finished one is sent to its end.
    fn console_page(&self, start: usize) -> (String, usize) {
        let console = self.console().into_bytes();
        let start = if start > console.len() { 0 } else { start };
        let rest = &console[start..];
        let whole_lines = memchr::memchr2_iter(b'\r', b'\n', rest).take(PAGE_LINES).last().map_or(0, |at| at + 1);
        let length = if self.script.held { whole_lines } else { rest.len() };
        (String::from_utf8_lossy(&rest[..length]).replace('\n', "\r\n"), start + length)
    }

    fn test_report(&self) -> Value {
        let cases = self.script.cases.iter().map(|(name, status, details)| {
            let (class, name) = name.rsplit_once('.').unwrap_or((name, name));
            let details = Some(details).filter(|details| !details.is_empty());
            json!({ "className": class, "name": name, "status": status, "errorDetails": details })
        });
        json!({ "suites": [{ "cases": cases.collect::<Vec<_>>() }] })
    }
}

impl JenkinsState {
    fn next_number(&self, job: &str) -> u64 {
        1 + self.builds.iter().filter(|build| build.job == job).filter_map(|build| build.number).max().unwrap_or(0)
    }

    fn start_builds(&mut self) {
        while let Some(at) = self.builds.iter().position(|build| build.is_queued() && !self.busy) {
            self.builds[at].number = Some(self.next_number(&self.builds[at].job));
        }
    }

    fn job_url(&self, job: &str) -> String {
        format!("{}job/{}/", self.url, job.replace('/', "/job/").replace(' ', "%20"))
    }

    fn item(&self, at: usize) -> Value {
        let build = &self.builds[at];
        let url = self.job_url(&self.builds[at].job);
        json!({
            "id": at + 1,
            "task": { "url": url },
            "actions": build.actions(),
            "why": build.is_queued().then_some("Waiting for next available executor"),
            "cancelled": build.cancelled,
            "executable": build.number.map(|number| json!({ "number": number, "url": format!("{url}{number}/") })),
        })
    }

    fn route(&mut self, method: &str, mut path: &[&str], fields: &Fields) -> Option<Response> {
        let mut names = Vec::new();
        while let ["job", name, rest @ ..] = path {
            names.push(*name);
            path = rest;
        }
        if !names.is_empty() {
            return self.route_job(&names.join("/"), method, path, fields);
        }
        let index = |id: &str| id.parse::<usize>().ok()?.checked_sub(1).filter(|at| *at < self.builds.len());
        match (method, path) {
            ("GET", ["api", "json"]) => ok(json!({ "mode": "NORMAL" })),
            ("GET", ["queue", "api", "json"]) => {
                let queued = (0..self.builds.len()).filter(|at| self.builds[*at].is_queued());
                ok(json!({ "items": queued.map(|at| self.item(at)).collect::<Vec<_>>() }))
            }
            ("GET", ["queue", "item", id, "api", "json"]) => {
                ok(self.item(index(id).filter(|at| !self.forgetful || self.builds[*at].is_queued())?))
            }
            ("POST", ["queue", "cancelItem"]) => {
                let at = index(fields.get("id")?).filter(|at| self.builds[*at].is_queued())?;
                self.builds[at].cancelled = true;
                Some(StatusCode::NO_CONTENT.into_response())
            }
            _ => None,
        }
    }

    fn route_job(&mut self, name: &str, method: &str, path: &[&str], fields: &Fields) -> Option<Response> {
        let job = self.jobs.get(name)?;
        match (method, path) {
            ("GET", ["api", "json"]) => {
                let declared: Vec<_> = job.declared.iter().map(|name| json!({ "name": name })).collect();
                let property = json!([{}, { "parameterDefinitions": declared }]);
                ok(
                    json!({ "nextBuildNumber": self.next_number(name), "buildable": !job.disabled, "property": property }),
                )
            }
            ("POST", ["buildWithParameters"]) if job.disabled => Some(StatusCode::CONFLICT.into_response()),
            ("POST", ["buildWithParameters"]) if job.declared.is_empty() => {
                Some(StatusCode::BAD_REQUEST.into_response())
            }
            ("POST", ["buildWithParameters"]) => {
                let value = |name: &String| (name.clone(), fields.get(name).cloned().unwrap_or_default());
                let parameters = job.declared.iter().map(value).collect();
                let script = job.script.clone();
                Some(self.enqueue(JenkinsBuild {
                    job: name.into(),
                    parameters,
                    number: None,
                    cancelled: false,
                    script,
                }))
            }
            (_, [number, page @ ..]) => {
                let number = Some(number.parse().ok()?);
                let at = self.builds.iter().position(|build| build.job == name && build.number == number)?;
                self.route_build(at, method, page, fields)
            }
            _ => None,
        }
    }

    fn enqueue(&mut self, new: JenkinsBuild) -> Response {
        let is_same = |old: &JenkinsBuild| old.is_queued() && old.job == new.job && old.parameters == new.parameters;
        let (status, id) = match self.builds.iter().position(is_same) {
            Some(at) => (StatusCode::SEE_OTHER, at + 1),
            None => {
                self.builds.push(new);
                (StatusCode::CREATED, self.builds.len())
            }
        };
        if self.loses_answers {
            return StatusCode::BAD_GATEWAY.into_response();
        }
        (status, [(header::LOCATION, format!("{}queue/item/{id}/", self.url))]).into_response()
    }

    fn route_build(&mut self, at: usize, method: &str, page: &[&str], fields: &Fields) -> Option<Response> {
        let build = &mut self.builds[at];
        let building = build.script.held;
        match (method, page) {
            ("GET", ["api", "json"]) => ok(json!({
                "number": build.number,
                "queueId": at + 1,
                "building": building,
                "result": build.script.result,
                "duration": if building { 0 } else { build.script.duration_ms },
                "builtOn": "agent-1",
                "actions": build.actions(),
            })),
            ("GET", ["consoleText"]) => Some(build.console().replace(NOTE, "").into_response()),
            ("GET", ["logText", "progressiveText"]) => {
                let start = fields.get("start").and_then(|start| start.parse().ok()).unwrap_or(0);
                let (text, end) = build.console_page(start);
                let size = if self.is_before_2_509 { end } else { build.console().len() };
                let more = building.then_some([("x-more-data", "true")]);
                Some(([("x-text-size", size.to_string())], more, text).into_response())
            }
            ("GET", ["testReport", "api", "json"]) if !build.script.cases.is_empty() => ok(build.test_report()),
            ("POST", ["stop"]) => {
                if building {
                    build.script.held = false;
                    build.script.result = "ABORTED";
                    build.script.interruption = Some("jenkins.model.CauseOfInterruption$UserInterruption");
                }
                Some((StatusCode::FOUND, [(header::LOCATION, "api/json")]).into_response())
            }
            _ => None,
        }
    }
}
