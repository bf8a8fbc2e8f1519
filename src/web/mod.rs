//! The webhook receiver and the dashboard, each on a port of its own.

mod acts;
mod api_schema;
mod backend;
mod charts;
mod dashboard;
mod downloads;
mod log;
mod login;
mod monitoring;
mod pages;
mod refused;
mod route;
mod routes;
mod templates;
mod views;
mod visit;
mod webhook;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Router;
use secrecy::{ExposeSecret, SecretString};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use api_schema::api_schema;
pub use backend::Backend;
pub use login::Site;
#[cfg(feature = "demo")]
pub use routes::route_paths;
pub use webhook::{MERGE_GROUP_EVENT, WEBHOOK_EVENTS};

use self::dashboard::Dashboard;
use self::login::Gate;
use self::templates::PageTemplates;
use crate::config::Settings;

/// All that can go wrong has been tried: the ports are bound, and the templates and the secrets read.
pub struct Listeners {
    dashboard: Option<(Port, PageTemplates)>,
    gate: Option<Arc<Gate>>,
    webhook: Option<(Port, SecretString)>,
}

struct Port {
    /// As the settings have it, where port 0 means any.
    wanted: SocketAddr,
    bound: SocketAddr,
    socket: Arc<TcpListener>,
}

/// Dropping it lets the requests in hand finish. Later ones wait in any socket that new `Listeners` share.
pub struct Serving {
    dashboard: Option<Port>,
    gate: Option<Arc<Gate>>,
    webhook: Option<Port>,
    _stop: DropGuard,
}

impl Listeners {
    /// Where an address is as it was `before`, the socket is kept, so a reload refuses nobody.
    pub fn bind(settings: &Settings, before: Option<&Serving>) -> Result<Self> {
        let dashboard = settings.dashboard.as_ref().map(|dashboard| {
            let port = Port::bind(dashboard.listen, before.and_then(|before| before.dashboard.as_ref()))?;
            anyhow::Ok((port, PageTemplates::load(settings.templates_dir.as_deref())?))
        });
        let webhook = settings.webhook.as_ref().map(|webhook| {
            let secret = webhook.secret.read()?;
            ensure!(!secret.expose_secret().trim().is_empty(), "its secret is empty, so anyone could sign a delivery");
            Ok((Port::bind(webhook.listen, before.and_then(|before| before.webhook.as_ref()))?, secret))
        });
        let dashboard = dashboard.transpose().context("dashboard")?;
        let gate_before = before.and_then(|before| before.gate.as_deref());
        let gate = dashboard.as_ref().map_or(Ok(None), |(port, _)| Gate::new(settings, port.bound, gate_before));
        let gate = gate.context("dashboard.login")?.map(Arc::new);
        Ok(Self { dashboard, gate, webhook: webhook.transpose().context("webhook")? })
    }
}

impl Port {
    fn bind(wanted: SocketAddr, before: Option<&Self>) -> Result<Self> {
        let socket = match before.filter(|before| before.wanted == wanted) {
            Some(before) => before.socket.clone(),
            None => Arc::new(TcpListener::bind(wanted).with_context(|| format!("cannot listen on {wanted}"))?),
        };
        socket.set_nonblocking(true)?;
        Ok(Self { wanted, bound: socket.local_addr()?, socket })
    }

    fn serve(self, router: Router, stop: &CancellationToken) -> Result<Self> {
        let listener = tokio::net::TcpListener::from_std(self.socket.try_clone()?)?;
        tokio::spawn(
            axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future(),
        );
        Ok(self)
    }
}

pub fn serve(listeners: Listeners, backend: Backend) -> Result<Serving> {
    let stop = CancellationToken::new();
    let gate = listeners.gate;
    let dashboard = listeners.dashboard.map(|(port, templates)| {
        port.serve(routes::router(Dashboard::new(backend.clone(), templates, gate.clone())), &stop)
    });
    let webhook = listeners.webhook.map(|(port, secret)| port.serve(webhook::router(backend, secret), &stop));
    Ok(Serving { dashboard: dashboard.transpose()?, gate, webhook: webhook.transpose()?, _stop: stop.drop_guard() })
}

impl Serving {
    pub fn dashboard(&self) -> Option<SocketAddr> {
        self.dashboard.as_ref().map(|port| port.bound)
    }

    pub fn webhook(&self) -> Option<SocketAddr> {
        self.webhook.as_ref().map(|port| port.bound)
    }
}
