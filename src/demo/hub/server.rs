//! The listener: passes each request by the hook, hands it to git, the sign-in or the API, and logs it.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use axum::serve::ListenerExt;
use jiff::fmt::rfc2822::DateTimePrinter;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::api;
use super::http::{API_PREFIX, Exchange, Intercept, Reply, Request};
use super::oauth::{self, OAUTH_PREFIX};
use super::world::World;

type Hook = Arc<dyn Fn(&Request) -> Intercept + Send + Sync>;

pub struct Server {
    shared: Arc<Shared>,
    runtime: Option<Runtime>,
}

struct Shared {
    world: Arc<Mutex<World>>,
    hook: Mutex<Option<Hook>>,
    /// Where exchanges are appended, for checking them against GitHub's description of its API.
    recording: Option<PathBuf>,
}

impl Server {
    pub fn start(listener: std::net::TcpListener, world: Arc<Mutex<World>>) -> anyhow::Result<Self> {
        let folder = std::env::var_os("AUTOTESTER_RECORD").map(PathBuf::from);
        folder.iter().try_for_each(std::fs::create_dir_all)?;
        let recording = folder.map(|folder| folder.join(format!("{}.jsonl", uuid::Uuid::new_v4())));
        let shared = Arc::new(Shared { world, hook: Mutex::default(), recording });
        let app = axum::Router::new().fallback(handle).layer(DefaultBodyLimit::disable()).with_state(shared.clone());
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        listener.set_nonblocking(true)?;
        runtime.spawn(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), app).await
        });
        Ok(Self { shared, runtime: Some(runtime) })
    }

    pub fn set_hook(&self, hook: Option<Hook>) {
        *self.shared.hook.lock() = hook;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // A plain drop would wait for blocked hooks, and panics in async code.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn handle(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let api_path = uri.path().strip_prefix(API_PREFIX);
    let request = Request {
        method: method.to_string(),
        path: api_path.unwrap_or(uri.path()).into(),
        query: uri.query().unwrap_or_default().into(),
        is_git: api_path.is_none(),
        // Copied, or the log would keep the connection's large buffers alive.
        headers: headers
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), value.as_bytes().try_into().ok()?)))
            .collect(),
        body: Bytes::copy_from_slice(&body),
    };
    let reply = match tokio::task::spawn_blocking(move || shared.intercept(&request)).await {
        Ok(Some(reply)) => reply,
        Ok(None) => std::future::pending().await,
        Err(panic) => Reply::error(500, &panic.to_string()),
    };
    let head = reply.headers.iter().fold(Response::builder(), |head, (name, value)| head.header(name, value));
    head.status(reply.status).body(Body::from(reply.body)).expect("a valid reply")
}

impl Shared {
    /// The reply, or nothing to leave the client waiting.
    fn intercept(&self, request: &Request) -> Option<Reply> {
        let hook = self.hook.lock().clone();
        let intercept = hook.map_or(Intercept::Proceed, |hook| hook(request));
        let takes_effect = !matches!(intercept, Intercept::Instead(_) | Intercept::Hang);
        let own = if request.is_git && request.path.starts_with(OAUTH_PREFIX) {
            takes_effect.then(|| oauth::serve(&mut self.world.lock(), request))
        } else if request.is_git {
            takes_effect.then(|| self.serve_git(request).unwrap_or_else(|refusal| refusal))
        } else {
            self.serve_api(request, takes_effect)
        };
        let reply = match intercept {
            Intercept::Proceed => own?,
            Intercept::Instead(reply) | Intercept::After(reply) => reply,
            Intercept::Hang | Intercept::HangAfter => return None,
        };
        let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&self.world.lock().now());
        Some(reply.with_header("date", date.expect("a date in range")))
    }

    fn serve_api(&self, request: &Request, takes_effect: bool) -> Option<Reply> {
        let mut world = self.world.lock();
        let (reply, billed) = takes_effect.then(|| api::serve(&mut world, request)).unzip();
        let status = reply.as_ref().map(|reply| reply.status);
        let at = world.now();
        world.log.push(Exchange { request: request.clone(), status, billed: billed == Some(true), at });
        if let Some(path) = &self.recording {
            let Request { method, path: route, query, .. } = request;
            let response = reply.as_ref().and_then(|reply| serde_json::from_slice::<Value>(&reply.body).ok());
            let line = json!({"method": method, "path": route, "query": query, "request": request.json(),
                              "status": status, "response": response});
            let file = std::fs::File::options().create(true).append(true).open(path);
            file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())).expect("a writable recording");
        }
        reply
    }

    /// Anyone may fetch from a public repository, but wrong credentials are refused even there.
    fn serve_git(&self, request: &Request) -> Result<Reply, Reply> {
        let missing = || Reply::raw(404, "Repository not found.");
        let [_, owner, name, route] = request.path.splitn(4, '/').collect::<Vec<_>>()[..] else {
            return Err(missing());
        };
        let world = self.world.lock();
        let repo = world.find_repo(&format!("{owner}/{}", name.trim_end_matches(".git"))).ok_or_else(missing)?;
        if repo.private || request.header("authorization").is_some() {
            let challenge =
                || Reply::raw(401, "Invalid token.").with_header("www-authenticate", r#"Basic realm="Hub""#);
            let caller = world.accounts.identify(request, world.now()).ok_or_else(challenge)?;
            caller.sees(repo).then_some(()).ok_or_else(missing)?;
        }
        let git = world.git.clone();
        let id = repo.id;
        drop(world);
        git.serve(id, route, request).map_err(|error| Reply::raw(500, error.to_string()))
    }
}
