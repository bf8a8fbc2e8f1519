//! The kinds of route. All but the `open` ones and those of the sign-in turn a stranger away before they do anything.

use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, request};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, get, on, post};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use super::acts::Act;
use super::backend::Sight;
use super::dashboard::Dashboard;
use super::login::{Fields, Leg, Visitor};
use super::refused::{Refused, not_found};
use super::visit::{PathParts, Visit};

pub struct Route {
    pub path: &'static str,
    pub handler: MethodRouter<Arc<Dashboard>>,
    /// Describes the answer of a route of the API.
    pub schema: Option<fn(&mut SchemaGenerator) -> Schema>,
}

pub fn page<V: Serialize + 'static>(
    path: &'static str,
    template: &'static str,
    view: fn(&Visit) -> Result<V>,
) -> Route {
    respond(path, move |dashboard, visit| dashboard.html(template, visit.masked(view(visit)?)?, visit.asker))
}

pub fn api<V: Serialize + JsonSchema + 'static>(path: &'static str, view: fn(&Visit) -> Result<V>) -> Route {
    let route = respond(path, move |_, visit| Ok(Json(visit.masked(view(visit)?)?).into_response()));
    Route { schema: Some(SchemaGenerator::subschema_for::<V>), ..route }
}

/// It may block: it runs off the async threads.
pub trait Answerer: Fn(&Dashboard, &Visit) -> Result<Response> + Copy + Send + Sync + 'static {}

impl<F: Fn(&Dashboard, &Visit) -> Result<Response> + Copy + Send + Sync + 'static> Answerer for F {}

pub fn respond(path: &'static str, answer: impl Answerer) -> Route {
    read_with(Visitor::sight, path, answer)
}

/// For an answer that is about all the repositories at once. A scraper's token opens it too.
pub fn scraped(path: &'static str, answer: impl Answerer) -> Route {
    read_with(Visitor::whole_sight, path, answer)
}

fn read_with(sight_of: fn(&Visitor) -> Result<Sight, Refused>, path: &'static str, answer: impl Answerer) -> Route {
    let handler = move |State(dashboard): State<Arc<Dashboard>>, path: Result<Path<PathParts>, _>, request| async move {
        let asker = dashboard.identify(request).await;
        let sight = match sight_of(&asker.visitor) {
            Ok(sight) => sight,
            Err(refused) => return Ok(dashboard.refuse(&asker, refused.into())),
        };
        let turn = dashboard.readers.clone().acquire_owned().await;
        let work = move || {
            let _turn = turn;
            let answered = || {
                let uri = &asker.request.uri;
                let Path(path) = path.map_err(|_| not_found("page"))?;
                let Query(query) =
                    Query::try_from_uri(uri).map_err(|error| Refused(StatusCode::BAD_REQUEST, error.body_text()))?;
                let backend = dashboard.backend.for_visit(sight)?;
                answer(&dashboard, &Visit { backend, logs: &dashboard.logs, asker: &asker, uri, query, path })
            };
            answered().unwrap_or_else(|error| dashboard.refuse(&asker, error))
        };
        tokio::task::spawn_blocking(work).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    Route { path, handler: get(handler), schema: None }
}

/// Takes a form from someone who has signed in. Its path is that of the form's page, and one more segment.
pub fn act<F: Future<Output = Result<Response>> + Send + 'static>(path: &'static str, perform: fn(Act) -> F) -> Route {
    let handler = move |State(dashboard): State<Arc<Dashboard>>, path: Result<Path<_>, _>, request, body: Bytes| async move {
        let asker = dashboard.identify(request).await;
        let performed = async {
            let gate = dashboard.gate()?;
            let person = asker.visitor.person()?.clone();
            let form = Fields::of_form(&body);
            gate.check_form(&person.form_token, &asker.request.headers, &form)?;
            let Path(path) = path.map_err(|_| not_found("page"))?;
            perform(Act { backend: dashboard.backend.seeing(asker.visitor.sight()?)?, person, path, form }).await
        };
        performed.await.unwrap_or_else(|error| dashboard.refuse(&asker, error))
    };
    Route { path, handler: post(handler), schema: None }
}

/// A leg of the way in or out, which anyone may take.
pub fn sign_in(path: &'static str, method: MethodFilter, leg: Leg) -> Route {
    let handler = move |State(dashboard): State<Arc<Dashboard>>, request: request::Parts, body: Bytes| async move {
        let taken = async { leg.take(dashboard.gate()?, &dashboard.backend, &request, &body).await };
        let answer = taken.await;
        answer.unwrap_or_else(|error| dashboard.refuse(&dashboard.glance_at(request), error))
    };
    Route { path, handler: on(method, handler), schema: None }
}

/// A route that answers anyone, so it must tell a stranger nothing of any repository.
pub fn open(path: &'static str, handler: MethodRouter<Arc<Dashboard>>) -> Route {
    Route { path, handler, schema: None }
}
