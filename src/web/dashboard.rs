//! What all the dashboard's answers share: who asks, the frame of a page, errors and headers.

use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderValue, StatusCode, header, request};
use axum::response::{Html, IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::backend::Backend;
use super::log::Logs;
use super::login::{Asker, Gate, Visitor};
use super::monitoring::{self, EndedAttempts};
use super::refused::{Refused, not_found};
use super::templates::PageTemplates;
use super::visit::mask;
use crate::model::Timestamp;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// However many people look, the bot keeps some of the machine.
const MOST_READERS: usize = 4;

pub struct Dashboard {
    pub backend: Backend,
    gate: Option<Arc<Gate>>,
    templates: PageTemplates,
    pub logs: Logs,
    pub ended: EndedAttempts,
    since: Timestamp,
    pub readers: Arc<Semaphore>,
}

impl Dashboard {
    pub fn new(backend: Backend, templates: PageTemplates, gate: Option<Arc<Gate>>) -> Self {
        let since = backend.handle.now();
        let readers = Arc::new(Semaphore::new(MOST_READERS));
        Self { backend, templates, gate, since, readers, logs: Logs::default(), ended: Default::default() }
    }

    /// Without a login, the pages that need one do not exist.
    pub fn gate(&self) -> Result<&Gate> {
        self.gate.as_deref().ok_or_else(|| not_found("page"))
    }

    pub async fn identify(&self, request: request::Parts) -> Asker {
        let Some(gate) = &self.gate else { return self.glance_at(request) };
        Asker { visitor: gate.identify(&self.backend, &request).await, request }
    }

    /// Like `identify`, but it knows no sessions, and so never waits for GitHub.
    pub fn glance_at(&self, request: request::Parts) -> Asker {
        Asker { visitor: self.gate.as_ref().map_or(Visitor::Unasked, |gate| gate.glance_at(&request.headers)), request }
    }

    pub fn html(&self, template: &str, mut view: Value, asker: &Asker) -> Result<Response> {
        let uri = &asker.request.uri;
        // Links are relative, so that they hold behind a proxy under any prefix.
        let depth = uri.path().matches('/').count().saturating_sub(1);
        view["root"] = if depth == 0 { "./".into() } else { "../".repeat(depth).into() };
        view["now"] = json!(self.backend.handle.now());
        view["template"] = template.into();
        view["page_path"] = uri.path().into();
        view["account"] = json!(asker.visitor.account(asker.page()));
        Ok(Html(self.templates.render(template, view)?).into_response())
    }

    pub fn refuse(&self, asker: &Asker, error: anyhow::Error) -> Response {
        let uri = &asker.request.uri;
        let Refused(status, message) = error.downcast().unwrap_or_else(|error| {
            tracing::error!(path = uri.path(), "the dashboard cannot answer: {error:#}");
            Refused(StatusCode::INTERNAL_SERVER_ERROR, "This cannot be shown; the bot's log says why.".into())
        });
        let must_sign_in = status == StatusCode::UNAUTHORIZED;
        let challenge = must_sign_in.then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        if uri.path() == "/api" || uri.path().starts_with("/api/") {
            return (status, challenge, Json(json!({ "error": message }))).into_response();
        }
        let view = json!({ "status": status.to_string(), "message": message, "back": asker.form_page() });
        let template = if must_sign_in { "sign_in" } else { "error" };
        (status, challenge, self.html(template, view, asker).unwrap_or_else(|_| message.into_response()))
            .into_response()
    }
}

/// It needs no store and waits for no turn, so a busy dashboard does not look like a stalled bot.
pub async fn healthz(State(dashboard): State<Arc<Dashboard>>, request: request::Parts) -> impl IntoResponse {
    let (status, mut view) = monitoring::healthz(&dashboard.backend, dashboard.since);
    if dashboard.glance_at(request).visitor.whole_sight().is_err() {
        view["repositories"] = json!([]);
    }
    mask(&mut view, &dashboard.backend.masker);
    (status, Json(view))
}

pub async fn asset(
    State(dashboard): State<Arc<Dashboard>>,
    Path(file): Path<String>,
    request: request::Parts,
) -> Response {
    match dashboard.templates.asset(&file) {
        Some((kind, text)) => ([(header::CONTENT_TYPE, kind)], text.to_owned()).into_response(),
        None => dashboard.refuse(&dashboard.glance_at(request), not_found("file")),
    }
}

pub async fn no_such_page(State(dashboard): State<Arc<Dashboard>>, request: request::Parts) -> Response {
    dashboard.refuse(&dashboard.identify(request).await, not_found("page"))
}

pub async fn secure(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "private, no-cache"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
