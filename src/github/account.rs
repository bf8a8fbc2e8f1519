//! Who asks: an App, one of its installations, or a machine account. Each has its own token and limits.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use http::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::Semaphore;

use super::error::{GitHubError, Result};
use super::limits::Limits;
use super::tokens::{AppKey, InstallationToken};
use super::transport::{RawResponse, Request, Transport};
use crate::config::GitHubAuth;

/// GitHub allows 100.
const CONCURRENT_REQUESTS: usize = 16;
const PAUSES_BEFORE_RETRY: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
const PAUSES_FOR_A_NEW_TOKEN: [Duration; 4] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_millis(1500), Duration::from_secs(2)];

pub enum Credential {
    Token(SecretString),
    App(Arc<AppKey>),
    Installation(Installation),
}

pub struct Installation {
    id: u64,
    key: Arc<AppKey>,
    /// The App's account, for this installation alone, so that a limit on its tokens stops no other.
    app: Arc<Account>,
    /// The lock makes requests that need a new token at once share it, since each new one voids the ETags.
    token: tokio::sync::Mutex<Option<InstallationToken>>,
}

impl Credential {
    pub fn read(auth: &GitHubAuth) -> anyhow::Result<Self> {
        match auth {
            GitHubAuth::Token(source) => {
                let token = source.read()?;
                let token = token.expose_secret().trim();
                let plausible = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
                anyhow::ensure!(plausible, "the GitHub token is empty, or is more than one word");
                Ok(Self::Token(token.into()))
            }
            GitHubAuth::App { id, key } => {
                let key = AppKey::from_pem(*id, key.read()?.expose_secret().as_bytes())
                    .context("github.private_key_file is not the .pem file that the App's settings page gives out")?;
                Ok(Self::App(Arc::new(key)))
            }
        }
    }
}

pub struct Account {
    pub transport: Arc<Transport>,
    credential: Credential,
    limits: parking_lot::Mutex<Limits>,
    slots: Semaphore,
}

impl Account {
    pub fn new(transport: Arc<Transport>, credential: Credential) -> Arc<Self> {
        Arc::new(Self { transport, credential, limits: Default::default(), slots: Semaphore::new(CONCURRENT_REQUESTS) })
    }

    /// The account of one of the installations of the App that has `key`.
    pub fn installed(transport: &Arc<Transport>, key: &Arc<AppKey>, id: u64) -> Arc<Self> {
        let app = Self::new(transport.clone(), Credential::App(key.clone()));
        let installation = Installation { id, key: key.clone(), app, token: Default::default() };
        Self::new(transport.clone(), Credential::Installation(installation))
    }

    /// The key of the App that this account is, or is an installation of.
    pub fn app_key(&self) -> Option<&Arc<AppKey>> {
        match &self.credential {
            Credential::App(key) | Credential::Installation(Installation { key, .. }) => Some(key),
            Credential::Token(_) => None,
        }
    }

    /// The App's own account and the installation's id, if this is an installation.
    pub fn installation(&self) -> Option<(&Self, u64)> {
        match &self.credential {
            Credential::Installation(installation) => Some((&installation.app, installation.id)),
            Credential::Token(_) | Credential::App(_) => None,
        }
    }

    pub fn quota_left(&self) -> Option<u64> {
        self.limits.lock().quota_left(self.transport.clock.now())
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.send_repeatable(&Request::get(self.transport.url(route))).await?.json()
    }

    /// Sends a request that does no harm twice, and tries again if no usable answer comes.
    pub async fn send_repeatable(&self, request: &Request) -> Result<RawResponse> {
        with_retries(|| async { self.send(request).await?.success() }).await
    }

    /// Sends a request so that it takes effect at most once: only rejected credentials make it go out again.
    pub async fn send(&self, request: &Request) -> Result<RawResponse> {
        match &self.credential {
            Credential::Token(token) => self.send_with(request, token).await,
            Credential::App(key) => self.send_signed(request, key).await,
            Credential::Installation(installation) => {
                let token = installation.token(None).await?;
                let answer = self.send_patiently(request, &token).await?;
                if answer.status != StatusCode::UNAUTHORIZED {
                    return Ok(answer);
                }
                self.send_patiently(request, &installation.token(Some(&token)).await?).await
            }
        }
    }

    /// A JWT is refused if the signer's clock is wrong. The refusal tells GitHub's time, by which the next is signed.
    async fn send_signed(&self, request: &Request, key: &AppKey) -> Result<RawResponse> {
        let clock = &self.transport.clock;
        let skew = key.skew();
        let answer = self.send_with(request, &key.sign(clock.now())?).await?;
        if answer.status == StatusCode::UNAUTHORIZED && key.correct_skew(skew, answer.at.duration_since(clock.now())) {
            return self.send_with(request, &key.sign(clock.now())?).await;
        }
        Ok(answer)
    }

    /// A token may be refused for its first seconds, and so would the one that replaced it.
    async fn send_patiently(&self, request: &Request, token: &InstallationToken) -> Result<RawResponse> {
        for pause in PAUSES_FOR_A_NEW_TOKEN {
            let answer = self.send_with(request, &token.secret).await?;
            if answer.status != StatusCode::UNAUTHORIZED || !token.may_be_too_new(self.transport.clock.now()) {
                return Ok(answer);
            }
            tokio::time::sleep(pause).await;
        }
        self.send_with(request, &token.secret).await
    }

    async fn send_with(&self, request: &Request, token: &SecretString) -> Result<RawResponse> {
        let _slot = self.slots.acquire().await;
        self.limits.lock().check(self.transport.clock.now())?;
        let answer = self.transport.send(request, Some(token)).await?;
        self.limits.lock().note(&answer, self.transport.clock.now())?;
        Ok(answer)
    }

    pub async fn token(&self) -> Result<SecretString> {
        match &self.credential {
            Credential::Token(token) => Ok(token.clone()),
            Credential::App(key) => key.sign(self.transport.clock.now()),
            Credential::Installation(installation) => Ok(installation.token(None).await?.secret),
        }
    }
}

impl Installation {
    /// A token that is good for some minutes, and is not the one that GitHub has `rejected`.
    async fn token(&self, rejected: Option<&InstallationToken>) -> Result<InstallationToken> {
        let transport = &self.app.transport;
        let mut kept = self.token.lock().await;
        kept.take_if(|token| {
            !token.is_worth_keeping(transport.clock.now())
                || rejected.is_some_and(|rejected| rejected.secret.expose_secret() == token.secret.expose_secret())
        });
        if let Some(token) = &*kept {
            return Ok(token.clone());
        }
        let url = transport.url(&format!("app/installations/{}/access_tokens", self.id));
        let request = Request::write(Method::POST, url, Some(json!({})));
        let answer = with_retries(|| async { self.app.send_signed(&request, &self.key).await?.success() }).await;
        let advice = format!("installation {} is gone: install the App again", self.id);
        let answer = answer.map_err(|error| error.explain_missing(advice))?;
        Ok(kept.insert(InstallationToken::new(answer.json()?, answer.at, transport.clock.now())).clone())
    }
}

async fn with_retries<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let mut pauses = PAUSES_BEFORE_RETRY.into_iter();
    loop {
        match (attempt().await, pauses.next()) {
            (Err(GitHubError::Unavailable(_)), Some(pause)) => tokio::time::sleep(pause).await,
            (result, _) => return result,
        }
    }
}
