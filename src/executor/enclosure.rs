//! Puts together the scripts that run bash inside what encloses a job: an image, the sandbox, or nothing. Pure.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::shell::{self, Script};
use crate::config::{Container, ContainerSettings, Host, Runtime, Sandbox};

#[derive(Clone, Copy)]
pub enum Enclosure<'a> {
    None,
    Bubblewrap { binds: &'a [PathBuf], network: bool },
    Image(&'a Container, &'a ContainerSettings),
}

/// What an enclosure shows and hides, beside the operator's binds.
#[derive(Default)]
pub struct Sight {
    pub writable: Vec<String>,
    pub readable: Vec<String>,
    /// Readable too, if it exists.
    pub history: String,
    pub devices: Vec<String>,
    pub hidden: BTreeSet<String>,
    /// Where the digests of images are noted. No job sees it.
    pub memos: String,
}

impl<'a> Enclosure<'a> {
    /// For a job with this image of its own.
    pub fn of(host: &'a Host, own: Option<&'a Container>) -> Self {
        match (own.or(host.containers.default.as_ref()), &host.sandbox) {
            (Some(container), _) => Self::Image(container, &host.containers),
            (None, Sandbox::Bubblewrap { binds, network }) => Self::Bubblewrap { binds, network: *network },
            (None, Sandbox::None) => Self::None,
        }
    }

    pub fn runtime(self) -> Option<Runtime> {
        match self {
            Self::Image(container, _) => Some(container.runtime),
            Self::None | Self::Bubblewrap { .. } => None,
        }
    }

    pub fn has_network(self) -> bool {
        match self {
            Self::None => true,
            Self::Bubblewrap { network, .. } => network,
            Self::Image(_, settings) => settings.network,
        }
    }

    /// The namespaces that a runtime may have been configured to leave out, so that they are checked from inside.
    pub fn doubtful_namespaces(self) -> &'static [&'static str] {
        match self {
            Self::None | Self::Bubblewrap { .. } => &[],
            Self::Image(..) if self.has_network() => &["pid"],
            Self::Image(..) => &["pid", "net"],
        }
    }

    /// A script that passes its arguments to a bash inside. `name` is what Podman calls a supervised container.
    pub fn entrance(self, sight: &Sight, name: &str) -> Script {
        let confinement = |binds: &[PathBuf]| {
            Script::default()
                .set("network", self.has_network().to_string())
                .set_list("binds", binds.iter().map(|path| path.to_string_lossy()))
                .set_list("devices", &sight.devices)
                .set_list("hidden", &sight.hidden)
                .set_list("writable", &sight.writable)
                .set_list("readable", &sight.readable)
                .set("history", &sight.history)
                .include(shell::CONFINEMENT)
        };
        match self {
            Self::None => Script::new(shell::UNCONFINED),
            Self::Bubblewrap { binds, .. } => confinement(binds).include(shell::SANDBOX),
            Self::Image(container, settings) => confinement(&settings.binds)
                .then(&image_functions(container, settings, &sight.memos))
                .set("pinned_digest", container.digest().unwrap_or_default())
                .set("container_name", name)
                .set_list("runtime_args", settings.runtimes.of(container.runtime).args)
                .include(shell::TREES)
                .include(shell::CONTAINER)
                .include(match container.runtime {
                    Runtime::Apptainer => shell::APPTAINER,
                    Runtime::Podman => shell::PODMAN,
                }),
        }
    }

    /// A script that ends the container of this name. Absent where killing its entrance does that.
    pub fn removal(self, name: &str) -> Option<Script> {
        let Self::Image(container @ Container { runtime: Runtime::Podman, .. }, settings) = self else { return None };
        Some(image_functions(container, settings, "").set("container_name", name).include(shell::PODMAN_REMOVAL))
    }
}

/// The functions of `image.sh`, for this image. Those that look at its files also need `$hidden`.
pub fn image_functions(container: &Container, settings: &ContainerSettings, memos: &str) -> Script {
    Script::default()
        .set("runtime", container.runtime.as_str())
        .set("runtime_setup", settings.runtimes.of(container.runtime).setup.unwrap_or_default())
        .set("image", &container.image)
        .set("memos", memos)
        .include(shell::IMAGE)
}
