//! Sets the demo up: the stand-in, the bot's files and the bot. Then it serves the pages of what happened.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::compilers::{self, Compiler};
use super::folder::Folder;
use super::pages::{Pages, fill};
use super::story::{Project, Story};
use super::{Hub, LiveBot, Step};

/// Its methods block, so use it outside async code.
pub struct Stage {
    bot: LiveBot,
    hub: Hub,
    project: Project,
    compilers: Vec<Compiler>,
    dashboard: Option<SocketAddr>,
    folder: Folder,
}

impl Stage {
    /// The files stay in `kept`, if it is given.
    pub fn set(kept: Option<&Path>, has_dashboard: bool) -> Result<Self> {
        let folder = Folder::open(kept)?;
        let compilers = compilers::find(folder.path())?;
        let hub = Hub::start()?;
        let project = Project::create(&hub);
        // The comments link to the dashboard, so its port must be known before the bot starts.
        let dashboard = has_dashboard.then(|| TcpListener::bind("127.0.0.1:0")?.local_addr()).transpose()?;
        let facts = json!({
            "api_url": hub.api_url(),
            "app_id": Hub::APP_ID,
            "vecmath": project.vecmath.clone_url(),
            "compilers": compilers,
            "dashboard": dashboard,
            "client_id": Hub::CLIENT_ID,
            "story": hub.url(),
        });
        if let Some(address) = dashboard {
            hub.register_callback(&format!("http://{address}/login/callback"));
            hub.set_person_at_browser(Some("maintainer"));
            folder.write("client.secret", &hub.client_secret())?;
            let notice = fill(include_str!("../../templates/demo/notice.html.hbs"), &facts)?;
            std::fs::create_dir_all(folder.path().join("pages/web"))?;
            folder.write("pages/web/notice.html.hbs", &notice)?;
        }
        folder.write("app.pem", hub.app_key())?;
        folder.write("jobs.yaml", &fill(include_str!("../../templates/demo/jobs.yaml.hbs"), &facts)?)?;
        let settings = fill(include_str!("../../templates/demo/autotester.yaml.hbs"), &facts)?;
        let bot = LiveBot::start(&folder.write("autotester.yaml", &settings)?, &hub)?;
        if has_dashboard {
            bot.serve_web()?;
        }
        Ok(Self { bot, hub, project, compilers, dashboard, folder })
    }

    pub fn compilers(&self) -> Vec<String> {
        let describe = |Compiler { name, has_openmp }: &Compiler| {
            format!("{name}{}", if *has_openmp { "" } else { " (without OpenMP)" })
        };
        self.compilers.iter().map(describe).collect()
    }

    pub fn dashboard(&self) -> Option<SocketAddr> {
        self.dashboard
    }

    /// Plays the story, and gives the address of its page, which is also written to `index.html`.
    pub fn play(&mut self, narrate: &mut dyn FnMut(&Step) -> Result<()>) -> Result<String> {
        let steps =
            Story { hub: &self.hub, bot: &self.bot, project: &self.project, narrate, steps: Vec::new() }.play()?;
        let facts = json!({
            "style": include_str!("../../templates/demo/page.css"),
            "compilers": self.compilers,
            "dashboard": self.dashboard,
            "steps": steps,
        });
        let pages = Pages { project: self.project.clone(), facts };
        self.folder.write("index.html", &pages.story()?)?;
        self.hub.set_hook(move |request| pages.answer(request));
        if self.dashboard.is_some() {
            self.bot.keep_polling();
        }
        Ok(self.hub.url())
    }
}
