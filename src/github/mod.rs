//! GitHub's REST API in the words of `model`. Wire types, tokens, paging, ETags and rate limits stay in here.
//!
//! octocrab only sends requests and reads page links. The rest is by hand, each part for a reason:
//! - The JWT and the installation tokens, since octocrab signs by the system's clock, with no way to correct it.
//! - ETags, since the bot keeps small parsed values and not bodies.
//! - The loop over pages, since each page is revalidated, and a full last page can hide a new one.
//! - Rate limits, redirects and retries, so that no write is sent twice and no token leaves the server.

mod account;
mod activity;
mod cache;
mod checks;
mod depends_on;
mod error;
mod limits;
mod listing;
mod manifest;
mod merge_queue;
mod oauth;
mod reads;
mod repo;
#[cfg(all(test, feature = "demo"))]
mod tests;
mod tokens;
mod transport;
mod wire;
mod writes;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use self::account::{Account, Credential};
use self::cache::Cache;
pub use self::checks::{Annotation, AnnotationLevel, Button, CheckRun, CheckState, CheckUpdate, FoundCheck};
pub use self::depends_on::pull_named_by;
pub use self::error::GitHubError;
use self::error::{Result, optional};
pub use self::manifest::{NewApp, convert_manifest};
pub use self::merge_queue::BranchRule;
pub use self::oauth::{Handshake, OAuthApp, SignInError, UserToken, web_page};
pub use self::repo::{RepoClient, Seen};
use self::transport::Transport;
pub use self::writes::{IssueState, MergeAnswer, Reaction, Status};
use crate::config::GitHubSettings;
use crate::model::{Clock, Login, Pull, PullNumber, RepoId, RepoName, url_path};

/// One App or machine account on one GitHub. Clones share tokens, limits and the cache.
#[derive(Clone)]
pub struct GitHub(Arc<Shared>);

struct Shared {
    /// The App itself, or the machine account.
    root: Arc<Account>,
    installations: Mutex<HashMap<u64, Arc<Account>>>,
    /// The clients by which each repository sees its dependencies. Finding one is billed every time.
    dependencies: Mutex<BTreeMap<(RepoId, RepoName), RepoClient>>,
    cache: Arc<Cache>,
    login: OnceCell<Login>,
}

impl GitHub {
    /// Reads the key or token, and sends nothing. Needs a Tokio runtime.
    pub fn new(settings: &GitHubSettings, clock: Clock) -> anyhow::Result<Self> {
        let credential = Credential::read(&settings.auth)?;
        let transport = Transport::new(&settings.api_url, settings.ca_file.as_deref(), settings.timeout, clock)?;
        Ok(Self(Arc::new(Shared {
            root: Account::new(Arc::new(transport), credential),
            installations: Mutex::default(),
            dependencies: Mutex::default(),
            cache: Arc::default(),
            login: OnceCell::new(),
        })))
    }

    pub fn is_app(&self) -> bool {
        self.0.root.app_key().is_some()
    }

    /// The author of our comments.
    pub async fn login(&self) -> Result<Login> {
        let root = &self.0.root;
        let look_up = || async {
            if self.is_app() {
                Ok(format!("{}[bot]", root.get::<wire::App>("app").await?.slug).into())
            } else {
                Ok(root.get::<wire::Me>("user").await?.login)
            }
        };
        self.0.login.get_or_try_init(look_up).await.cloned()
    }

    /// Finds a repository, also by a name that it had earlier. Call it again after the App was reinstalled.
    pub async fn repository(&self, name: &RepoName) -> Result<RepoClient> {
        let path = format!("repos/{}", url_path(name.as_str()));
        let root = &self.0.root;
        let account = if let Some(key) = root.app_key() {
            let found = root.get::<wire::Installation>(&format!("{path}/installation")).await;
            let advice = format!("the App is not installed on {name}: check the name, or install it there");
            let id = found.map_err(|error| error.explain_missing(advice))?.id;
            self.0
                .installations
                .lock()
                .entry(id)
                .or_insert_with(|| Account::installed(&root.transport, key, id))
                .clone()
        } else {
            root.clone()
        };
        let advice = format!("cannot see {name}: check the name, and that the account has access to it");
        let repo = account.get::<wire::Repo>(&path).await.map_err(|error| error.explain_missing(advice))?;
        Ok(RepoClient::new(self.0.cache.clone(), account, repo.into_model(name)))
    }

    /// A pull request of a repository on which `dependent` depends, with that repository's id.
    pub async fn pull_of_dependency(
        &self,
        dependent: &RepoClient,
        name: &RepoName,
        number: PullNumber,
    ) -> Result<Option<(RepoId, Arc<Pull>)>> {
        let key = (dependent.repo().id, name.clone());
        let known = self.0.dependencies.lock().get(&key).cloned();
        let found = match known {
            Some(client) => Ok(client),
            None => match self.repository(name).await {
                // A public repository can be read without being installed on.
                Err(GitHubError::Refused { status: 404, .. }) => dependent.visit(name).await,
                found => found,
            },
        };
        let Some(client) = optional(found)? else { return Ok(None) };
        let pull = optional(client.pull(number).await);
        let id = client.repo().id;
        if pull.is_ok() {
            self.0.dependencies.lock().insert(key, client);
        } else {
            // The App may have been installed anew, under another id.
            self.0.dependencies.lock().remove(&key);
        }
        Ok(pull?.map(|pull| (id, pull.value)))
    }
}
