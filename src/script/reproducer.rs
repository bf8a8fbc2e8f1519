//! Shell for people: repeating an attempt from nothing, or in the workspace that it left.

use super::attempt::SAVED_ENVIRONMENT;
use super::contained;
use super::context::{Context, variables};
use super::pieces::Pieces;
use super::quoting::{export, here_document, quote, quote_all};
use super::stages::{Stage, Stages};
use crate::config::{Host, Job};
use crate::model::{MERGE_IDENTITY, MERGE_MESSAGE, Sha, without_credentials};

const SHELL: Pieces = Pieces(include_str!("reproducer.sh"));

/// A block to paste into a shell in an empty folder. It stops after `failed_step`, with that step's status.
/// `host` is that of the job's executor.
pub fn reproducer(context: &Context, failed_step: Option<&str>, host: Option<&Host>) -> String {
    let job = context.job;
    let require = |name: &String| SHELL.filled("require_secret", &[("NAME", name)]);
    let mut text: String = job.secrets.iter().map(require).collect();
    text += &SHELL.text("start");
    text += &checkouts(context);
    let steps = steps(context, failed_step, host.and_then(|host| host.setup.as_deref()));
    let containers = host.map(|host| host.containers.clone()).unwrap_or_default();
    text += &match &job.container {
        Some(container) => contained::in_image(job, container, &containers, &steps),
        None => steps,
    };
    format!("bash -e {}\n", here_document("REPRODUCE", &text))
}

/// Starts in the checkout, with `$work` naming the folder above.
fn steps(context: &Context, failed_step: Option<&str>, executor_setup: Option<&str>) -> String {
    let job = context.job;
    let mut text = SHELL.text("exports_file");
    if !job.cache.is_empty() {
        let folders = Vec::from_iter(job.cache.iter().map(|name| format!("../cache/{}", quote(name))));
        text += &SHELL.filled("caches", &[("FOLDERS", &folders.join(" "))]);
    }

    let Stages { preamble, preparation, before_each_step, steps } =
        Stages::new(job, &variables(context), executor_setup);
    let steps = steps.into_iter().flat_map(|step| before_each_step.clone().into_iter().chain([step]));
    let stages: Vec<Stage> = preparation.into_iter().chain(steps).collect();
    let failed = stages.iter().rposition(|stage| stage.name.is_some() && stage.name.as_deref() == failed_step);
    text += &preamble;
    text.extend(stages.iter().take(failed.map_or(usize::MAX, |index| index + 1)).map(|stage| stage.call("") + "\n"));
    text
}

/// Lays out `src` and `deps` as an attempt has them, and ends in `src`.
fn checkouts(context: &Context) -> String {
    let sources = context.sources;
    let base = &sources.base;
    let options = if base.sha.as_str().len() == 64 { "-q --object-format=sha256" } else { "-q" };
    let mut text = SHELL.filled("define_get", &[("OPTIONS", options)]);
    let get = |folder: String, url: &str, commits: &[&str]| {
        let url = without_credentials(url);
        SHELL.filled("get", &[("FOLDER", &quote(folder)), ("URL", &quote(url)), ("COMMITS", &quote_all(commits))])
    };
    let commits = [&base.sha].into_iter().chain(sources.commits_to_merge());
    text += &get("src".into(), &base.url, &Vec::from_iter(commits.map(Sha::as_str)));
    let target = quote(format!("refs/remotes/origin/{}", base.branch));
    text += &SHELL.filled("name_target", &[("REF", &target), ("COMMIT", base.sha.as_str())]);
    for head in sources.commits_to_merge() {
        let identity = export(MERGE_IDENTITY);
        let values =
            [("EXPORT_IDENTITY", identity.trim_end()), ("MESSAGE", &quote(MERGE_MESSAGE)), ("HEAD", head.as_str())];
        text += &SHELL.filled("merge", &values);
    }
    for submodule in sources.submodules.iter().filter(|_| context.job.submodules) {
        text += &get(format!("src/{}", submodule.path), &submodule.url, &[submodule.sha.as_str()]);
    }
    for dependency in context.dependencies {
        text += &get(format!("deps/{}", dependency.alias), &dependency.pin.url, &[dependency.pin.sha.as_str()]);
    }
    text + &SHELL.text("enter_checkout")
}

/// Lines that enter a kept workspace, `host:/path` or `/path`, take on the job's environment and rerun the step.
pub fn rebuild_in_place(job: &Job, workspace: &str, failed_step: Option<&str>) -> String {
    let remote = workspace.rsplit_once(":/").filter(|_| !workspace.starts_with('/'));
    let (mut text, folder) = match remote {
        Some((host, path)) => (SHELL.filled("log_in", &[("HOST", &quote(host))]), format!("/{path}")),
        None => (String::new(), workspace.to_owned()),
    };
    let step = job.steps.iter().find(|step| Some(step.name.as_str()) == failed_step);
    if job.container.is_some() {
        return text + &contained::in_place(&folder, step.map(|step| step.run.as_str()));
    }
    text += &SHELL.filled("enter_workspace", &[("WORKSPACE", &quote(folder)), ("SAVED", SAVED_ENVIRONMENT)]);
    let Some(step) = step else { return text };
    // The step keeps its own lines, for whoever wants to edit it.
    let rerun = SHELL.filled("rerun_step", &[("STEP", &step.run.trim_end().replace('\'', r"'\''"))]);
    format!("{} &&\n{rerun}", text.trim_end())
}
