//! Shell for people: repeating an attempt from nothing, or in the workspace that it left.

use super::attempt::SAVED_ENVIRONMENT;
use super::quoting::{export, here_document, quote, quote_all};
use super::stages::{Stage, Stages};
use super::{Context, variables};
use crate::config::Job;
use crate::model::{MERGE_IDENTITY, MERGE_MESSAGE, Sha};

/// A block to paste into a shell in an empty folder. It stops after `failed_step`, with that step's status.
pub fn reproducer(context: &Context, failed_step: Option<&str>, executor_setup: Option<&str>) -> String {
    let job = context.job;
    let mut text: String =
        job.secrets.iter().map(|name| format!(": \"${{{name}:?export this secret first}}\"\n")).collect();
    // This fails in a folder that has a `src` of its own, before git could touch it.
    text += "mkdir src\n";
    text += &checkouts(context);
    text += "export AUTOTESTER_EXPORTS=$(mktemp); trap 'rm \"$AUTOTESTER_EXPORTS\"' EXIT\n";
    if !job.cache.is_empty() {
        let folders = job.cache.iter().map(|name| format!(" ../cache/{}", quote(name))).collect::<String>();
        text += &format!("export AUTOTESTER_CACHE=\"$work/cache\"; mkdir -p{folders}\n");
    }

    let Stages { preamble, preparation, steps } = Stages::new(job, &variables(context), executor_setup);
    let stages: Vec<Stage> = preparation.into_iter().chain(steps).collect();
    let failed = stages.iter().rposition(|stage| stage.name.is_some() && stage.name.as_deref() == failed_step);
    text += &preamble;
    text.extend(stages.iter().take(failed.map_or(usize::MAX, |index| index + 1)).map(|stage| stage.call("") + "\n"));
    format!("bash -e {}\n", here_document("REPRODUCE", &text))
}

/// Lays out `src` and `deps` as an attempt has them, and ends in `src`.
fn checkouts(context: &Context) -> String {
    let sources = context.sources;
    let base = &sources.base;
    let format = if base.sha.as_str().len() == 64 { " --object-format=sha256" } else { "" };
    let mut text = format!(
        "get() {{ git init -q{format} \"$1\"; git -C \"$1\" fetch -q -- \"${{@:2}}\"; git -C \"$1\" checkout -q \"$3\"; }}\n"
    );
    let get = |folder: String, url: &str, commits: &[&str]| {
        format!("get {} {} {}\n", quote(folder), quote(url), quote_all(commits))
    };
    let commits = [&base.sha].into_iter().chain(sources.commits_to_merge());
    text += &get("src".into(), &base.url, &Vec::from_iter(commits.map(Sha::as_str)));
    for head in sources.commits_to_merge() {
        text += &format!(
            "({}git -C src merge -q --no-ff --no-log --no-gpg-sign -m {} {head})\n",
            export(MERGE_IDENTITY) + "  ",
            quote(MERGE_MESSAGE)
        );
    }
    for submodule in sources.submodules.iter().filter(|_| context.job.submodules) {
        text += &get(format!("src/{}", submodule.path), &submodule.url, &[submodule.sha.as_str()]);
    }
    for dependency in context.dependencies {
        text += &get(format!("deps/{}", dependency.alias), &dependency.pin.url, &[dependency.pin.sha.as_str()]);
    }
    text + "unset -f get; work=$PWD; cd src\n"
}

/// Lines that enter a kept workspace, `host:/path` or `/path`, take on the job's environment and rerun the step.
pub fn rebuild_in_place(job: &Job, workspace: &str, failed_step: Option<&str>) -> String {
    let remote = workspace.rsplit_once(":/").filter(|_| !workspace.starts_with('/'));
    let mut text = match remote {
        Some((host, path)) => format!("# After: ssh {}\ncd {}", quote(host), quote(format!("/{path}"))),
        None => format!("cd {}", quote(workspace)),
    };
    text += &format!(" && source ../{SAVED_ENVIRONMENT}");
    if let Some(step) = job.steps.iter().find(|step| Some(step.name.as_str()) == failed_step) {
        text += &format!(" &&\nbash -eo pipefail -c '{}'", step.run.trim_end().replace('\'', r"'\''"));
    }
    text + "\n"
}
