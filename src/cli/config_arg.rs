//! The `--config` flag that most subcommands share.

use std::path::PathBuf;
use std::sync::Arc;

use crate::config::Settings;

#[derive(clap::Args)]
pub struct ConfigArg {
    /// The settings file
    #[arg(long, global = true, value_name = "FILE", default_value = "autotester.yaml")]
    pub config: PathBuf,
}

impl ConfigArg {
    pub fn load(&self) -> anyhow::Result<Arc<Settings>> {
        Ok(Arc::new(Settings::load(&self.config)?))
    }
}
