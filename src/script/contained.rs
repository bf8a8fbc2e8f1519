//! Shell for people who repeat a job that has an image.

use super::pieces::Pieces;
use super::quoting::{here_document, quote_all};
use crate::config::{Container, ContainerSettings, Job, Runtime};

const SHELL: Pieces = Pieces(include_str!("contained.sh"));

/// Lines that run `steps` in the image, from the checkout, which is made outside since an image need not have git.
pub fn in_image(job: &Job, container: &Container, settings: &ContainerSettings, steps: &str) -> String {
    let runtime = settings.runtimes.of(container.runtime);
    let mut text: String = runtime.setup.iter().map(|setup| format!("{}\n", setup.trim_end())).collect();
    text.extend(container.digest().map(|digest| SHELL.filled("digest", &[("DIGEST", digest)])));
    if job.device.is_some() || job.slurm.gres.as_ref().is_some_and(|gres| !gres.is_empty()) {
        text += &SHELL.text("devices");
    }
    let more = [options(container.runtime, settings), runtime.args, image(container)].concat();
    let command = SHELL.filled(container.runtime.as_str(), &[("MORE", &quote_all(more))]);
    let secrets =
        if job.secrets.is_empty() { String::new() } else { format!("declare -p {}; ", quote_all(&job.secrets)) };
    let steps = here_document("STEPS", &(SHELL.text("start") + steps));
    text + &SHELL.filled("pipe", &[("DECLARE_SECRETS", &secrets), ("STEPS", &steps), ("COMMAND", command.trim_end())])
}

/// The network and the binds, as the job had them.
fn options(runtime: Runtime, settings: &ContainerSettings) -> Vec<String> {
    let (network, bind): (&[&str], _) = match (runtime, settings.network) {
        (Runtime::Apptainer, false) => (&["--net", "--network=none"], "--bind"),
        (Runtime::Apptainer, true) => (&[], "--bind"),
        (Runtime::Podman, false) => (&["--network=none"], "--volume"),
        (Runtime::Podman, true) => (&["--network=host"], "--volume"),
    };
    let binds = settings.binds.iter().map(|path| format!("{bind}={0}:{0}:ro", path.display()));
    network.iter().map(|&option| option.to_owned()).chain(binds).collect()
}

fn image(Container { image, runtime, .. }: &Container) -> Vec<String> {
    match runtime {
        Runtime::Podman if image.starts_with('/') => vec!["--rootfs".to_owned(), format!("{image}:O")],
        Runtime::Podman | Runtime::Apptainer => vec![image.clone()],
    }
}

/// A line that enters the image from a kept checkout as its attempt did, and runs bash with the `saved` environment.
pub fn in_place(saved: &str, arguments: &str) -> String {
    SHELL.filled("enter_workspace", &[("SAVED", saved), ("ARGUMENTS", arguments)])
}
