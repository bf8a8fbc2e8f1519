//! Every route of the dashboard, one a line. The router and the index at `/api` are drawn from this table.

use axum::Json;
use axum::response::IntoResponse;
use axum::routing::get;
use serde_json::json;

use super::dashboard::{Route, api, asset, healthz, open, page, respond};
use super::log::{LogQuery, WindowAt};
use super::refused::not_found;
use super::{downloads, monitoring, pages, views};

/// Only an `open` route answers without asking who the visitor is.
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
        page("/health", "health", pages::health),
        api("/api/health", |visit| views::Health::read(&visit.backend)),
        respond("/metrics", |dashboard, visit| monitoring::metrics(&visit.backend, &dashboard.ended)),
        respond("/api", |_, _| Ok(Json(json!({ "paths": api_paths() })).into_response())),
        open("/healthz", get(healthz)),
        open("/static/{file}", get(asset)),
    ]
}

/// The path of every route, as the router has it.
fn route_paths() -> Vec<&'static str> {
    routes().iter().map(|route| route.path).collect()
}

fn api_paths() -> Vec<&'static str> {
    route_paths().into_iter().filter(|path| path.starts_with("/api/")).collect()
}
