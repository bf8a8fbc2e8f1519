//! The keys of a job file, as written. The comments on them are the schema's descriptions.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::container_file::ContainerKeys;
use super::error::Fault;
use super::values::{
    Count, CronLine, Filled, Inside, Lifetime, MainKey, Period, Reference, Reruns, Short, Threshold, Title, Variable,
    Wait, Word, resolve,
};
use super::yaml::Node;
use super::{Dependency, Occasion, Retry, SlurmOptions};
use crate::model::ResultFormat;

/// An autotester job file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "jobs are read from the tree, once their placeholders are filled in")]
pub struct JobFile {
    /// Any job key, for all jobs. Maps merge with a job's own; other values are replaced.
    #[schemars(with = "Option<JobKeys>")]
    defaults: Option<IgnoredAny>,
    #[schemars(with = "Vec<JobKeys>")]
    jobs: IgnoredAny,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JobKeys {
    /// Required. Without placeholders, the matrix values are appended.
    pub name: Option<Title>,
    /// Axes and their values; each combination is a job.
    #[serde(rename = "matrix")]
    #[schemars(with = "Option<BTreeMap<String, Vec<AxisValue>>>")]
    _matrix: Option<IgnoredAny>,
    /// Combinations to leave out.
    #[serde(rename = "exclude")]
    #[schemars(with = "Option<Vec<BTreeMap<String, Vec<AxisValue>>>>")]
    _exclude: Option<IgnoredAny>,
    /// Extra combinations, each with a value for every axis.
    #[serde(rename = "include")]
    #[schemars(with = "Option<Vec<BTreeMap<String, AxisValue>>>")]
    _include: Option<IgnoredAny>,
    /// Shell text that runs after the executor's own setup, and before modules are loaded.
    pub setup: Option<String>,
    /// Environment modules to load.
    pub modules: Vec<String>,
    /// Variables with literal values.
    pub env: BTreeMap<Variable, String>,
    /// Run by bash -eo pipefail, each from the checkout's root.
    pub steps: Vec<Short<StepKeys>>,
    /// A Jenkins job to run in place of steps.
    pub jenkins: Option<JenkinsKeys>,
    /// The longest that the job may run; 1h by default.
    pub timeout: Option<Period>,
    /// How long the job may wait to start before its attempt is an error; by default its executor's.
    pub queue_timeout: Option<Lifetime>,
    /// Test results or review findings to read.
    pub results: Vec<Short<ResultKeys>>,
    /// The mildest finding that fails the job; P1 by default.
    pub fail_on: Option<Threshold>,
    /// Lists of tests that are known to fail.
    pub disabled_tests: Vec<Inside>,
    /// Globs for more logs to search for causes.
    pub logs: Vec<Inside>,
    /// Globs for files to keep, and to hand to the jobs that need this one.
    pub artifacts: Vec<Inside>,
    /// Folders under $AUTOTESTER_CACHE that are kept between attempts.
    pub cache: Vec<Word>,
    /// Commands whose output describes the environment.
    pub fingerprint: Vec<Filled>,
    /// Secrets of the settings that the job gets as variables.
    pub secrets: Vec<Variable>,
    /// By default the device pool's executor, or `local`.
    pub executor: Option<Word>,
    /// The image that the job runs in, in place of the sandbox; by default its executor's.
    pub container: Option<Short<ContainerKeys>>,
    /// Devices to lease while the job runs.
    pub device: Option<Short<DeviceKeys>>,
    /// What to ask of Slurm, over the executor's own values.
    pub slurm: SlurmOptions,
    /// Globs over the names of jobs that must pass first.
    pub needs: Vec<Filled>,
    /// Run only if the pull request changes one of these.
    pub paths: Vec<Inside>,
    /// Changes to these neither start the job nor outdate its pass.
    pub paths_ignore: Vec<Inside>,
    /// Whether a failure blocks the pull request; true by default.
    pub required: Option<bool>,
    /// When the job runs; pull_request by default.
    pub on: Option<Vec<Occasion>>,
    /// In UTC; needs `schedule` in `on`.
    pub schedule: Option<CronLine>,
    pub retry: RetryKeys,
    /// Whether a failure is rerun on the target alone, to find whose fault it is.
    pub controls: Option<bool>,
    /// With false, the job sees only its dependencies, and one pass and its artifacts serve all pull requests.
    pub checkout: Option<bool>,
    /// Whether submodules are checked out.
    pub submodules: Option<bool>,
    /// Replaces the repository's list.
    pub dependencies: Option<Vec<DependencyKeys>>,
    /// Patterns of the labels that reach PR_LABELS and count as the job's inputs; all labels by default.
    pub labels: Option<Vec<String>>,
    /// Whether the job reads commits and not only their files, so that an amended commit is tested again.
    pub history: bool,
    /// How to run failed cases again in the built workspace, to tell a flake from a fault.
    pub rerun: Option<Short<RerunKeys>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RerunKeys {
    /// Shell that runs some cases again and writes the job's results anew.
    pub run: Filled,
    /// The most reruns on each side, up to 100; 10 by default.
    pub times: Option<Reruns>,
    /// Whether the job passes if only flakes of the target failed; true by default.
    pub excuse: Option<bool>,
}

impl MainKey for RerunKeys {
    const MAIN_KEY: &str = "run";
}

/// Text, or a row: a `name` and other fields.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only the schema is wanted; the matrix is read from the tree")]
enum AxisValue {
    Plain(String),
    Row(BTreeMap<String, Vec<String>>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StepKeys {
    /// By default its number.
    pub name: Option<Title>,
    pub run: Filled,
}

impl MainKey for StepKeys {
    const MAIN_KEY: &str = "run";
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JenkinsKeys {
    /// With its folders: folder/job.
    pub job: Filled,
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    /// Whether it builds exactly the commits that it is given, merged.
    #[serde(default)]
    pub pinned: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResultKeys {
    pub format: ResultFormat,
    /// Globs; without any, the job's log is read.
    #[serde(default)]
    pub path: Vec<Inside>,
    /// Whether files count that were there before the steps, as for a job that gathers the results of others.
    #[serde(default)]
    pub inherited: bool,
}

impl MainKey for ResultKeys {
    const MAIN_KEY: &str = "format";
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeviceKeys {
    pub pool: Word,
    /// 1 by default.
    pub count: Option<Count>,
}

impl MainKey for DeviceKeys {
    const MAIN_KEY: &str = "pool";
}

/// When a failed round is tried again by itself.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RetryKeys {
    /// 2h30m by default.
    after: Option<Wait>,
    /// For each head; 1 by default.
    times: Option<u32>,
}

impl RetryKeys {
    pub fn over(self, inherited: Retry) -> Retry {
        Retry { after: self.after.map_or(inherited.after, |wait| wait.0), times: self.times.unwrap_or(inherited.times) }
    }
}

/// Another repository, checked out at one commit for a whole round.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DependencyKeys {
    /// The prefix of its variables; by default its name in capitals.
    alias: Option<Variable>,
    /// A git URL, or a local path.
    url: Filled,
    #[serde(rename = "ref")]
    reference: Reference,
}

/// Resolves the list written at `node`. `folder` is where relative paths start, if the file has one.
pub fn dependencies(keys: Vec<DependencyKeys>, node: &Node, folder: Option<&Path>) -> Result<Vec<Dependency>, Fault> {
    let mut list = Vec::<Dependency>::new();
    for (DependencyKeys { alias, url: Filled(url), reference }, node) in keys.into_iter().zip(node.items()) {
        let name = url.trim_end_matches('/').trim_end_matches(".git");
        let alias = alias.map_or_else(|| super::alias_of(name), |alias| alias.0.into());
        check_alias(&alias, node)?;
        if list.iter().any(|other| other.alias == alias) {
            return Err(node.fault(format_args!("two dependencies have the alias `{alias}`")));
        }
        let url = git_url(url, folder).map_err(|cause| node.at("url").fault(cause))?;
        list.push(Dependency { alias, url, reference: reference.0.into() });
    }
    Ok(list)
}

/// An alias that was made from a name may be no good for variables.
pub fn check_alias(alias: &crate::model::Alias, node: &Node) -> Result<(), Fault> {
    if alias.as_str().starts_with(|c: char| !c.is_ascii_digit()) {
        return Ok(());
    }
    Err(node.fault(format_args!("`{alias}` cannot start the name of a variable; give an `alias`")))
}

fn git_url(url: String, folder: Option<&Path>) -> Result<String, String> {
    // As git tells them apart: a colon before any slash makes a remote, and two name a program to run.
    let start = url.split('/').next().unwrap_or_default();
    if url.starts_with('-') || start.contains("::") || url.contains(char::is_control) {
        Err(format!("expected a git URL or a path, but found `{url}`"))
    } else if start.contains(':') || start.is_empty() {
        Ok(url)
    } else {
        let folder = folder.ok_or("a job file in the repository cannot name a dependency by a relative path")?;
        Ok(resolve(folder, &url).display().to_string())
    }
}
