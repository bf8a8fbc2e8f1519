//! What a bot is made from.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::config::Settings;
use crate::github::GitHub;
use crate::model::Clock;
use crate::render::Templates;
use crate::runner::Installation;

/// All that the settings name, read and checked. Nothing has been started or stored yet.
pub struct Parts {
    pub(super) settings: Arc<Settings>,
    pub(super) clock: Clock,
    pub(super) github: GitHub,
    pub(super) site: Installation,
    pub(super) templates: Templates,
}

impl Parts {
    pub fn new(settings: Arc<Settings>, clock: Clock) -> Result<Self> {
        Ok(Self {
            github: connect(&settings, &clock)?,
            site: Installation::new(settings.clone())?,
            templates: Templates::load(settings.templates_dir.as_deref())?,
            settings,
            clock,
        })
    }
}

pub(super) fn connect(settings: &Settings, clock: &Clock) -> Result<GitHub> {
    let github = settings.github.as_ref().context("the settings have no `github` section")?;
    if settings.repositories.is_empty() {
        bail!("the settings name no repository");
    }
    GitHub::new(github, clock.clone())
}
