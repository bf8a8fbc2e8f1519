//! The dashboard's routes, and what all its answers share: errors and headers.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use axum::{Json, Router};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::log::{Logs, WindowAt};
use super::monitoring::{self, EndedAttempts};
use super::refused::{Refused, not_found};
use super::templates::PageTemplates;
use super::visit::{PathParts, Visit, mask};
use super::{Backend, downloads, pages, views};
use crate::model::Timestamp;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// However many people look, the bot keeps some of the machine.
const MOST_READERS: usize = 4;

struct Dashboard {
    backend: Backend,
    templates: PageTemplates,
    logs: Logs,
    ended: EndedAttempts,
    since: Timestamp,
    readers: Arc<Semaphore>,
}

type Route = MethodRouter<Arc<Dashboard>>;

pub fn router(backend: Backend, templates: PageTemplates) -> Router {
    let since = backend.handle.now();
    let readers = Arc::new(Semaphore::new(MOST_READERS));
    let dashboard = Dashboard { backend, templates, since, readers, logs: Logs::default(), ended: Default::default() };
    let index = ["/api/overview", "/api/rounds/{id}", "/api/attempts/{id}", "/api/attempts/{id}/log", "/api/health"];
    Router::new()
        .route("/", page("overview", pages::overview))
        .route("/rounds/{id}", page("round", pages::round))
        .route("/attempts/{id}", page("attempt", pages::attempt))
        .route("/health", page("health", pages::health))
        .route("/attempts/{id}/log", route(|_, visit, _| downloads::log(&visit.backend, &visit.attempt()?)))
        .route(
            "/attempts/{id}/artifacts/{*file}",
            route(|_, visit, _| downloads::artifact(&visit.backend, &visit.attempt()?, &visit.path.file)),
        )
        .route("/api", get(Json(json!({ "paths": index }))))
        .route("/api/overview", api(|visit| views::Overview::read(&visit.backend)))
        .route(
            "/api/rounds/{id}",
            api(|visit| {
                let store = &visit.backend.store;
                views::RoundJson::read(store, &views::ReportedRound::read(store, visit.round()?)?)
            }),
        )
        .route("/api/attempts/{id}", api(|visit| views::AttemptJson::read(&visit.backend, &visit.attempt()?)))
        .route(
            "/api/attempts/{id}/log",
            api(|visit| {
                let place = visit.place().unwrap_or(WindowAt::From(1));
                visit.logs.window(&visit.backend, &visit.attempt()?.1, place)?.ok_or_else(|| not_found("log"))
            }),
        )
        .route("/api/health", api(|visit| views::Health::read(&visit.backend)))
        .route("/healthz", get(healthz))
        .route("/metrics", route(|dashboard, visit, _| monitoring::metrics(&visit.backend, &dashboard.ended)))
        .route("/static/{file}", get(asset))
        .fallback(async |State(dashboard): State<Arc<Dashboard>>, uri: Uri| dashboard.refuse(&uri, not_found("page")))
        .layer(axum::middleware::map_response(secure))
        .with_state(Arc::new(dashboard))
}

fn page<V: Serialize + 'static>(template: &'static str, view: fn(&Visit) -> Result<V>) -> Route {
    route(move |dashboard, visit, uri| dashboard.html(template, visit.masked(view(visit)?)?, uri))
}

fn api<V: Serialize + 'static>(view: fn(&Visit) -> Result<V>) -> Route {
    route(move |_, visit, _| Ok(Json(visit.masked(view(visit)?)?).into_response()))
}

/// `answer` may block: it runs off the async threads.
fn route(answer: impl Fn(&Dashboard, &Visit, &Uri) -> Result<Response> + Copy + Send + Sync + 'static) -> Route {
    get(move |State(dashboard): State<Arc<Dashboard>>, uri: Uri, path: Result<Path<PathParts>, _>| async move {
        let turn = dashboard.readers.clone().acquire_owned().await;
        let work = move || {
            let _turn = turn;
            let answered = || {
                let Path(path) = path.map_err(|_| not_found("page"))?;
                let Query(query) =
                    Query::try_from_uri(&uri).map_err(|error| Refused(StatusCode::BAD_REQUEST, error.body_text()))?;
                let backend = Backend { store: dashboard.backend.store.reader()?, ..dashboard.backend.clone() };
                answer(&dashboard, &Visit { backend, logs: &dashboard.logs, query, path }, &uri)
            };
            answered().unwrap_or_else(|error| dashboard.refuse(&uri, error))
        };
        tokio::task::spawn_blocking(work).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    })
}

impl Dashboard {
    fn html(&self, template: &str, mut view: Value, uri: &Uri) -> Result<Response> {
        // Links are relative, so that they hold behind a proxy under any prefix.
        let depth = uri.path().matches('/').count().saturating_sub(1);
        view["root"] = if depth == 0 { "./".into() } else { "../".repeat(depth).into() };
        view["now"] = json!(self.backend.handle.now());
        view["template"] = template.into();
        view["page_path"] = uri.path().into();
        Ok(Html(self.templates.render(template, view)?).into_response())
    }

    fn refuse(&self, uri: &Uri, error: anyhow::Error) -> Response {
        let Refused(status, message) = error.downcast().unwrap_or_else(|error| {
            tracing::error!(path = uri.path(), "the dashboard cannot answer: {error:#}");
            Refused(StatusCode::INTERNAL_SERVER_ERROR, "This cannot be shown; the bot's log says why.".into())
        });
        if uri.path().starts_with("/api/") {
            return (status, Json(json!({ "error": message }))).into_response();
        }
        let view = json!({ "status": status.to_string(), "message": message });
        (status, self.html("error", view, uri).unwrap_or_else(|_| message.into_response())).into_response()
    }
}

/// It needs no store and waits for no turn, so a busy dashboard does not look like a stalled bot.
async fn healthz(State(dashboard): State<Arc<Dashboard>>) -> impl IntoResponse {
    let (status, mut view) = monitoring::healthz(&dashboard.backend, dashboard.since);
    mask(&mut view, &dashboard.backend.masker);
    (status, Json(view))
}

async fn asset(State(dashboard): State<Arc<Dashboard>>, Path(file): Path<String>, uri: Uri) -> Response {
    match dashboard.templates.asset(&file) {
        Some((kind, text)) => ([(header::CONTENT_TYPE, kind)], text.to_owned()).into_response(),
        None => dashboard.refuse(&uri, not_found("file")),
    }
}

async fn secure(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "private, no-cache"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
