//! Every route of the dashboard, one a line. The router and the index at `/api` are drawn from this table.

use std::sync::Arc;

use axum::response::IntoResponse;
use axum::routing::{MethodFilter, get};
use axum::{Json, Router};
use serde_json::json;

use super::dashboard::{Dashboard, asset, healthz, no_such_page, secure};
use super::log::{LogQuery, WindowAt};
use super::login::Leg;
use super::refused::not_found;
use super::route::{Route, act, api, open, page, respond, scraped, sign_in};
use super::{acts, downloads, monitoring, pages, views};
use crate::model::ButtonKind;

pub(super) fn routes() -> Vec<Route> {
    vec![
        page("/", "overview", pages::overview),
        api("/api/overview", |visit| views::Overview::read(&visit.backend)),
        page("/rounds", "round_list", pages::round_list),
        api("/api/rounds", views::RoundList::read),
        page("/queue", "whole_queue", pages::queue),
        page("/rounds/{id}", "round", pages::round),
        api("/api/rounds/{id}", |visit| {
            views::RoundJson::read(&visit.backend, &views::ReportedRound::read(&visit.backend.store, visit.round()?)?)
        }),
        page("/attempts/{id}", "attempt", pages::attempt),
        api("/api/attempts/{id}", |visit| views::AttemptJson::read(&visit.backend, &visit.attempt()?)),
        respond("/attempts/{id}/log", |_, visit| downloads::log(&visit.backend, &visit.attempt()?)),
        api("/api/attempts/{id}/log", |visit| {
            let place = LogQuery::of(visit.uri)?.window(WindowAt::From).unwrap_or(WindowAt::From(1));
            visit.logs.window(&visit.backend, &visit.attempt()?.1, place)?.ok_or_else(|| not_found("log"))
        }),
        page("/attempts/{id}/search", "matches", pages::matches),
        api("/api/attempts/{id}/search", |visit| {
            pages::found_in(visit, &visit.attempt()?.1)?.ok_or_else(|| not_found("log"))
        }),
        respond("/attempts/{id}/reproducer", |_, visit| downloads::reproducer(&visit.backend, &visit.attempt()?.1)),
        page("/attempts/{id}/artifacts", "artifacts", pages::artifacts),
        respond("/attempts/{id}/artifacts/{*file}", |_, visit| {
            downloads::artifact(&visit.backend, &visit.attempt()?, &visit.path.file)
        }),
        page("/tests", "test_list", pages::test_list),
        api("/api/tests", views::TestList::read),
        page("/branches", "branches", pages::branches),
        api("/api/branches", views::Branches::read),
        page("/machine-time", "machine_time", pages::machine_time),
        api("/api/machine-time", views::MachineTime::read),
        page("/health", "health", pages::health),
        api("/api/health", |visit| views::Health::read(&visit.backend)),
        scraped("/metrics", |dashboard, visit| monitoring::metrics(&visit.backend, &dashboard.ended)),
        respond("/api", |_, _| Ok(Json(json!({ "paths": api_paths() })).into_response())),
        act("/rounds/{id}/retest", |act| acts::press(act, ButtonKind::Retest)),
        act("/rounds/{id}/retest-all", |act| acts::press(act, ButtonKind::RetestAll)),
        act("/rounds/{id}/cancel", |act| acts::press(act, ButtonKind::Cancel)),
        act("/drain", acts::drain),
        act("/restore", acts::restore),
        // Only these answer a stranger.
        sign_in("/login", MethodFilter::GET, Leg::ToGitHub),
        sign_in("/login/callback", MethodFilter::GET, Leg::Back),
        sign_in("/logout", MethodFilter::POST, Leg::Out),
        open("/healthz", get(healthz)),
        open("/static/{file}", get(asset)),
    ]
}

pub fn router(dashboard: Dashboard) -> Router {
    let router =
        routes().into_iter().fold(Router::new(), |router, Route { path, handler, .. }| router.route(path, handler));
    router.fallback(no_such_page).layer(axum::middleware::map_response(secure)).with_state(Arc::new(dashboard))
}

/// The path of every route, as the router has it.
pub fn route_paths() -> Vec<&'static str> {
    routes().iter().map(|route| route.path).collect()
}

fn api_paths() -> Vec<&'static str> {
    route_paths().into_iter().filter(|path| path.starts_with("/api/")).collect()
}
