//! Shell for people who repeat an attempt from nothing.

use std::collections::BTreeSet;

use super::allocation::in_allocation;
use super::contained;
use super::context::{Context, variables};
use super::narrowing::Failure;
use super::pieces::Pieces;
use super::quoting::{export, here_document, quote, quote_all, quote_glob};
use super::stages::{Stage, Stages};
use crate::config::{ExecutorKind, Job};
use crate::model::{MERGE_IDENTITY, MERGE_MESSAGE, Sha, Sources, without_credentials};

const SHELL: Pieces = Pieces(include_str!("reproducer.sh"));

/// A job that a reproducer runs.
pub struct Part<'a> {
    pub context: Context<'a>,
    /// Absent if the settings no longer have it.
    pub executor: Option<&'a ExecutorKind>,
}

/// A block to paste into a shell in an empty folder. It runs the jobs whose artifacts the failed one needs, and then
/// that job as far as the failure, with whose status it ends.
pub fn reproducer(failed: &Part, failure: &Failure, suppliers: &[Part]) -> String {
    let mut ordered = Vec::new();
    add_suppliers_of(failed.context.job, suppliers, &mut ordered);
    let jobs = ordered.iter().copied().chain([failed]).map(|part| part.context.job);
    let require = |name: &String| SHELL.filled("require_secret", &[("NAME", name)]);
    let mut text: String = BTreeSet::from_iter(jobs.flat_map(|job| &job.secrets)).into_iter().map(require).collect();
    text += &SHELL.text("start");
    text += &define_get(failed.context.sources);
    if failed.context.job.checkout {
        text += &merged_checkout(failed.context.sources);
    }
    for (index, supplier) in ordered.iter().enumerate() {
        text += &supply(supplier, index, &ordered);
    }
    let job = &failure.way_there(failed.context.job);
    let narrowed = Part { context: Context { job, ..failed.context }, ..*failed };
    text += &other_checkouts(&failed.context);
    text += &artifacts_for(job, &ordered, "");
    // Only a failure of the setup or the modules is left to stop at.
    text += &run(&narrowed, failure.step.filter(|_| failure.step_index(failed.context.job).is_none()));
    format!("bash -e {}\n", here_document("REPRODUCE", &text))
}

/// Each comes once, and after its own suppliers.
fn add_suppliers_of<'a>(job: &Job, all: &'a [Part<'a>], ordered: &mut Vec<&'a Part<'a>>) {
    for part in all.iter().filter(|part| job.needs.contains(&part.context.job.name)) {
        if !ordered.iter().any(|added| added.context.job.name == part.context.job.name) {
            add_suppliers_of(part.context.job, all, ordered);
            ordered.push(part);
        }
    }
}

fn supplier_folder(index: usize) -> String {
    format!("need-{}", index + 1)
}

/// Runs the supplier at `index`, in a folder of its own.
fn supply(supplier: &Part, index: usize, ordered: &[&Part]) -> String {
    let job = supplier.context.job;
    if job.jenkins.is_some() {
        return SHELL.filled("jenkins_supplier", &[("NAME", &quote(job.name.as_str()))]);
    }
    let patterns = Vec::from_iter(job.artifacts.globs().map(|glob| quote_glob(&glob))).join(" ");
    let folder = supplier_folder(index);
    let source = if job.checkout { "supplier_copies_source" } else { "supplier_has_no_source" };
    let source = SHELL.filled(source, &[("FOLDER", &folder)]);
    SHELL.filled("supplier_start", &[("FOLDER", &folder), ("SOURCE", source.trim_end())])
        + &other_checkouts(&supplier.context)
        + &artifacts_for(job, ordered, "../")
        + &run(supplier, None)
        + &SHELL.filled("supplier_end", &[("PATTERNS", &patterns)])
}

/// Copies into `src` what the job's own suppliers left. `top` leads to the folder that holds theirs.
fn artifacts_for(job: &Job, ordered: &[&Part], top: &str) -> String {
    let supplies = |supplier: &Job| supplier.jenkins.is_none() && job.needs.contains(&supplier.name);
    let indexes = (0..ordered.len()).filter(|&index| supplies(ordered[index].context.job));
    indexes
        .map(|index| SHELL.filled("take_artifacts", &[("FOLDER", &format!("{top}{}", supplier_folder(index)))]))
        .collect()
}

/// Starts beside `src`, and ends in it.
fn run(part: &Part, last_stage: Option<&str>) -> String {
    let job = part.context.job;
    let host = part.executor.and_then(ExecutorKind::host);
    let mut text = steps(&part.context, last_stage, host.and_then(|host| host.setup.as_deref()));
    if let Some(container) = &job.container {
        let containers = host.map(|host| host.containers.clone()).unwrap_or_default();
        text = contained::in_image(job, container, &containers, &text);
    }
    SHELL.text("enter_checkout") + &in_allocation(job, part.executor, &text).unwrap_or(text)
}

/// Starts in the checkout, with `$work` naming the folder above.
fn steps(context: &Context, last_stage: Option<&str>, executor_setup: Option<&str>) -> String {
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
    let last = stages.iter().rposition(|stage| stage.name.is_some() && stage.name.as_deref() == last_stage);
    text += &preamble;
    text.extend(stages.iter().take(last.map_or(usize::MAX, |index| index + 1)).map(|stage| stage.call("") + "\n"));
    text
}

fn define_get(sources: &Sources) -> String {
    let options = if sources.base.sha.as_str().len() == 64 { "-q --object-format=sha256" } else { "-q" };
    SHELL.filled("define_get", &[("OPTIONS", options)])
}

/// Makes the tested commit in `src`.
fn merged_checkout(sources: &Sources) -> String {
    let base = &sources.base;
    let mut commits = Vec::from_iter([sources.start(), &base.sha].into_iter().chain(sources.commits_to_merge()));
    commits.dedup();
    let mut text = get("src", &base.url, commits);
    let target = quote(format!("refs/remotes/origin/{}", base.branch));
    text += &SHELL.filled("name_target", &[("REF", &target), ("COMMIT", base.sha.as_str())]);
    for head in sources.commits_to_merge() {
        let identity = export(MERGE_IDENTITY);
        let values =
            [("EXPORT_IDENTITY", identity.trim_end()), ("MESSAGE", &quote(MERGE_MESSAGE)), ("HEAD", head.as_str())];
        text += &SHELL.filled("merge", &values);
    }
    text
}

/// The job's submodules and dependencies, where an attempt has them.
fn other_checkouts(context: &Context) -> String {
    let submodules = context.sources.submodules.iter().filter(|_| context.job.submodules);
    let submodules = submodules.map(|it| get(&format!("src/{}", it.path), &it.url, [&it.sha]));
    let dependencies =
        context.dependencies.iter().map(|it| get(&format!("deps/{}", it.alias), &it.pin.url, [&it.pin.sha]));
    submodules.chain(dependencies).collect()
}

fn get<'a>(folder: &str, url: &str, commits: impl IntoIterator<Item = &'a Sha>) -> String {
    let commits = quote_all(commits.into_iter().map(Sha::as_str));
    SHELL.filled("get", &[("FOLDER", &quote(folder)), ("URL", &quote(without_credentials(url))), ("COMMITS", &commits)])
}
