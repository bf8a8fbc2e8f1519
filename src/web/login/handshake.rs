//! The way to GitHub and back, and the way out.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::http::{StatusCode, request};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use serde::{Deserialize, Serialize};

use super::fields::Fields;
use super::gate::{Gate, SESSION_COOKIE};
use super::sessions::Session;
use super::site::cookie;
use crate::github::{Handshake, SignInError};
use crate::model::later;
use crate::web::backend::Backend;
use crate::web::refused::Refused;

/// As long as GitHub's tokens usually last.
const LONGEST_SESSION: Duration = Duration::from_secs(8 * 3600);

const JOURNEY_COOKIE: &str = "autotester_sign_in";
/// As long as GitHub's codes last.
const LONGEST_JOURNEY: Duration = Duration::from_secs(600);
/// A browser drops a cookie of more than 4,096 bytes, and escaping may treble the path.
const LONGEST_PATH: usize = 1000;

/// A sign-in that has begun. The browser keeps it, so strangers take up no memory here.
#[derive(Serialize, Deserialize)]
struct Journey {
    handshake: Handshake,
    /// The page that was asked for.
    next: String,
}

#[derive(Clone, Copy)]
pub enum Leg {
    ToGitHub,
    Back,
    Out,
}

impl Leg {
    pub async fn take(self, gate: &Gate, backend: &Backend, request: &request::Parts, body: &[u8]) -> Result<Response> {
        match self {
            Self::ToGitHub => begin(gate, request),
            Self::Back => finish(gate, backend, request).await,
            Self::Out => sign_out(gate, backend, request, &Fields::of_form(body)),
        }
    }
}

fn begin(gate: &Gate, request: &request::Parts) -> Result<Response> {
    let (github, handshake) = gate.app.begin();
    let query = Fields::of_query(&request.uri);
    let next = Some(query.get("next")).filter(|next| next.len() <= LONGEST_PATH && !next.starts_with("/login"));
    let journey = serde_json::to_string(&Journey { handshake, next: next.unwrap_or("/").into() })?;
    let cookie = gate.site.set_cookie(JOURNEY_COOKIE, &journey, LONGEST_JOURNEY);
    Ok(([cookie], Redirect::to(github.as_str())).into_response())
}

async fn finish(gate: &Gate, backend: &Backend, request: &request::Parts) -> Result<Response> {
    let query = Fields::of_query(&request.uri);
    let journey = cookie(&request.headers, JOURNEY_COOKIE).and_then(|text| serde_json::from_str(&text).ok());
    let Some(Journey { handshake, next }) =
        journey.filter(|it: &Journey| it.handshake.state.secret() == query.get("state"))
    else {
        return Err(try_again("That sign-in did not begin in this browser, or took too long.").into());
    };
    let token = match query.get("error") {
        "" => gate.app.finish(handshake, query.get("code")).await,
        "access_denied" => return Err(try_again("You did not allow the sign-in on GitHub.").into()),
        other => Err(SignInError::Other(format!("GitHub answered {other:?}"))),
    };
    let token = token.map_err(|error| match error {
        SignInError::BadCode => try_again("That sign-in has been used, or took too long."),
        error => failed(error),
    })?;
    let login =
        gate.app.owner_of(&token).await.map_err(failed)?.ok_or_else(|| failed("GitHub refuses its own token"))?;

    let now = backend.handle.now();
    let lifetime = token.lifetime.unwrap_or(LONGEST_SESSION).min(LONGEST_SESSION);
    let session = Arc::new(Session::new(login.clone(), token, later(now, lifetime)));
    if gate.person_of(backend, &session, Duration::ZERO).await.is_none() {
        let reason = format!("GitHub knows you as {login}, who may see none of the repositories here.");
        return Err(Refused(StatusCode::FORBIDDEN, reason).into());
    }
    gate.session(backend, &request.headers).inspect(|earlier| gate.sessions.end(earlier));
    gate.sessions.add(session.clone(), now);
    tracing::info!("{login} has signed in");
    let cookies = [
        gate.site.set_cookie(SESSION_COOKIE, &session.id, lifetime),
        gate.site.set_cookie(JOURNEY_COOKIE, "", Duration::ZERO),
    ];
    Ok((AppendHeaders(cookies), Redirect::to(gate.site.page(&next).as_str())).into_response())
}

/// It asks nothing of GitHub, so it works when that is down.
fn sign_out(gate: &Gate, backend: &Backend, request: &request::Parts, form: &Fields) -> Result<Response> {
    let Some(session) = gate.session(backend, &request.headers) else { return Ok(Redirect::to("./").into_response()) };
    gate.check_form(&session.form_token, &request.headers, form)?;
    gate.sessions.end(&session);
    Ok(([gate.site.set_cookie(SESSION_COOKIE, "", Duration::ZERO)], Redirect::to("./")).into_response())
}

fn try_again(reason: &str) -> Refused {
    Refused(StatusCode::UNAUTHORIZED, reason.into())
}

/// For a fault that is GitHub's or the operator's.
fn failed(error: impl std::fmt::Display) -> Refused {
    tracing::error!("cannot sign someone in: {error}");
    Refused(
        StatusCode::BAD_GATEWAY,
        "The sign-in has failed between the bot and GitHub; the bot's log says why.".into(),
    )
}
