//! Who asks: an App, one of its installations, or a machine account. Each has its own token and limits.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use http::StatusCode;
use jiff::SignedDuration;
use jsonwebtoken::EncodingKey;
use octocrab::Octocrab;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::error::{GitHubError, Result};
use super::limits::Limits;
use super::transport::{AppKey, RawResponse, Request, Transport};
use crate::config::GitHubAuth;
use crate::model::Timestamp;

/// GitHub allows 100.
const CONCURRENT_REQUESTS: usize = 16;
const PAUSES_BEFORE_RETRY: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
/// What is left of a token's hour when it is replaced. It lets a git fetch finish.
const RENEW_EARLY: SignedDuration = SignedDuration::from_mins(6);

pub enum Credential {
    Token(SecretString),
    App(AppKey),
    Installation(Box<Installation>),
}

/// octocrab gets, keeps and renews the token. The lock makes requests that need a new one at once share it, since
/// each new token voids the ETags.
pub struct Installation {
    app: Arc<Account>,
    id: u64,
    /// Absent at first, and after GitHub has rejected its token.
    tokens: tokio::sync::Mutex<Option<Octocrab>>,
    /// What GitHub has said about asking for tokens.
    limits: parking_lot::Mutex<Limits>,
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
                let key = EncodingKey::from_rsa_pem(key.read()?.expose_secret().as_bytes())
                    .and_then(|key| octocrab::auth::create_jwt((*id).into(), &key).map(|_| key))
                    .context("github.private_key_file is not the .pem file that the App's settings page gives out")?;
                Ok(Self::App(AppKey { id: *id, key }))
            }
        }
    }

    pub fn app_key(&self) -> Option<&AppKey> {
        match self {
            Self::App(key) => Some(key),
            Self::Token(_) | Self::Installation(_) => None,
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

    /// The account of one of this App's installations.
    pub fn installed(self: &Arc<Self>, id: u64) -> Arc<Self> {
        let installation =
            Installation { app: self.clone(), id, tokens: Default::default(), limits: Default::default() };
        Self::new(self.transport.clone(), Credential::Installation(Box::new(installation)))
    }

    /// The id of the App that this account is, or is an installation of.
    pub fn app_id(&self) -> Option<u64> {
        match &self.credential {
            Credential::App(key) => Some(key.id),
            Credential::Installation(installation) => installation.app.app_id(),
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

    /// Sends a request so that it takes effect at most once: only a rejected token makes it go out again.
    pub async fn send(&self, request: &Request) -> Result<RawResponse> {
        let token = self.token().await?;
        let answer = self.send_with(request, &token).await?;
        match &self.credential {
            Credential::Installation(installation) if answer.status == StatusCode::UNAUTHORIZED => {
                self.send_with(request, &installation.replace_token(&token).await?).await
            }
            _ => Ok(answer),
        }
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
            Credential::App(AppKey { id, key }) => octocrab::auth::create_jwt((*id).into(), key)
                .map(SecretString::from)
                .map_err(|error| GitHubError::Unavailable(format!("cannot sign with the App's key: {error}"))),
            Credential::Installation(installation) => installation.token().await,
        }
    }
}

impl Installation {
    async fn token(&self) -> Result<SecretString> {
        self.token_from(&mut *self.tokens.lock().await).await
    }

    /// A token other than the one that GitHub has rejected. Another request may have got it already.
    async fn replace_token(&self, rejected: &SecretString) -> Result<SecretString> {
        let mut tokens = self.tokens.lock().await;
        let current = self.token_from(&mut tokens).await?;
        if current.expose_secret() != rejected.expose_secret() {
            return Ok(current);
        }
        *tokens = None;
        self.token_from(&mut tokens).await
    }

    async fn token_from(&self, tokens: &mut Option<Octocrab>) -> Result<SecretString> {
        let tokens: &Octocrab = match tokens {
            Some(tokens) => tokens,
            None => {
                let made = self.app.transport.octocrab.installation(self.id.into());
                tokens.insert(made.expect("only an App has installations"))
            }
        };
        let advice = || format!("installation {} is gone: install the App again", self.id);
        with_retries(|| self.ask(tokens)).await.map_err(|error| error.explain_missing(advice()))
    }

    /// Sends nothing while the token is good.
    async fn ask(&self, tokens: &Octocrab) -> Result<SecretString> {
        let transport = &self.app.transport;
        self.limits.lock().check(transport.clock.now())?;
        // octocrab goes by this machine's clock, and the token's end by GitHub's.
        let github_is_ahead = transport.now().duration_since(Timestamp::now());
        let error = match tokens.installation_token_with_buffer(RENEW_EARLY + github_is_ahead).await {
            Ok(token) => {
                *self.limits.lock() = Limits::default();
                return Ok(token);
            }
            Err(error) => error,
        };
        let url = transport.url(&format!("app/installations/{}/access_tokens", self.id));
        let answer = transport.answer_in(url, error)?;
        self.limits.lock().note(&answer, transport.clock.now())?;
        Err(answer.failure())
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
