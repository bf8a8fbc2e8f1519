//! The shell that executors run on their hosts. All of it is in the files of this folder, where shellcheck sees it.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::script::{quote, quote_all};

pub const APPTAINER: &str = include_str!("apptainer.sh");
pub const BEGIN: &str = include_str!("begin.sh");
pub const BOOTSTRAP: &str = include_str!("bootstrap.sh");
pub const CONFINEMENT: &str = include_str!("confinement.sh");
pub const CONTAINER: &str = include_str!("container.sh");
pub const ENTRY: &str = include_str!("entry.sh");
pub const CACHES: &str = include_str!("caches.sh");
pub const FAULTS: &str = include_str!("faults.sh");
pub const HOST: &str = include_str!("host.sh");
pub const IMAGE: &str = include_str!("image.sh");
pub const INSIDE: &str = include_str!("inside.sh");
pub const LISTING: &str = include_str!("listing.sh");
pub const LOCAL: &str = include_str!("local.sh");
pub const PODMAN: &str = include_str!("podman.sh");
pub const PODMAN_REMOVAL: &str = include_str!("podman_removal.sh");
pub const PROCESSES: &str = include_str!("processes.sh");
pub const SANDBOX: &str = include_str!("sandbox.sh");
pub const SLURM: &str = include_str!("slurm.sh");
pub const SUPERVISOR: &str = include_str!("supervisor.sh");
pub const SURVEY: &str = include_str!("survey.sh");
pub const TRANSFER: &str = include_str!("transfer.sh");
pub const TREES: &str = include_str!("trees.sh");
pub const UNCONFINED: &str = include_str!("unconfined.sh");

/// A bash script made of those files. Values enter it only as quoted variables and arguments, so they stay text.
#[derive(Default)]
pub struct Script(String);

impl Script {
    pub fn new(file: &'static str) -> Self {
        Self(file.to_owned())
    }

    pub fn include(mut self, file: &'static str) -> Self {
        self.0 += file;
        self
    }

    pub fn then(mut self, next: &Self) -> Self {
        self.0 += &next.0;
        self
    }

    pub fn set(mut self, variable: &'static str, value: impl AsRef<str>) -> Self {
        self.0 += &format!("{variable}={}\n", quote(value));
        self
    }

    pub fn set_list(mut self, variable: &'static str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.0 += &format!("{variable}=({})\n", quote_all(values));
        self
    }

    /// Calls a function of one of the included files.
    pub fn call(mut self, function: &'static str, arguments: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.0 += &format!("{function} {}\n", quote_all(arguments));
        self
    }

    /// Like [`Self::call`], with a path as the first argument. A path need not be UTF-8, and a script must be.
    pub fn call_on_path(mut self, function: &'static str, path: &Path, more: &[String]) -> Self {
        let escaped: String = path.as_os_str().as_bytes().iter().map(|byte| format!("\\x{byte:02x}")).collect();
        self.0 += &format!("{function} $'{escaped}' {}\n", quote_all(more));
        self
    }

    pub fn into_text(self) -> String {
        self.0
    }
}
