//! Who is calling: the App's key, tokens, and each account's hourly quota.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::KeyPair as _;
use base64::prelude::*;
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::Value;

use super::http::Request;
use super::records::Repo;

pub const APP_ID: u64 = 12345;
pub const CLIENT_ID: &str = "Iv1.hub";
pub const BOT: &str = "autotester[bot]";
pub const HOUR: SignedDuration = SignedDuration::from_hours(1);

static APP_KEY: LazyLock<(String, DecodingKey)> = LazyLock::new(|| {
    let pair = KeyPair::generate(KeySize::Rsa2048).expect("an RSA key");
    let der = pair.as_der().expect("an RSA key in PKCS #8");
    let lines: String = der.as_ref().chunks(48).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n").collect();
    let label = "PRIVATE KEY";
    let pem = format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n");
    (pem, DecodingKey::from_rsa_der(pair.public_key().as_ref()))
});

pub fn private_key() -> &'static str {
    &APP_KEY.0
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Caller {
    App,
    Installation(u64),
    User(String),
}

impl Caller {
    pub fn login(&self) -> &str {
        match self {
            Self::User(login) => login,
            _ => BOT,
        }
    }

    pub fn sees(&self, repo: &Repo) -> bool {
        match self {
            Self::App => repo.installation.is_some(),
            Self::Installation(id) => !repo.private || repo.installation == Some(*id),
            Self::User(login) => !repo.private || repo.access.contains_key(&login.to_lowercase()),
        }
    }
}

pub struct Accounts {
    pub app_permissions: BTreeMap<&'static str, &'static str>,
    pub quota: u64,
    /// How long a new installation token is refused.
    pub token_lag: SignedDuration,
    pub logins: Logins,
    /// Whose each token is, and when it expires.
    tokens: HashMap<String, (Caller, Option<Timestamp>)>,
    usage: HashMap<Caller, Usage>,
    manifest_codes: HashSet<String>,
}

/// What signing in with the App goes by.
#[derive(Default)]
pub struct Logins {
    pub secret: String,
    pub callbacks: Vec<String>,
    /// Who sits at the browser. Without anyone, the App is refused its authorisation.
    pub person: Option<String>,
    /// Each can be traded once.
    pub codes: HashMap<String, Consent>,
}

pub struct Consent {
    pub person: String,
    pub callback: String,
    pub challenge: Option<String>,
    pub expires: Timestamp,
}

#[derive(Default)]
pub struct Usage {
    pub used: u64,
    pub reset: Timestamp,
}

impl Accounts {
    pub fn new() -> Self {
        let writes = ["checks", "contents", "issues", "pull_requests", "statuses"].map(|name| (name, "write"));
        Self {
            app_permissions: writes
                .into_iter()
                .chain(["members", "merge_queues", "metadata"].map(|name| (name, "read")))
                .collect(),
            quota: 5000,
            token_lag: SignedDuration::ZERO,
            logins: Logins { secret: uuid::Uuid::new_v4().simple().to_string(), ..Logins::default() },
            tokens: HashMap::new(),
            usage: HashMap::new(),
            manifest_codes: HashSet::new(),
        }
    }

    pub fn issue(&mut self, caller: Caller, expires: Option<Timestamp>) -> String {
        let prefix = match (&caller, expires) {
            (Caller::User(_), Some(_)) => "ghu",
            (Caller::User(_), None) => "ghp",
            _ => "ghs",
        };
        let token = format!("{prefix}_{}0000", uuid::Uuid::new_v4().simple());
        self.tokens.insert(token.clone(), (caller, expires));
        token
    }

    pub fn expire_tokens(&mut self) {
        self.tokens.retain(|_, (caller, _)| matches!(caller, Caller::User(_)));
    }

    /// Ends the tokens that the App has got for this person. Personal ones stay.
    pub fn revoke_authorization(&mut self, user: &str) {
        self.tokens.retain(|_, (caller, expires)| expires.is_none() || *caller != Caller::User(user.into()));
    }

    pub fn new_manifest_code(&mut self) -> String {
        let code = uuid::Uuid::new_v4().simple().to_string();
        self.manifest_codes.insert(code.clone());
        code
    }

    pub fn redeem_manifest_code(&mut self, code: &str) -> bool {
        self.manifest_codes.remove(code)
    }

    pub fn identify(&self, request: &Request, now: Timestamp) -> Option<Caller> {
        let (scheme, mut token) = request.header("authorization")?.split_once(' ')?;
        let basic;
        if scheme.eq_ignore_ascii_case("basic") {
            basic = String::from_utf8(BASE64_STANDARD.decode(token).ok()?).ok()?;
            token = basic.split_once(':')?.1;
        }
        let is_valid = |expires: Timestamp| (expires - HOUR + self.token_lag..expires).contains(&now);
        match self.tokens.get(token) {
            Some((user @ Caller::User(_), expires)) => expires.is_none_or(|end| now < end).then(|| user.clone()),
            Some((caller, expires)) => expires.is_none_or(is_valid).then(|| caller.clone()),
            None => (!request.is_git && is_signed_by_app(token, now)).then_some(Caller::App),
        }
    }

    /// The caller's count for the running hour.
    pub fn usage(&mut self, caller: &Caller, now: Timestamp) -> &mut Usage {
        let usage = self.usage.entry(caller.clone()).or_default();
        if usage.reset <= now {
            *usage = Usage { used: 0, reset: now + HOUR };
        }
        usage
    }
}

/// As on GitHub, it must have been issued by `now` and end within ten minutes of it, whatever the signer's clock says.
fn is_signed_by_app(jwt: &str, now: Timestamp) -> bool {
    let mut validation = Validation::new(Algorithm::RS256);
    validation.validate_exp = false;
    jsonwebtoken::decode::<Value>(jwt, &APP_KEY.1, &validation).is_ok_and(|jwt| {
        let seconds_until = |claim: &str| jwt.claims[claim].as_i64().map(|second| second - now.as_second());
        seconds_until("iat").is_some_and(|seconds| seconds <= 0)
            && seconds_until("exp").is_some_and(|seconds| (1..=600).contains(&seconds))
            && jwt.claims["iss"].to_string().trim_matches('"') == APP_ID.to_string()
    })
}
