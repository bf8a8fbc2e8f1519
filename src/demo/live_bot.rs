//! The unmodified bot in this process, on the stand-in's clock, and driven one sweep at a time.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::runtime::Runtime;

use super::Hub;
use crate::bot::{Bot, Parts};
use crate::config::Settings;
use crate::model::Work;
use crate::web::{self, Backend, Listeners, Serving};

/// Its methods block, so use it outside async code. Dropping it is like killing the bot.
pub struct LiveBot {
    serving: Mutex<Option<Serving>>,
    bot: Bot,
    runtime: Runtime,
}

/// Where the bot listens. Each is absent unless the settings have it.
#[derive(Clone, Copy, Debug)]
pub struct WebAddresses {
    pub dashboard: Option<SocketAddr>,
    pub webhook: Option<SocketAddr>,
}

impl LiveBot {
    pub fn start(settings: &Path, hub: &Hub) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let settings = Arc::new(Settings::load(settings)?);
        let bot = runtime.block_on(async { Bot::open(Parts::new(settings, hub.clock())?) })?;
        Ok(Self { serving: Mutex::default(), bot, runtime })
    }

    /// Serves the dashboard and takes webhooks from now on. Asked again, it only tells where.
    pub fn serve_web(&self) -> Result<WebAddresses> {
        let bot = &self.bot;
        let _context = self.runtime.enter();
        let mut slot = self.serving.lock();
        let backend = Backend::new(bot.handle(), bot.people(), bot.store(), bot.settings(), bot.masker());
        let serving = slot.take().map_or_else(|| web::serve(Listeners::bind(bot.settings(), None)?, backend), Ok)?;
        let serving = slot.insert(serving);
        Ok(WebAddresses { dashboard: serving.dashboard(), webhook: serving.webhook() })
    }

    /// As `autotester serve`, from now on.
    pub fn keep_polling(&mut self) {
        let _context = self.runtime.enter();
        self.bot.keep_polling();
    }

    /// As `autotester poll`: jobs that it starts run on.
    pub fn poll(&self) -> Result<()> {
        self.runtime.block_on(self.bot.poll(&[Work::Active]))
    }

    /// As `autotester poll --wait`.
    pub fn settle(&self) -> Result<()> {
        self.runtime.block_on(self.bot.poll(&[Work::Active, Work::Awaited]))
    }

    /// Waits for the work in hand, such as what a webhook has set off, and makes no sweep.
    pub fn finish(&self) {
        self.runtime.block_on(self.bot.until_idle());
    }
}
