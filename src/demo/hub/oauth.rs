//! Signing people in with the App: the two addresses of OAuth's web flow.

use std::collections::HashMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::SignedDuration;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::auth::{CLIENT_ID, Caller, Consent};
use super::http::{Reply, Request};
use super::world::World;

pub const OAUTH_PREFIX: &str = "/login/oauth/";

const CODE_LIFETIME: SignedDuration = SignedDuration::from_mins(10);
const TOKEN_LIFETIME: SignedDuration = SignedDuration::from_hours(8);

/// Every browser counts as that of one person, who has authorised the App before and so is asked nothing.
pub fn serve(world: &mut World, request: &Request) -> Reply {
    match (request.method.as_str(), request.path.strip_prefix(OAUTH_PREFIX)) {
        ("GET", Some("authorize")) => authorize(world, request).unwrap_or_else(|| Reply::raw(404, "Not Found")),
        ("POST", Some("access_token")) => {
            let answer = exchange(world, request).unwrap_or_else(|error| vec![("error", json!(error))]);
            if request.header("accept") == Some("application/json") {
                return Reply::json(200, answer.into_iter().collect());
            }
            let pairs = answer.iter().map(|(name, value)| (name, value.to_string().replace('"', "")));
            let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
            Reply::raw(200, form).with_header("content-type", "application/x-www-form-urlencoded")
        }
        _ => Reply::raw(404, "Not Found"),
    }
}

/// Absent for a request that leaves nowhere to send the browser back to.
fn authorize(world: &mut World, request: &Request) -> Option<Reply> {
    request.parameter("client_id").filter(|id| id == CLIENT_ID)?;
    let expires = world.now() + CODE_LIFETIME;
    let logins = &mut world.accounts.logins;
    let callback = request.parameter("redirect_uri").or(logins.callbacks.first().cloned())?;
    let challenge = request.parameter("code_challenge");
    let is_sha256 = request.parameter("code_challenge_method").is_some_and(|method| method == "S256");
    let (callback, answer) = match logins.person.clone() {
        _ if !logins.callbacks.contains(&callback) => {
            (logins.callbacks.first()?.clone(), ("error", "redirect_uri_mismatch".into()))
        }
        _ if challenge.as_ref().is_some_and(|challenge| challenge.len() != 43 || !is_sha256) => {
            (callback, ("error", "invalid_request".into()))
        }
        None => (callback, ("error", "access_denied".into())),
        Some(person) => {
            let code = uuid::Uuid::new_v4().simple().to_string();
            logins.codes.insert(code.clone(), Consent { person, callback: callback.clone(), challenge, expires });
            (callback, ("code", code))
        }
    };
    let pairs = [answer].into_iter().chain(request.parameter("state").map(|state| ("state", state)));
    Some(Reply::raw(302, "").with_header("location", Url::parse_with_params(&callback, pairs).ok()?))
}

/// The fields of the answer, or the name of the error.
fn exchange(world: &mut World, request: &Request) -> Result<Vec<(&'static str, Value)>, &'static str> {
    let form: HashMap<_, _> = form_urlencoded::parse(&request.body).into_owned().collect();
    let field = |name: &str| form.get(name).cloned().or_else(|| request.parameter(name));
    let now = world.now();
    let logins = &mut world.accounts.logins;
    if field("client_id").as_deref() != Some(CLIENT_ID) || field("client_secret").as_ref() != Some(&logins.secret) {
        return Err("incorrect_client_credentials");
    }
    let consent = field("code").and_then(|code| logins.codes.remove(&code));
    let challenge = field("code_verifier").map(|verifier| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier)));
    let consent = consent.filter(|it| now < it.expires && it.challenge == challenge).ok_or("bad_verification_code")?;
    if field("redirect_uri").is_some_and(|callback| callback != consent.callback) {
        return Err("redirect_uri_mismatch");
    }
    let token = world.accounts.issue(Caller::User(consent.person), Some(now + TOKEN_LIFETIME));
    Ok(vec![
        ("access_token", json!(token)),
        ("expires_in", json!(TOKEN_LIFETIME.as_secs())),
        ("scope", json!("")),
        ("token_type", json!("bearer")),
    ])
}
