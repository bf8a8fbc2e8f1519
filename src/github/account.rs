//! Who asks: an App, one of its installations, or a machine account. Each has its own token and limits.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::future::{BoxFuture, FutureExt};
use http::{Method, StatusCode};
use jsonwebtoken::EncodingKey;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::error::{GitHubError, Result};
use super::limits::Limits;
use super::transport::{RawResponse, Request, Transport};
use super::wire;
use crate::config::GitHubAuth;
use crate::model::{Timestamp, between, later};

/// GitHub allows 100.
const CONCURRENT_REQUESTS: usize = 16;
const PAUSES_BEFORE_RETRY: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];

pub enum Credential {
    Token(SecretString),
    App { id: u64, key: EncodingKey },
    Installation { app: Arc<Account>, id: u64, lease: tokio::sync::Mutex<Option<Lease>> },
}

pub struct Lease {
    token: SecretString,
    /// By GitHub's clock.
    renew_at: Timestamp,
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
                Ok(Self::App { id: *id, key })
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

    /// The account of one of this App's installations.
    pub fn installed(self: &Arc<Self>, id: u64) -> Arc<Self> {
        Self::new(self.transport.clone(), Credential::Installation { app: self.clone(), id, lease: Default::default() })
    }

    pub fn app_id(&self) -> Option<u64> {
        match self.credential {
            Credential::App { id, .. } => Some(id),
            _ => None,
        }
    }

    pub fn installation(&self) -> Option<u64> {
        match self.credential {
            Credential::Installation { id, .. } => Some(id),
            _ => None,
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
        let mut pauses = PAUSES_BEFORE_RETRY.into_iter();
        loop {
            match (self.send(request).await.and_then(RawResponse::success), pauses.next()) {
                (Err(GitHubError::Unavailable(_)), Some(pause)) => tokio::time::sleep(pause).await,
                (result, _) => return result,
            }
        }
    }

    /// Sends a request so that it takes effect at most once: only a rejected token makes it go out again.
    pub async fn send(&self, request: &Request) -> Result<RawResponse> {
        let token = self.token().await?;
        let answer = self.send_with(request, &token).await?;
        let (StatusCode::UNAUTHORIZED, Credential::Installation { lease, .. }) = (answer.status, &self.credential)
        else {
            return Ok(answer);
        };
        // Another request may have renewed it already.
        lease.lock().await.take_if(|lease| lease.token.expose_secret() == token.expose_secret());
        self.send_with(request, &self.token().await?).await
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
            Credential::App { id, key } => octocrab::auth::create_jwt((*id).into(), key)
                .map(SecretString::from)
                .map_err(|error| GitHubError::Unavailable(format!("cannot sign with the App's key: {error}"))),
            Credential::Installation { app, id, lease } => {
                let mut lease = lease.lock().await;
                match lease.as_ref().filter(|lease| self.transport.now() < lease.renew_at) {
                    Some(lease) => Ok(lease.token.clone()),
                    None => Ok(lease.insert(app.lease(*id).await?).token.clone()),
                }
            }
        }
    }

    /// Boxed, because getting a token is itself a request that needs one.
    fn lease(&self, installation: u64) -> BoxFuture<'_, Result<Lease>> {
        async move {
            let url = self.transport.url(&format!("app/installations/{installation}/access_tokens"));
            let answer = self.send_repeatable(&Request::write(Method::POST, url, None)).await.map_err(|error| {
                error.explain_missing(format!("installation {installation} is gone: install the App again"))
            })?;
            let wire::Token { token, expires_at } = answer.json()?;
            let life = expires_at.map_or(Duration::from_secs(3600), |end| between(answer.at, end));
            // The rest of its life lets a git fetch finish.
            Ok(Lease { token: token.into(), renew_at: later(answer.at, life.mul_f32(0.9)) })
        }
        .boxed()
    }
}
