//! The command line of `autotester run`.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The job file
    #[arg(long, value_name = "FILE")]
    pub(super) jobs: PathBuf,
    /// Settings that bring executors and devices; without them jobs run here, unsandboxed
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    /// Run the jobs that match, and what they need, in place of those that a pull request gets; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub(super) job: Vec<String>,
    /// Print one JSON document
    #[arg(long)]
    pub(super) json: bool,
    /// A git work tree; what is not committed yet is tested too
    #[arg(default_value = ".")]
    pub(super) dir: PathBuf,
}
