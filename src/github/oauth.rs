//! Signing a person in with the App's GitHub login: OAuth's web flow, with PKCE.

use std::time::Duration;

use anyhow::{Context, ensure};
use http::StatusCode;
use oauth2::basic::BasicClient;
use oauth2::{
    AuthType, AuthUrl, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, TokenResponse, TokenUrl,
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::error::{GitHubError, Result};
use super::transport::{Request, Transport, USER_AGENT};
use super::wire;
use crate::config::{GitHubSettings, LoginSettings};
use crate::model::{Clock, Login};
use crate::system::http_client;

pub struct OAuthApp {
    client: BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>,
    web: reqwest::Client,
    api: Transport,
}

/// What a browser keeps while it is away at GitHub.
#[derive(Serialize, Deserialize)]
pub struct Handshake {
    pub state: CsrfToken,
    verifier: PkceCodeVerifier,
}

pub struct UserToken {
    secret: SecretString,
    /// Absent for an App whose tokens do not expire.
    pub lifetime: Option<Duration>,
}

#[derive(Debug, thiserror::Error)]
pub enum SignInError {
    #[error("the code is used, expired or unknown")]
    BadCode,
    #[error("GitHub does not know this client id with this secret")]
    BadClient,
    #[error("the App does not have this callback URL")]
    BadCallback,
    #[error("{0}")]
    Other(String),
}

/// A page of the web site that goes with the API, which is at `api.HOST` or at `HOST/api/v3`.
pub fn web_page<'a>(api_url: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = api_url.clone();
    if let (Some(host), "/") = (api_url.host_str().and_then(|host| host.strip_prefix("api.")), url.path()) {
        let _ = url.set_host(Some(host));
    }
    url.path_segments_mut().expect("an HTTP address has a path").clear().extend(segments);
    url
}

impl OAuthApp {
    /// Reads the client's secret, and sends nothing.
    pub fn new(github: &GitHubSettings, login: &LoginSettings, callback: Url) -> anyhow::Result<Self> {
        let secret = login.client_secret.read()?;
        let secret = secret.expose_secret().trim();
        ensure!(!secret.is_empty(), "the client's secret is empty");
        let endpoint = |name| web_page(&github.api_url, ["login", "oauth", name]);
        let client = BasicClient::new(ClientId::new(login.client_id.clone()))
            .set_client_secret(ClientSecret::new(secret.into()))
            .set_auth_type(AuthType::RequestBody)
            .set_auth_uri(AuthUrl::from_url(endpoint("authorize")))
            .set_token_uri(TokenUrl::from_url(endpoint("access_token")))
            .set_redirect_uri(RedirectUrl::from_url(callback));
        let ca_file = github.ca_file.as_deref();
        let web = http_client(client.token_uri().url(), ca_file)?.timeout(github.timeout).user_agent(USER_AGENT);
        let web = web.build().context("cannot set up HTTPS: check github.ca_file and HTTPS_PROXY")?;
        Ok(Self { client, web, api: Transport::new(&github.api_url, ca_file, github.timeout, Clock::default())? })
    }

    /// Whether it is the same client of the same GitHub, so that its tokens are good here too.
    pub fn is_same(&self, other: &Self) -> bool {
        self.client.client_id() == other.client.client_id() && self.client.auth_uri() == other.client.auth_uri()
    }

    /// Where to send the browser.
    pub fn begin(&self) -> (Url, Handshake) {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state) = self.client.authorize_url(CsrfToken::new_random).set_pkce_challenge(challenge).url();
        (url, Handshake { state, verifier })
    }

    /// Trades the code that the browser has brought back for the person's token.
    pub async fn finish(&self, handshake: Handshake, code: &str) -> std::result::Result<UserToken, SignInError> {
        let send = |request| send(self.web.clone(), request);
        let request = self.client.exchange_code(AuthorizationCode::new(code.into()));
        match request.set_pkce_verifier(handshake.verifier).request_async(&send).await {
            Ok(token) => {
                Ok(UserToken { secret: token.access_token().secret().as_str().into(), lifetime: token.expires_in() })
            }
            Err(RequestTokenError::ServerResponse(refusal)) => Err(match refusal.error().as_ref() {
                "bad_verification_code" => SignInError::BadCode,
                "incorrect_client_credentials" => SignInError::BadClient,
                "redirect_uri_mismatch" => SignInError::BadCallback,
                _ => SignInError::Other(format!("GitHub answered {refusal}")),
            }),
            Err(error) => {
                let cause = anyhow::Error::from(error).root_cause().to_string();
                Err(SignInError::Other(format!("no usable answer from {}: {cause}", self.client.token_uri().url())))
            }
        }
    }

    /// What the token's owner is called now. Absent once the token has expired or been revoked.
    pub async fn owner_of(&self, token: &UserToken) -> Result<Option<Login>> {
        let answer = self.api.send(&Request::get(self.api.url("user")), Some(&token.secret)).await?;
        match answer.success() {
            Err(GitHubError::Refused { status: 401, .. }) => Ok(None),
            answer => Ok(Some(answer?.json::<wire::Me>()?.login)),
        }
    }
}

async fn send(client: reqwest::Client, request: HttpRequest) -> reqwest::Result<HttpResponse> {
    let answer = client.execute(request.try_into()?).await?;
    let mut response = HttpResponse::default();
    *response.status_mut() = answer.status();
    *response.headers_mut() = answer.headers().clone();
    *response.body_mut() = answer.bytes().await?.into();
    // GitHub sends its refusals with status 200, where the standard has 400.
    if serde_json::from_slice::<Value>(response.body()).is_ok_and(|body| body["error"].is_string()) {
        *response.status_mut() = StatusCode::BAD_REQUEST;
    }
    Ok(response)
}
