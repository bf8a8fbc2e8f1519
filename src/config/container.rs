//! The image that a job runs in, and how its executor starts images.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Container {
    /// An absolute path on the executor's host, or a name as the runtime takes it.
    pub image: String,
    pub runtime: Runtime,
    /// What the image held when the job's round began. Absent in a job file, and where only its name can be known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<ImageContent>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageContent {
    Digest(String),
    /// Its host gave no answer. The text is random, so that a result stands for no other round.
    Unknown(String),
}

impl Container {
    pub fn digest(&self) -> Option<&str> {
        match &self.content {
            Some(ImageContent::Digest(digest)) => Some(digest),
            Some(ImageContent::Unknown(_)) | None => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Runtime {
    #[default]
    Apptainer,
    Podman,
}

impl Runtime {
    /// Also the name of its program.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Apptainer => "apptainer",
            Self::Podman => "podman",
        }
    }
}

/// An executor's part in the jobs that have an image, whatever its `sandbox` is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContainerSettings {
    /// For the jobs that name none.
    pub default: Option<Container>,
    pub binds: Vec<PathBuf>,
    pub network: bool,
    pub runtimes: Runtimes,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Runtimes {
    pub apptainer: Option<RuntimeSettings>,
    pub podman: Option<RuntimeSettings>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuntimeSettings {
    /// Shell text that runs on the host before the runtime, such as a `module load`.
    pub setup: Option<String>,
    /// More arguments for `apptainer exec` or `podman run`.
    pub args: Vec<String>,
}

impl Runtimes {
    pub fn of(&self, runtime: Runtime) -> RuntimeSettings {
        let written = match runtime {
            Runtime::Apptainer => &self.apptainer,
            Runtime::Podman => &self.podman,
        };
        written.clone().unwrap_or_default()
    }
}
