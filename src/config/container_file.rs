//! The key `container` of a job or an executor, as written, and what it names.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::error::Fault;
use super::values::{Image, MainKey, Short, resolve};
use super::yaml::Node;
use super::{Container, Host, Runtime};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ContainerKeys {
    /// A SIF file, a folder, or a name such as docker://ubuntu:24.04 (Apptainer) or localhost/tools:3 (Podman).
    image: Image,
    /// apptainer by default.
    runtime: Option<Runtime>,
}

impl MainKey for ContainerKeys {
    const MAIN_KEY: &str = "image";
}

/// Resolves the keys written at `node`. `folder` is where relative paths start, if the file has one.
pub fn container(
    Short(keys): Short<ContainerKeys>,
    node: &Node,
    folder: Option<&Path>,
    host: Option<&Host>,
) -> Result<Container, Fault> {
    let Image(image) = keys.image;
    let runtime = keys.runtime.unwrap_or_default();
    let fault = |cause: &str| Err(node.at("image").fault(cause));
    let first_part = image.split('/').next().unwrap_or_default();
    let is_relative_path = match runtime {
        Runtime::Apptainer => !first_part.is_empty() && !first_part.contains(':'),
        Runtime::Podman => matches!(first_part, "." | ".." | "~"),
    };
    let image = match folder {
        _ if first_part == "instance:" => return fault("a job cannot join a running instance; name its image"),
        _ if !is_relative_path => image,
        _ if host.is_some_and(|host| host.ssh.is_some()) => return fault("a path on another host must be absolute"),
        None => return fault("a job file in the repository cannot name an image by a relative path"),
        Some(folder) => resolve(folder, &image).display().to_string(),
    };
    Ok(Container { image, runtime, content: None })
}
