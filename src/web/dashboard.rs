//! How the dashboard's routes are served, and what all its answers share: errors and headers.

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

use super::Backend;
use super::log::Logs;
use super::monitoring::{self, EndedAttempts};
use super::refused::{Refused, not_found};
use super::routes::routes;
use super::templates::PageTemplates;
use super::visit::{PathParts, Visit, mask};
use crate::model::Timestamp;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// However many people look, the bot keeps some of the machine.
const MOST_READERS: usize = 4;

pub struct Dashboard {
    backend: Backend,
    templates: PageTemplates,
    logs: Logs,
    pub ended: EndedAttempts,
    since: Timestamp,
    readers: Arc<Semaphore>,
}

pub struct Route {
    pub path: &'static str,
    handler: MethodRouter<Arc<Dashboard>>,
}

pub fn router(backend: Backend, templates: PageTemplates) -> Router {
    let since = backend.handle.now();
    let readers = Arc::new(Semaphore::new(MOST_READERS));
    let dashboard = Dashboard { backend, templates, since, readers, logs: Logs::default(), ended: Default::default() };
    routes()
        .into_iter()
        .fold(Router::new(), |router, Route { path, handler }| router.route(path, handler))
        .fallback(async |State(dashboard): State<Arc<Dashboard>>, uri: Uri| dashboard.refuse(&uri, not_found("page")))
        .layer(axum::middleware::map_response(secure))
        .with_state(Arc::new(dashboard))
}

pub fn page<V: Serialize + 'static>(
    path: &'static str,
    template: &'static str,
    view: fn(&Visit) -> Result<V>,
) -> Route {
    respond(path, move |dashboard, visit| dashboard.html(template, visit.masked(view(visit)?)?, visit.uri))
}

pub fn api<V: Serialize + 'static>(path: &'static str, view: fn(&Visit) -> Result<V>) -> Route {
    respond(path, move |_, visit| Ok(Json(visit.masked(view(visit)?)?).into_response()))
}

/// A route that answers anyone, so it must tell nothing of any repository.
pub fn open(path: &'static str, handler: MethodRouter<Arc<Dashboard>>) -> Route {
    Route { path, handler }
}

/// `answer` may block: it runs off the async threads.
pub fn respond(
    path: &'static str,
    answer: impl Fn(&Dashboard, &Visit) -> Result<Response> + Copy + Send + Sync + 'static,
) -> Route {
    let handler = move |State(dashboard): State<Arc<Dashboard>>, uri: Uri, path: Result<Path<PathParts>, _>| async move {
        let turn = dashboard.readers.clone().acquire_owned().await;
        let work = move || {
            let _turn = turn;
            let answered = || {
                let Path(path) = path.map_err(|_| not_found("page"))?;
                let Query(query) =
                    Query::try_from_uri(&uri).map_err(|error| Refused(StatusCode::BAD_REQUEST, error.body_text()))?;
                let backend = dashboard.backend.for_visit()?;
                answer(&dashboard, &Visit { backend, logs: &dashboard.logs, uri: &uri, query, path })
            };
            answered().unwrap_or_else(|error| dashboard.refuse(&uri, error))
        };
        tokio::task::spawn_blocking(work).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Route { path, handler: get(handler) }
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
pub async fn healthz(State(dashboard): State<Arc<Dashboard>>) -> impl IntoResponse {
    let (status, mut view) = monitoring::healthz(&dashboard.backend, dashboard.since);
    mask(&mut view, &dashboard.backend.masker);
    (status, Json(view))
}

pub async fn asset(State(dashboard): State<Arc<Dashboard>>, Path(file): Path<String>, uri: Uri) -> Response {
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
