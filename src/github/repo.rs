//! The client of one repository, and how its requests go out: conditional reads, pages, and writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::{Method, StatusCode};
use secrecy::SecretString;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::account::Account;
use super::cache::{Cache, Tagged};
use super::error::{GitHubError, Result};
use super::transport::{RawResponse, Request};
use crate::model::{Repo, RepoName, Timestamp, url_path};

pub(super) const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 1000;

/// A value and GitHub's time of the answer: to the second, never earlier than the state that it shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seen<T> {
    pub value: T,
    pub at: Timestamp,
}

#[derive(Clone)]
pub struct RepoClient {
    cache: Arc<Cache>,
    pub(super) account: Arc<Account>,
    repo: Arc<Repo>,
    /// Once GitHub has redirected us to the repository's id we ask there, which saves a request each time.
    renamed: Arc<AtomicBool>,
}

#[derive(Serialize)]
struct Page<T> {
    kept: Vec<T>,
    full: bool,
    next_query: Option<String>,
}

impl RepoClient {
    pub(super) fn new(cache: Arc<Cache>, account: Arc<Account>, repo: Repo) -> Self {
        Self { cache, account, repo: Arc::new(repo), renamed: Arc::default() }
    }

    /// The repository as it was when this client was made.
    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// Another repository, seen with this one's credentials.
    pub async fn visit(&self, name: &RepoName) -> Result<Self> {
        let repo = self.account.get::<super::wire::Repo>(&format!("repos/{}", url_path(name.as_str()))).await?;
        Ok(Self::new(self.cache.clone(), self.account.clone(), repo.into_model(name)))
    }

    pub fn installation(&self) -> Option<u64> {
        self.account.installation().map(|(_, id)| id)
    }

    /// The time by GitHub's clock.
    pub fn now(&self) -> Timestamp {
        self.account.transport.now()
    }

    /// What is left of the hour's requests, if GitHub has said so during this hour.
    pub fn quota_left(&self) -> Option<u64> {
        self.account.quota_left()
    }

    /// The password of git's user `x-access-token`, good for some minutes at least.
    pub async fn git_token(&self) -> Result<SecretString> {
        self.account.token().await
    }

    /// The address of a route within the repository.
    pub(super) fn url(&self, route: &str) -> Url {
        self.account.transport.url(&if self.renamed.load(Ordering::Relaxed) {
            format!("repositories/{}/{route}", self.repo.id)
        } else {
            format!("repos/{}/{route}", url_path(self.repo.name.as_str()))
        })
    }

    /// One write, with whatever answer it gets.
    pub(super) async fn send(&self, method: Method, route: &str, body: Option<Value>) -> Result<RawResponse> {
        self.account.send(&Request::write(method, self.url(route), body)).await
    }

    pub(super) async fn write(&self, method: Method, route: &str, body: Value) -> Result<RawResponse> {
        self.send(method, route, Some(body)).await?.success()
    }

    /// Reads one object, and keeps what `keep` makes of it under its ETag.
    pub(super) async fn read<W, T>(&self, url: Url, keep: impl FnOnce(W) -> T) -> Result<Seen<T>>
    where
        W: DeserializeOwned,
        T: Clone + Serialize + Send + Sync + 'static,
    {
        let Seen { value, at } = self.revalidate(url, |answer| answer.json().map(keep)).await?;
        Ok(Seen { value: value.value.clone(), at })
    }

    /// Reads every page of a list. Pages are cached by address and type, so `keep` must depend on the item alone.
    pub(super) async fn list<W, T>(&self, route: &str, keep: fn(W) -> Option<T>) -> Result<Seen<Vec<T>>>
    where
        W: DeserializeOwned,
        T: Clone + Serialize + Send + Sync + 'static,
    {
        let mut first = self.url(route);
        first.query_pairs_mut().append_pair("per_page", &PAGE_SIZE.to_string());
        let mut url = first.clone();
        let mut items = Vec::new();
        let mut previous_etag = None;
        for number in 1..=MAX_PAGES {
            let parse = |answer: &RawResponse| {
                let all: Vec<W> = answer.json()?;
                let full = all.len() == PAGE_SIZE;
                let mut kept: Vec<T> = all.into_iter().filter_map(keep).collect();
                kept.shrink_to_fit();
                Ok(Page { kept, full, next_query: answer.next_query.clone() })
            };
            let Seen { value: page, at } = self.revalidate(url.clone(), parse).await?;
            // A server that knows no paging gives the same page again.
            if page.etag.is_some() && page.etag == previous_etag && page.value.next_query.is_none() {
                return Ok(Seen { value: items, at });
            }
            items.extend_from_slice(&page.value.kept);
            previous_etag.clone_from(&page.etag);
            match &page.value.next_query {
                Some(query) => url.set_query(Some(query)),
                // An ETag covers the body alone, so a full last page stays "not modified" when the list outgrows it.
                None if page.value.full && page.etag.is_some() => {
                    url.set_query(first.query());
                    url.query_pairs_mut().append_pair("page", &(number + 1).to_string());
                }
                None => return Ok(Seen { value: items, at }),
            }
        }
        Err(GitHubError::Unavailable(format!("GET {}: more than {MAX_PAGES} pages", first.path())))
    }

    async fn revalidate<T>(
        &self,
        url: Url,
        parse: impl FnOnce(&RawResponse) -> Result<T>,
    ) -> Result<Seen<Arc<Tagged<T>>>>
    where
        T: Serialize + Send + Sync + 'static,
    {
        let known = self.cache.get::<T>(&url);
        let request = Request { etag: known.as_ref().and_then(|known| known.etag.clone()), ..Request::get(url) };
        let answer = self.account.send_repeatable(&request).await?;
        if answer.url != request.url && answer.url.path().contains(&format!("/repositories/{}/", self.repo.id)) {
            self.renamed.store(true, Ordering::Relaxed);
        }
        if let (StatusCode::NOT_MODIFIED, Some(known)) = (answer.status, known) {
            return Ok(Seen { value: known, at: answer.at });
        }
        let tagged = Arc::new(Tagged { etag: answer.header("etag"), value: parse(&answer)? });
        self.cache.put(&request.url, tagged.clone());
        Ok(Seen { value: tagged, at: answer.at })
    }
}
