//! A small GitHub on loopback: the REST calls that the bot makes, and real git repositories over HTTP.
//!
//! People act through [`HubRepo`] and [`HubPull`]. Those calls play a script, so they panic when it makes no sense.

mod api;
mod auth;
mod git;
mod http;
mod merge_queue;
mod oauth;
mod proposals;
mod pull;
mod queue_records;
mod queuing;
mod records;
mod repo;
mod required_checks;
mod server;
mod shapes;
mod world;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use parking_lot::Mutex;

pub use self::git::Commit;
pub use self::http::{Exchange, Intercept, Reply, Request};
pub use self::pull::HubPull;
pub use self::queue_records::HubGroup;
pub use self::records::{Access, HubCheck, HubComment, HubIssue, HubStatus};
pub use self::repo::HubRepo;
pub use self::required_checks::{CheckProgress, RuleKind};
use self::server::Server;
use self::world::World;
use crate::model::Clock;

/// Serves from threads of its own until it is dropped, so both plain and async code can use it.
pub struct Hub {
    world: Arc<Mutex<World>>,
    server: Server,
    _dir: tempfile::TempDir,
}

impl Hub {
    pub const APP_ID: u64 = auth::APP_ID;
    pub const CLIENT_ID: &str = auth::CLIENT_ID;
    /// The author of the App's comments.
    pub const BOT: &str = auth::BOT;

    pub fn start() -> anyhow::Result<Self> {
        let dir = tempfile::Builder::new().prefix("autotester-hub").tempdir()?;
        let listener = std::net::TcpListener::bind("127.0.0.1:0").context("cannot listen on loopback")?;
        let git = git::Git::new(dir.path())?;
        let world = Arc::new(Mutex::new(World::new(format!("http://{}", listener.local_addr()?), git)));
        Ok(Self { server: Server::start(listener, world.clone())?, world, _dir: dir })
    }

    /// Of the web site, without a slash at the end.
    pub fn url(&self) -> String {
        self.world.lock().url.clone()
    }

    /// Laid out as on GitHub Enterprise: `http://127.0.0.1:PORT/api/v3`.
    pub fn api_url(&self) -> String {
        self.world.lock().api_url()
    }

    /// The App's private key in PEM, made once per process.
    pub fn app_key(&self) -> &'static str {
        auth::private_key()
    }

    pub fn client_secret(&self) -> String {
        self.world.lock().accounts.logins.secret.clone()
    }

    /// Gives the App one more address to which a sign-in may come back.
    pub fn register_callback(&self, url: &str) {
        self.world.lock().accounts.logins.callbacks.push(url.into());
    }

    /// Whose browser it is that comes to sign in from now on. With `None`, its owner refuses.
    pub fn set_person_at_browser(&self, user: Option<&str>) {
        self.world.lock().accounts.logins.person = user.map(Into::into);
    }

    /// As `user` would in the account's settings.
    pub fn revoke_authorization(&self, user: &str) {
        self.world.lock().accounts.revoke_authorization(user);
    }

    /// A personal token of `user`, which never expires.
    pub fn token_for(&self, user: &str) -> String {
        self.world.lock().accounts.issue(auth::Caller::User(user.into()), None)
    }

    /// A code as the manifest flow hands it to the browser; it can be converted once.
    pub fn manifest_code(&self) -> String {
        self.world.lock().accounts.new_manifest_code()
    }

    /// Drives the `Date` header, all timestamps, token expiry and the hourly quota. A bot may share it.
    pub fn clock(&self) -> Clock {
        self.world.lock().clock.clone()
    }

    pub fn advance(&self, by: Duration) {
        self.clock().advance(by);
    }

    /// A public repository with one commit on `main`. The App has one installation per owner.
    pub fn create_repo(&self, name: &str, first: impl Into<Commit>) -> HubRepo {
        let id = self.world.lock().add_repo(name);
        let repo = HubRepo { world: self.world.clone(), id };
        repo.commit("main", first);
        repo
    }

    /// `state` is `active`, or `pending` for an open invitation; `None` removes the member. The team exists from then on.
    pub fn set_team_member(&self, team: &str, user: &str, state: Option<&'static str>) {
        self.world.lock().teams.insert((team.to_lowercase(), user.to_lowercase()), state);
    }

    /// `level` is `read` or `write`; `None` withdraws the permission.
    pub fn set_app_permission(&self, name: &'static str, level: Option<&'static str>) {
        let permissions = &mut self.world.lock().accounts.app_permissions;
        permissions.remove(name);
        permissions.extend(level.map(|level| (name, level)));
    }

    /// What the user wrote stays, with null or `ghost` as its author.
    pub fn delete_user(&self, user: &str) {
        let mut world = self.world.lock();
        world.deleted_users.insert(user.into());
        world.epoch += 1;
    }

    /// Ends the life of every installation token.
    pub fn expire_tokens(&self) {
        self.world.lock().accounts.expire_tokens();
    }

    /// Refuses each installation token for its first seconds, as GitHub may while it is being replicated.
    pub fn set_token_lag(&self, seconds: i64) {
        self.world.lock().accounts.token_lag = jiff::SignedDuration::from_secs(seconds);
    }

    /// Billed requests per account and hour; 5,000 at first.
    pub fn set_quota(&self, requests: u64) {
        self.world.lock().accounts.quota = requests;
    }

    /// Shows every later request, git's too, to `hook` before it is served. The hook may block, and act as people.
    pub fn set_hook(&self, hook: impl Fn(&Request) -> Intercept + Send + Sync + 'static) {
        self.server.set_hook(Some(Arc::new(hook)));
    }

    pub fn clear_hook(&self) {
        self.server.set_hook(None);
    }

    /// The API requests since the log was last cleared, in order.
    pub fn requests(&self) -> Vec<Exchange> {
        self.world.lock().log.clone()
    }

    /// Those of [`Self::requests`] that tried to change a repository.
    pub fn writes(&self) -> Vec<Exchange> {
        self.world.lock().log.iter().filter(|exchange| exchange.request.is_write()).cloned().collect()
    }

    /// How many of [`Self::requests`] counted against a quota.
    pub fn billed(&self) -> usize {
        self.world.lock().log.iter().filter(|exchange| exchange.billed).count()
    }

    pub fn clear_log(&self) {
        self.world.lock().log.clear();
    }
}
