//! GitHub's deliveries. They only mark dirty, except that a press of a re-run button is stored as a request.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use hmac::{Hmac, Mac};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::IgnoredAny;
use sha2::Sha256;

use super::Backend;
use crate::model::{ButtonKind, ButtonPress, Login, PullNumber, RETEST_ALL_BUTTON, RETEST_BUTTON, RepoId, Sha};

/// A body is held before anyone is known to have signed it. What a larger one would tell, polling finds.
const MOST_BYTES: usize = 5 << 20;

/// GitHub has given up by then.
const PATIENCE: Duration = Duration::from_secs(30);

pub const WEBHOOK_EVENTS: [&str; 6] =
    ["check_run", "check_suite", "issue_comment", "pull_request", "pull_request_review", "push"];

/// Only an App that may read merge queues can have it.
pub const MERGE_GROUP_EVENT: &str = "merge_group";

struct Receiver {
    backend: Backend,
    secret: SecretString,
}

#[derive(Debug, PartialEq)]
enum News {
    Pull(RepoId, PullNumber),
    Push(RepoId),
    /// A check suite names no pull request, so its button is for all those with the head.
    Button {
        repo: RepoId,
        number: Option<PullNumber>,
        press: ButtonPress,
    },
}

#[derive(Deserialize)]
struct Payload {
    action: Option<String>,
    repository: Repository,
    sender: Option<Sender>,
    pull_request: Option<Issue>,
    issue: Option<Issue>,
    check_run: Option<Check>,
    check_suite: Option<Check>,
    requested_action: Option<RequestedAction>,
}

#[derive(Deserialize)]
struct Repository {
    id: RepoId,
}

#[derive(Deserialize)]
struct Sender {
    login: Login,
}

#[derive(Deserialize)]
struct Issue {
    number: PullNumber,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Check {
    head_sha: Sha,
    external_id: Option<String>,
}

#[derive(Deserialize)]
struct RequestedAction {
    identifier: String,
}

pub fn router(backend: Backend, secret: SecretString) -> Router {
    Router::new().route("/webhook", post(receive)).with_state(Arc::new(Receiver { backend, secret }))
}

/// The answer's text shows in GitHub's list of deliveries.
async fn receive(State(receiver): State<Arc<Receiver>>, headers: HeaderMap, body: Body) -> (StatusCode, String) {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let too_large = (StatusCode::PAYLOAD_TOO_LARGE, format!("the limit is {MOST_BYTES} bytes"));
    if body.size_hint().lower() > MOST_BYTES as u64 {
        return too_large;
    }
    let body = match tokio::time::timeout(PATIENCE, axum::body::to_bytes(body, MOST_BYTES)).await {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => return too_large,
        Err(_) => return (StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into()),
    };
    if !is_signed(&receiver.secret, &body, header("x-hub-signature-256")) {
        return (StatusCode::UNAUTHORIZED, "X-Hub-Signature-256 does not match the webhook's secret".into());
    }
    let event = header("x-github-event");
    let delivery = header("x-github-delivery");
    if event.is_empty() || delivery.is_empty() {
        return (StatusCode::BAD_REQUEST, "X-GitHub-Event or X-GitHub-Delivery is missing".into());
    } else if !WEBHOOK_EVENTS.contains(&event) && event != MERGE_GROUP_EVENT {
        return (StatusCode::OK, "ignored".into());
    }
    let news = match serde_json::from_slice(&body) {
        Ok(payload) => news(event, delivery, payload),
        Err(error) => return (StatusCode::BAD_REQUEST, format!("not the JSON of a {event} event: {error}")),
    };
    match news.map(|news| pass_on(&receiver.backend, news)) {
        None => (StatusCode::OK, "ignored".into()),
        Some(Ok(())) => (StatusCode::ACCEPTED, "accepted".into()),
        Some(Err(error)) => {
            tracing::error!(delivery, "cannot store a button's press: {error:#}");
            (StatusCode::INTERNAL_SERVER_ERROR, "cannot store the request".into())
        }
    }
}

fn is_signed(secret: &SecretString, body: &[u8], header: &str) -> bool {
    let signature = header.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
    let mac = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes()).ok();
    // `verify_slice` compares in constant time.
    signature.zip(mac).is_some_and(|(signature, mac)| mac.chain_update(body).verify_slice(&signature).is_ok())
}

fn news(event: &str, delivery: &str, payload: Payload) -> Option<News> {
    let repo = payload.repository.id;
    let (check, kind) = match (event, payload.action.as_deref()) {
        ("push" | MERGE_GROUP_EVENT, _) => return Some(News::Push(repo)),
        ("pull_request" | "pull_request_review", _) => return Some(News::Pull(repo, payload.pull_request?.number)),
        ("issue_comment", _) => {
            return payload
                .issue
                .filter(|issue| issue.pull_request.is_some())
                .map(|issue| News::Pull(repo, issue.number));
        }
        ("check_suite", Some("rerequested")) => (payload.check_suite?, ButtonKind::RetestAll),
        ("check_run", Some("rerequested")) => (payload.check_run?, ButtonKind::Retest),
        ("check_run", Some("requested_action")) => match payload.requested_action?.identifier.as_str() {
            RETEST_BUTTON => (payload.check_run?, ButtonKind::Retest),
            RETEST_ALL_BUTTON => (payload.check_run?, ButtonKind::RetestAll),
            _ => return None,
        },
        _ => return None,
    };
    let number = if event == "check_run" { Some(pull_of_check(&check.external_id?, repo)?) } else { None };
    let press =
        ButtonPress { delivery: delivery.into(), by: payload.sender?.login, head: check.head_sha, kind, at: None };
    Some(News::Button { repo, number, press })
}

/// Our check runs' external id is `REPOSITORY:NUMBER:GENERATION`.
fn pull_of_check(external_id: &str, repo: RepoId) -> Option<PullNumber> {
    let (number, _) = external_id.strip_prefix(&format!("{repo}:"))?.split_once(':')?;
    number.parse().ok().map(PullNumber)
}

fn pass_on(Backend { handle, store, .. }: &Backend, news: News) -> Result<()> {
    match news {
        News::Pull(repo, number) => handle.hint(repo, number),
        News::Push(repo) => handle.sweep_soon(repo),
        News::Button { repo, number: named, press } => {
            let on_head =
                store.sharers(repo, &press.head)?.into_iter().filter_map(|it| it.standing.and(Some(it.number)));
            for number in on_head.filter(|number| named.is_none_or(|named| named == *number)) {
                // One delivery may be for several pull requests, and each takes it once.
                let delivery = format!("{}/{number}", press.delivery);
                store.press_button(repo, number, &ButtonPress { delivery, ..press.clone() })?;
                handle.mark_dirty(repo, number);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_the_example_in_githubs_documentation() {
        let secret = SecretString::from("It's a Secret to Everybody");
        let header = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        assert!(is_signed(&secret, b"Hello, World!", header));
        assert!(!is_signed(&secret, b"Hello, World?", header));
        for wrong in ["", "sha256=", &header[..header.len() - 2], &header[7..]] {
            assert!(!is_signed(&secret, b"Hello, World!", wrong), "{wrong}");
        }
    }

    #[test]
    fn a_check_run_must_be_of_the_payloads_repository() {
        assert_eq!(pull_of_check("7:12:0", RepoId(7)), Some(PullNumber(12)));
        for foreign in ["77:12:0", "7:12", "7:x:0", ""] {
            assert_eq!(pull_of_check(foreign, RepoId(7)), None, "{foreign}");
        }
    }
}
