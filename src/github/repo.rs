//! The client of one repository, and how its requests go out: conditional reads, pages, and writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::{Method, StatusCode};
use parking_lot::Mutex;
use secrecy::SecretString;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use url::Url;

use super::account::Account;
use super::cache::{Cache, Tagged};
use super::error::{GitHubError, Result};
use super::transport::{RawResponse, Request};
use crate::model::{Pull, Repo, RepoName, Timestamp, url_path};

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
    pub(super) whole_list: Arc<Mutex<Option<WholeList>>>,
}

#[derive(Serialize)]
pub(super) struct Page<T> {
    pub kept: Vec<T>,
    pub full: bool,
    next_query: Option<String>,
}

pub(super) type SeenPage<T> = Seen<Arc<Tagged<Page<T>>>>;

/// The open pull requests, when all the pages of a long list were last read.
pub(super) struct WholeList {
    pub first_page: SeenPage<Arc<Pull>>,
    pub pulls: Vec<Arc<Pull>>,
}

impl RepoClient {
    pub(super) fn new(cache: Arc<Cache>, account: Arc<Account>, repo: Repo) -> Self {
        Self { cache, account, repo: Arc::new(repo), renamed: Arc::default(), whole_list: Arc::default() }
    }

    /// The repository as it was when this client was made.
    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// Another repository, seen with this one's credentials.
    pub(super) async fn visit(&self, name: &RepoName) -> Result<Self> {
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
        self.list_from(route, self.first_page(route, keep).await?, keep).await
    }

    /// Like `list`, but absent for a list of more than `most` items, which it finds out without reading them.
    pub(super) async fn list_up_to<W, T>(
        &self,
        route: &str,
        keep: fn(W) -> Option<T>,
        most: usize,
    ) -> Result<Option<Vec<T>>>
    where
        W: DeserializeOwned,
        T: Clone + Serialize + Send + Sync + 'static,
    {
        let first = self.first_page(route, keep).await?;
        if first.value.value.full {
            let mut beyond = self.url(route);
            beyond.query_pairs_mut().append_pair("per_page", "1").append_pair("page", &(most + 1).to_string());
            // A server that knows no paging gives all of the list.
            if self.read(beyond, |items: Vec<IgnoredAny>| items.len() == 1).await?.value {
                return Ok(None);
            }
        }
        Ok(Some(self.list_from(route, first, keep).await?.value))
    }

    pub(super) async fn first_page<W, T>(&self, route: &str, keep: fn(W) -> Option<T>) -> Result<SeenPage<T>>
    where
        W: DeserializeOwned,
        T: Serialize + Send + Sync + 'static,
    {
        self.page(self.list_url(route), keep).await
    }

    /// Reads the pages that follow the `first`, and gives the items of all.
    pub(super) async fn list_from<W, T>(
        &self,
        route: &str,
        first: SeenPage<T>,
        keep: fn(W) -> Option<T>,
    ) -> Result<Seen<Vec<T>>>
    where
        W: DeserializeOwned,
        T: Clone + Serialize + Send + Sync + 'static,
    {
        let mut items = Vec::new();
        let Seen { value: mut page, mut at } = first;
        for number in 2..=MAX_PAGES {
            items.extend_from_slice(&page.value.kept);
            let mut url = self.list_url(route);
            match &page.value.next_query {
                Some(query) => url.set_query(Some(query)),
                // An ETag covers the body alone, so a full last page stays "not modified" when the list outgrows it.
                None if page.value.full && page.etag.is_some() => {
                    url.query_pairs_mut().append_pair("page", &number.to_string());
                }
                None => return Ok(Seen { value: items, at }),
            }
            let next = self.page(url, keep).await?;
            at = next.at;
            // A server that knows no paging gives the same page again.
            if page.etag.is_some() && page.etag == next.value.etag && next.value.value.next_query.is_none() {
                return Ok(Seen { value: items, at });
            }
            page = next.value;
        }
        Err(GitHubError::Unavailable(format!("GET {}: more than {MAX_PAGES} pages", self.url(route).path())))
    }

    fn list_url(&self, route: &str) -> Url {
        let mut url = self.url(route);
        url.query_pairs_mut().append_pair("per_page", &PAGE_SIZE.to_string());
        url
    }

    async fn page<W, T>(&self, url: Url, keep: fn(W) -> Option<T>) -> Result<SeenPage<T>>
    where
        W: DeserializeOwned,
        T: Serialize + Send + Sync + 'static,
    {
        let parse = |answer: &RawResponse| {
            let all: Vec<W> = answer.json()?;
            let full = all.len() == PAGE_SIZE;
            let mut kept: Vec<T> = all.into_iter().filter_map(keep).collect();
            kept.shrink_to_fit();
            Ok(Page { kept, full, next_query: answer.next_query.clone() })
        };
        self.revalidate(url, parse).await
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
