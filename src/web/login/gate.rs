//! Tells who sent a request, and ends the sessions of those who have lost their access.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::http::{HeaderMap, Method, StatusCode, header, request};
use oauth2::CsrfToken;
use secrecy::ExposeSecret;

use super::fields::Fields;
use super::sessions::{Lookup, Session, Sessions};
use super::site::{Site, cookie};
use super::visitor::{Person, Visitor};
use crate::config::{Readers, SecretSource, Settings};
use crate::github::OAuthApp;
use crate::model::{Permissions, between};
use crate::policy::access::is_shut_out;
use crate::web::backend::Backend;
use crate::web::refused::Refused;

pub(super) const SESSION_COOKIE: &str = "autotester_session";

/// What GitHub said of a person holds for one poll interval, and at most for this long.
const LONGEST_TRUST: Duration = Duration::from_secs(60);

pub struct Gate {
    pub(super) app: OAuthApp,
    pub(super) site: Site,
    pub(super) sessions: Sessions,
    readers: Readers,
    /// Of a type that compares in constant time.
    metrics_token: Option<CsrfToken>,
}

impl Gate {
    /// Absent without `dashboard.login`. The sessions from `before` a reload go on, unless the App is another.
    pub fn new(settings: &Settings, bound: SocketAddr, before: Option<&Self>) -> Result<Option<Self>> {
        let Some(dashboard) = &settings.dashboard else { return Ok(None) };
        let Some(login) = &dashboard.login else { return Ok(None) };
        let github = settings.github.as_ref().context("the settings have no `github` section")?;
        let site = Site::new(dashboard.public_url.as_ref(), bound);
        let app = OAuthApp::new(github, login, site.callback())?;
        let sessions = before.filter(|before| before.app.is_same(&app)).map(|before| before.sessions.clone());
        let metrics_token = login.metrics_token.as_ref().map(read_token).transpose()?;
        Ok(Some(Self { app, site, sessions: sessions.unwrap_or_default(), readers: login.read, metrics_token }))
    }

    /// Goes by the scraper's token alone, and so never waits for GitHub.
    pub fn glance_at(&self, headers: &HeaderMap) -> Visitor {
        let shown = headers.get(header::AUTHORIZATION).and_then(|line| line.to_str().ok()?.split_once(' '));
        let shown = shown.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        match shown.map(|(_, token)| CsrfToken::new(token.trim().into())) {
            shown @ Some(_) if shown == self.metrics_token => Visitor::Scraper(self.readers),
            _ => Visitor::Stranger(self.readers),
        }
    }

    /// For a request that would change something, GitHub is asked afresh.
    pub async fn identify(&self, backend: &Backend, request: &request::Parts) -> Visitor {
        let Some(session) = self.session(backend, &request.headers) else { return self.glance_at(&request.headers) };
        let most_age = match request.method {
            Method::POST => Duration::ZERO,
            _ => backend.settings.poll_interval.min(LONGEST_TRUST),
        };
        match self.person_of(backend, &session, most_age).await {
            Some(person) => Visitor::Person(self.readers, person),
            None => {
                tracing::info!("the session of {} has ended with their access", session.login);
                self.sessions.end(&session);
                Visitor::Stranger(self.readers)
            }
        }
    }

    pub(super) fn session(&self, backend: &Backend, headers: &HeaderMap) -> Option<Arc<Session>> {
        self.sessions.find(&cookie(headers, SESSION_COOKIE)?, backend.handle.now())
    }

    /// Absent for someone who has revoked the App's authorisation, or may see no repository.
    pub(super) async fn person_of(&self, backend: &Backend, session: &Session, most_age: Duration) -> Option<Person> {
        let mut kept = session.lookup.lock().await;
        let holds =
            |it: &Lookup| Arc::ptr_eq(&it.under, &backend.settings) && between(it.at, backend.handle.now()) < most_age;
        if !kept.as_ref().is_some_and(holds) {
            *kept = self.look_up(backend, session).await;
        }
        let Lookup { login, permissions, .. } = kept.clone()?;
        let form_token = session.form_token.clone();
        (!is_shut_out(self.readers, &permissions)).then_some(Person { login, permissions, form_token })
    }

    /// A lookup that fails grants nothing, and ends no session.
    async fn look_up(&self, backend: &Backend, session: &Session) -> Option<Lookup> {
        let (login, permissions) = match self.app.owner_of(&session.token).await.transpose()? {
            Ok(login) => (login.clone(), backend.people.permissions(&login).await),
            Err(error) => {
                tracing::warn!("cannot tell whether {} is still signed in: {error}", session.login);
                (session.login.clone(), Permissions { is_in_doubt: true, ..Permissions::default() })
            }
        };
        Some(Lookup { login, permissions, at: backend.handle.now(), under: backend.settings.clone() })
    }

    /// Refuses a form that no page of the session with this token has sent.
    pub fn check_form(&self, token: &CsrfToken, headers: &HeaderMap, form: &Fields) -> Result<(), Refused> {
        if self.site.is_foreign(headers) || CsrfToken::new(form.get("token").into()) != *token {
            let reason = "That form is not from this session's pages, so nothing was done. Load the page again.";
            return Err(Refused(StatusCode::FORBIDDEN, reason.into()));
        }
        Ok(())
    }
}

fn read_token(source: &SecretSource) -> Result<CsrfToken> {
    let token = source.read()?.expose_secret().trim().to_owned();
    ensure!(!token.is_empty(), "the token for the metrics is empty");
    Ok(CsrfToken::new(token))
}
