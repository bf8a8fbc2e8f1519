//! One HTTP exchange with GitHub through octocrab, and GitHub's clock as its answers show it.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method, StatusCode, header};
use http_body_util::{BodyExt, Full};
use jiff::fmt::rfc2822::DateTimeParser;
use octocrab::{FromResponse, Octocrab, Page};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::Url;

use super::error::{GitHubError, Result};
use super::wire;
use crate::model::{Clock, Timestamp, between, later};
use crate::system::http_client;

pub const USER_AGENT: &str = concat!("autotester/", env!("CARGO_PKG_VERSION"));
/// Later versions drop `merge_commit_sha`.
const API_VERSION: &str = "2022-11-28";
const MAX_REDIRECTS: usize = 5;
/// A page of a hundred comments can have tens of megabytes, so only one answer at a time may be larger than this.
const LARGE_ANSWER: usize = 3 << 20;
const LARGEST_ANSWER: usize = 64 << 20;

pub struct Transport {
    /// It sends requests as they are given.
    octocrab: Octocrab,
    large_answers: Arc<Semaphore>,
    api_url: Url,
    pub clock: Clock,
    /// The latest `Date` header, and our own time when it came.
    dated: Mutex<Option<(Timestamp, Timestamp)>>,
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub body: Option<Value>,
    pub etag: Option<String>,
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, body: None, etag: None }
    }

    pub fn write(method: Method, url: Url, body: Option<Value>) -> Self {
        Self { method, url, body, etag: None }
    }
}

pub struct RawResponse {
    method: Method,
    /// Where it came from, after redirects.
    pub url: Url,
    pub status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
    /// Held by a large answer for as long as it takes up memory.
    _turn: Option<OwnedSemaphorePermit>,
    /// The query of the `Link` header's next page. The rest of that address is not trusted with our token.
    pub next_query: Option<String>,
    /// By GitHub's clock.
    pub at: Timestamp,
}

impl Transport {
    pub fn new(api_url: &Url, ca_file: Option<&Path>, timeout: Duration, clock: Clock) -> anyhow::Result<Self> {
        // Each connection keeps a buffer as large as the largest answer that it has carried.
        let client = http_client(api_url, ca_file)?.timeout(timeout).pool_max_idle_per_host(8);
        let client = client.build().context("cannot set up HTTPS: check github.ca_file and HTTPS_PROXY")?;
        let octocrab = Octocrab::builder()
            .base_uri(api_url.as_str())?
            .add_header(header::USER_AGENT, USER_AGENT.into())
            .add_header(header::ACCEPT, "application/vnd.github+json".into())
            .add_header(HeaderName::from_static("x-github-api-version"), API_VERSION.into())
            .build_with_reqwest(client)?;
        let large_answers = Arc::new(Semaphore::new(1));
        Ok(Self { octocrab, large_answers, api_url: api_url.clone(), clock, dated: Mutex::default() })
    }

    /// The address of `route`, an escaped path with an optional query.
    pub fn url(&self, route: &str) -> Url {
        let (path, query) = route.split_once('?').map_or((route, None), |(path, query)| (path, Some(query)));
        let mut url = self.api_url.clone();
        url.set_path(&format!("{}/{path}", self.api_url.path().trim_end_matches('/')));
        url.set_query(query);
        url
    }

    /// The time by GitHub's clock.
    pub fn now(&self) -> Timestamp {
        let now = self.clock.now();
        self.dated.lock().map_or(now, |(date, received)| later(date, between(received, now)))
    }

    /// Sends a request once. It follows the redirects of renamed repositories, but never to another server.
    pub async fn send(&self, request: &Request, token: Option<&SecretString>) -> Result<RawResponse> {
        let mut url = request.url.clone();
        for _ in 0..MAX_REDIRECTS {
            let answer = self.exchange(request, url, token).await;
            let answer = answer.map_err(|error| unavailable(&request.method, &request.url, &error))?;
            if !matches!(answer.status.as_u16(), 301 | 302 | 307 | 308) {
                return Ok(answer);
            }
            match answer.header::<String>("location").and_then(|location| answer.url.join(&location).ok()) {
                Some(next) if next.origin() == self.api_url.origin() => url = next,
                _ => return Err(answer.refusal("redirected to another server: check github.api_url")),
            }
        }
        Err(GitHubError::Unavailable(format!("{} {}: too many redirects", request.method, request.url.path())))
    }

    async fn exchange(&self, request: &Request, url: Url, token: Option<&SecretString>) -> anyhow::Result<RawResponse> {
        let mut builder = http::Request::builder().method(&request.method).uri(url.as_str());
        if let Some(token) = token {
            let mut bearer = http::HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))?;
            bearer.set_sensitive(true);
            builder = builder.header(header::AUTHORIZATION, bearer);
        }
        if let Some(etag) = &request.etag {
            builder = builder.header(header::IF_NONE_MATCH, etag);
        }
        let mut response = self.octocrab.send(self.octocrab.build_request(builder, request.body.as_ref())?).await?;
        let status = response.status();
        let headers = std::mem::take(response.headers_mut());
        let date = headers.get(header::DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        if let Some(date) = date {
            *self.dated.lock() = Some((date, self.clock.now()));
        }
        let mut body = Vec::new();
        let mut turn = None;
        while let Some(frame) = response.body_mut().frame().await {
            body.extend_from_slice(&frame?.into_data().unwrap_or_default());
            ensure!(body.len() <= LARGEST_ANSWER, "the answer is larger than {} MiB", LARGEST_ANSWER >> 20);
            if body.len() > LARGE_ANSWER && turn.is_none() {
                turn = Some(self.large_answers.clone().acquire_owned().await?);
            }
        }
        Ok(RawResponse {
            method: request.method.clone(),
            url,
            status,
            next_query: next_query(&headers).await?,
            headers,
            body,
            _turn: turn,
            at: date.unwrap_or_else(|| self.now()),
        })
    }
}

fn unavailable(method: &Method, url: &Url, error: &anyhow::Error) -> GitHubError {
    let cause = error.root_cause();
    let advice = if cause.to_string().contains("certificate") { "; set github.ca_file" } else { "" };
    GitHubError::Unavailable(format!("{method} {} at {}: {cause}{advice}", url.path(), url.authority()))
}

/// octocrab's `Page` is given the header alone, since it would build a tree of all the JSON in a body of megabytes.
async fn next_query(headers: &HeaderMap) -> anyhow::Result<Option<String>> {
    let Some(link) = headers.get(header::LINK) else { return Ok(None) };
    let no_items = Full::new(Bytes::from_static(b"[]")).map_err(|never| match never {});
    let page = Page::<()>::from_response(http::Response::builder().header(header::LINK, link).body(no_items)?).await?;
    Ok(page.next.and_then(|next| next.query().map(str::to_owned)))
}

impl RawResponse {
    pub fn header<T: FromStr>(&self, name: &str) -> Option<T> {
        self.headers.get(name)?.to_str().ok()?.parse().ok()
    }

    /// GitHub's own words for a failure.
    pub fn complaint(&self) -> String {
        match serde_json::from_slice::<wire::Complaint>(&self.body) {
            Ok(complaint) => complaint.to_string(),
            Err(_) => self.status.to_string(),
        }
    }

    pub fn success(self) -> Result<Self> {
        if self.status.is_success() || self.status == StatusCode::NOT_MODIFIED { Ok(self) } else { Err(self.failure()) }
    }

    /// The meaning of an answer that is no success.
    pub fn failure(&self) -> GitHubError {
        let complaint = self.complaint();
        match (self.status.as_u16(), self.header::<String>("x-accepted-github-permissions")) {
            (404, _) => GitHubError::NotFound,
            (401, _) => self.refusal(&format!("{complaint}; check the token, or the App's id, key and clock")),
            (403, Some(needed)) => self.refusal(&format!("{complaint}; grant the permission {needed}")),
            (408 | 500.., _) => GitHubError::Unavailable(self.about(&complaint)),
            _ => self.refusal(&complaint),
        }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .map_err(|error| GitHubError::Unavailable(self.about(&format!("unexpected answer: {error}"))))
    }

    fn refusal(&self, reason: &str) -> GitHubError {
        GitHubError::Refused { status: self.status.as_u16(), message: self.about(reason) }
    }

    fn about(&self, text: &str) -> String {
        format!("{} {}: {text}", self.method, self.url.path())
    }
}
