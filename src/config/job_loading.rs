//! From a job file to its jobs: defaults, the matrix, and the checks that concern more than one value.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use super::cell::Cell;
use super::container_file::container;
use super::error::{ConfigError, Fault, unknown};
use super::globs::compile;
use super::job_file::{self, JobFile, JobKeys, StepKeys};
use super::label_globs;
use super::matrix::{self, MAX_JOBS};
use super::needs::{self, Written};
use super::no_checkout;
use super::placeholders::{Spent, fill, has_placeholder};
use super::values::{Inside, Short, folder_of};
use super::yaml::{Document, Node};
use super::{
    Dependency, DeviceRequest, ExecutorKind, ExecutorSettings, Globs, Inherited, JenkinsJob, Job, Occasion,
    RerunCommand, ResultSource, Settings, Step,
};
use crate::model::{Alias, ExecutorName, Severity};

const DEFAULT_RERUNS: u32 = 10;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);

/// The settings of the site where the jobs will run, against which they are checked.
#[derive(Clone, Copy)]
pub enum SiteSettings<'a> {
    Known(&'a Settings),
    /// The names of executors, pools and secrets are taken on trust.
    Unknown,
}

pub fn load_jobs(path: &Path, inherited: &Inherited, site: SiteSettings) -> Result<Vec<Job>, ConfigError> {
    jobs_of(&Document::read(path)?, Some(&folder_of(path)), inherited, site)
}

/// For a file that is not on disk; errors call it `name`.
pub fn parse_jobs(
    name: &str,
    bytes: &[u8],
    inherited: &Inherited,
    site: SiteSettings,
) -> Result<Vec<Job>, ConfigError> {
    jobs_of(&Document::parse(name, bytes)?, None, inherited, site)
}

fn jobs_of(
    file: &Document,
    folder: Option<&Path>,
    inherited: &Inherited,
    site: SiteSettings,
) -> Result<Vec<Job>, ConfigError> {
    let mut loader = Loader { folder, inherited, site, globs: HashMap::new(), aliases: BTreeMap::new() };
    loader.file(&file.root).map_err(|fault| file.locate(fault))
}

struct Loader<'a> {
    folder: Option<&'a Path>,
    inherited: &'a Inherited,
    site: SiteSettings<'a>,
    /// Compiled once, since most cells of a matrix have the same.
    globs: HashMap<Vec<String>, Globs>,
    aliases: BTreeMap<Alias, Dependency>,
}

impl Loader<'_> {
    fn file(&mut self, root: &Node) -> Result<Vec<Job>, Fault> {
        root.read::<JobFile>()?;
        let defaults = root.get("defaults");
        defaults.map(Node::entries).transpose()?;
        let mut jobs = Vec::new();
        let mut written = Vec::new();
        let mut spent = Spent::default();
        for own in root.at("jobs").items() {
            own.entries()?;
            let entry = defaults.map_or_else(|| own.clone(), |defaults| own.over(defaults));
            let cells = matrix::cells(&entry)?;
            let mut template = entry.clone();
            for key in ["matrix", "exclude", "include"] {
                template.remove(key);
            }
            for key in ["steps", "container", "rerun"] {
                if own.get("jenkins").is_some() && own.get(key).is_none() {
                    template.remove(key);
                }
            }
            if own.get("rerun").is_none() && entry.get("results").is_none() {
                template.remove("rerun");
            }
            let named_by_cell = entry.at("name").text().is_ok_and(has_placeholder);
            if jobs.len() + cells.len() > MAX_JOBS {
                return Err(own.fault(format_args!("the file is over the limit of {MAX_JOBS} jobs")));
            }
            for cell in &cells {
                let node = fill(&template, cell, &mut spent)?;
                let (job, entry) = self.job(&node, own, cell, named_by_cell)?;
                jobs.push(job);
                written.push(entry);
            }
        }
        if jobs.is_empty() {
            return Err(root.at("jobs").fault("the file has no jobs"));
        }
        needs::link(&mut jobs, &written)?;
        Ok(jobs)
    }

    fn job(&mut self, node: &Node, own: &Node, cell: &Cell, named_by_cell: bool) -> Result<(Job, Written), Fault> {
        let keys: JobKeys = node.read()?;
        let mut name = keys.name.ok_or_else(|| node.fault("the key `name` is missing"))?.0;
        if !named_by_cell {
            name.extend(cell.values().flat_map(|choice| ["-", choice.name]));
        }
        if name.contains(char::is_control) {
            return Err(node.at("name").fault(format_args!("the name {name:?} must stay on one line")));
        }
        let device = keys.device.map(|Short(device)| DeviceRequest {
            pool: device.pool.0.into(),
            count: device.count.map_or(1, |count| count.0),
        });
        let mut results = Vec::new();
        for (Short(result), node) in keys.results.into_iter().zip(node.at("results").items()) {
            let path = self.globs(result.path, node.at("path"))?;
            results.push(ResultSource { format: result.format, path, inherited: result.inherited });
        }
        let executor = self.executor(keys.executor.map(|name| name.0.into()), device.as_ref(), node)?;
        let host = match self.site {
            SiteSettings::Known(settings) => settings.executors.get(&executor).and_then(ExecutorSettings::host),
            SiteSettings::Unknown => None,
        };
        let container = match keys.container {
            Some(own) => Some(container(own, node.at("container"), self.folder, host)?),
            None if keys.jenkins.is_some() => None,
            None => host.and_then(|host| host.containers.default.clone()),
        };
        let mut job = Job {
            name: name.into(),
            matrix: cell.iter().map(|(axis, choice)| ((*axis).to_owned(), choice.name.to_owned())).collect(),
            executor,
            setup: keys.setup.filter(|setup| !setup.trim().is_empty()),
            // A row with nothing to load leaves an empty item, and one item may name several.
            modules: keys.modules.iter().flat_map(|item| item.split_whitespace()).map(str::to_owned).collect(),
            env: keys.env.into_iter().map(|(name, value)| (name.0, value)).collect(),
            steps: steps(keys.steps, node.at("steps"))?,
            jenkins: keys.jenkins.map(|it| JenkinsJob { job: it.job.0, parameters: it.parameters, pinned: it.pinned }),
            timeout: keys.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0),
            results,
            fail_on: keys.fail_on.map_or(Some(Severity::P1), |threshold| threshold.0),
            disabled_tests: keys.disabled_tests.into_iter().map(|path| path.0).collect(),
            logs: self.globs(keys.logs, node.at("logs"))?,
            artifacts: self.globs(keys.artifacts, node.at("artifacts"))?,
            cache: keys.cache.into_iter().map(|name| name.0).collect(),
            fingerprint: keys.fingerprint.into_iter().map(|command| command.0).collect(),
            secrets: keys.secrets.into_iter().map(|name| name.0).collect(),
            device,
            slurm: keys.slurm,
            needs: Vec::new(),
            paths: self.globs(with_contents(keys.paths), node.at("paths"))?,
            paths_ignore: self.globs(with_contents(keys.paths_ignore), node.at("paths_ignore"))?,
            required: keys.required.unwrap_or(true),
            on: keys.on.unwrap_or_else(|| vec![Occasion::PullRequest]),
            schedule: keys.schedule.map(|line| line.0),
            retry: keys.retry.over(self.inherited.retry),
            controls: keys.controls.unwrap_or(self.inherited.controls),
            submodules: keys.submodules.unwrap_or(self.inherited.submodules),
            dependencies: match keys.dependencies {
                Some(own) => job_file::dependencies(own, node.at("dependencies"), self.folder)?,
                None => self.inherited.dependencies.clone(),
            },
            labels: keys.labels.map(|patterns| label_globs::compile(patterns, node.at("labels"))).transpose()?,
            history: keys.history,
            queue_timeout: keys.queue_timeout.map(|limit| limit.0.into()),
            container,
            rerun: keys.rerun.map(|Short(rerun)| RerunCommand {
                run: rerun.run.0,
                times: rerun.times.map_or(DEFAULT_RERUNS, |times| times.0),
                excuse: rerun.excuse.unwrap_or(true),
            }),
            checkout: keys.checkout.unwrap_or(true),
        };
        no_checkout::confine(&mut job, own)?;
        check_alone(&job, node)?;
        self.check_aliases(&job, node)?;
        if let SiteSettings::Known(settings) = self.site {
            check_at_site(&job, node, settings)?;
        }
        let needs = keys.needs.into_iter().zip(node.at("needs").items());
        let needs = needs.map(|(pattern, node)| (pattern.0, node.place)).collect();
        Ok((job, Written { name: node.at("name").place, needs }))
    }

    fn executor(
        &self,
        named: Option<ExecutorName>,
        device: Option<&DeviceRequest>,
        node: &Node,
    ) -> Result<ExecutorName, Fault> {
        let (SiteSettings::Known(settings), Some(DeviceRequest { pool: name, count })) = (self.site, device) else {
            return Ok(named.unwrap_or_else(|| if node.get("jenkins").is_some() { "jenkins" } else { "local" }.into()));
        };
        let pools = settings.devices.keys().map(|pool| pool.as_str());
        let pool = settings.devices.get(name);
        let pool =
            pool.ok_or_else(|| node.at("device").at("pool").fault(unknown("device pool", name.as_str(), pools)))?;
        if *count > pool.ids.len() {
            let cause = format!("the job asks for {count} devices, but the pool `{name}` has {}", pool.ids.len());
            return Err(node.at("device").at("count").fault(cause));
        }
        match named {
            Some(named) if named != pool.executor => {
                let cause = format!("the pool `{name}` is on the executor `{}`, not `{named}`", pool.executor);
                Err(node.at("executor").fault(cause))
            }
            _ => Ok(pool.executor.clone()),
        }
    }

    fn globs(&mut self, paths: Vec<Inside>, node: &Node) -> Result<Globs, Fault> {
        let patterns: Vec<String> = paths.iter().map(|path| plain_pattern(&path.0)).collect();
        if let Some(globs) = self.globs.get(&patterns) {
            return Ok(globs.clone());
        }
        let globs = compile(patterns.clone(), node)?;
        self.globs.insert(patterns, globs.clone());
        Ok(globs)
    }

    /// A round resolves each alias once, for all its jobs.
    fn check_aliases(&mut self, job: &Job, node: &Node) -> Result<(), Fault> {
        for dependency in &job.dependencies {
            let first = self.aliases.entry(dependency.alias.clone()).or_insert_with(|| dependency.clone());
            if first != dependency {
                let Dependency { alias, url, reference } = first;
                let cause = format!("for another job, `{alias}` is {url} at {reference}; use a different alias");
                return Err(node.at("dependencies").fault(cause));
            }
        }
        Ok(())
    }
}

/// The pattern as it must be to match the paths of files, which have no empty or `.` component and no final slash.
fn plain_pattern(written: &str) -> String {
    let is_void = |component: &str| matches!(component, "" | ".");
    let mut components = Vec::from_iter(written.split('/').filter(|component| !is_void(component)));
    if written.rsplit('/').next().is_some_and(is_void) {
        components.push("**");
    }
    components.join("/")
}

/// `src` means the folder with all in it. Were it to match nothing, the job would be skipped, which is green.
fn with_contents(paths: Vec<Inside>) -> Vec<Inside> {
    let is_plain = |path: &str| !path.contains(['*', '?']) && !path.ends_with('/');
    let both = |path: Inside| [is_plain(&path.0).then(|| Inside(format!("{}/", path.0))), Some(path)];
    paths.into_iter().flat_map(both).flatten().collect()
}

fn steps(keys: Vec<Short<StepKeys>>, list: &Node) -> Result<Vec<Step>, Fault> {
    let mut steps = Vec::new();
    let mut names = HashSet::new();
    for (Short(step), node) in keys.into_iter().zip(list.items()) {
        let name = step.name.map_or_else(|| (steps.len() + 1).to_string(), |name| name.0);
        if !names.insert(name.clone()) {
            return Err(node.fault(format_args!("two steps are named `{name}`")));
        }
        steps.push(Step { name, run: step.run.0 });
    }
    Ok(steps)
}

fn check_alone(job: &Job, node: &Node) -> Result<(), Fault> {
    let scheduled = job.on.contains(&Occasion::Schedule);
    let (key, cause) = if job.jenkins.is_some() && !job.steps.is_empty() {
        ("steps", "has both `steps` and `jenkins`; a Jenkins job has its steps in Jenkins")
    } else if job.jenkins.is_some() && job.container.is_some() {
        ("container", "has both `container` and `jenkins`; a Jenkins job runs where Jenkins says")
    } else if job.jenkins.is_none() && job.steps.is_empty() {
        ("steps", "has no `steps`")
    } else if job.rerun.is_some() && job.jenkins.is_some() {
        ("rerun", "has both `rerun` and `jenkins`; a rerun needs a workspace that the job's own steps have built")
    } else if job.rerun.is_some() && job.results.iter().all(|source| source.format.is_review()) {
        ("rerun", "has `rerun`, but no `results` with test cases that say what to run again; add some, or `rerun: ~`")
    } else if job.on.is_empty() {
        ("on", "would never run, since `on` is empty")
    } else if scheduled && job.schedule.is_none() {
        ("on", "has `schedule` in `on`, but no cron line such as `schedule: \"0 2 * * *\"`")
    } else if !scheduled && job.schedule.is_some() {
        ("schedule", "has a `schedule`, so it needs `schedule` in `on` too")
    } else if job.slurm.cpus == Some(0) || job.slurm.nodes == Some(0) {
        ("slurm", "asks Slurm for 0 CPUs or nodes")
    } else {
        return Ok(());
    };
    Err(node.at(key).fault(format_args!("the job `{}` {cause}", job.name)))
}

fn check_at_site(job: &Job, node: &Node, settings: &Settings) -> Result<(), Fault> {
    let name = &job.executor;
    let executors = settings.executors.keys().map(ExecutorName::as_str);
    let executor = settings.executors.get(name);
    let executor = executor.ok_or_else(|| node.at("executor").fault(unknown("executor", name.as_str(), executors)))?;
    match (&executor.kind, &job.jenkins) {
        (ExecutorKind::Jenkins(_), None) => {
            return Err(node
                .at("steps")
                .fault(format_args!("`{name}` is Jenkins, which takes `jenkins`, not `steps`")));
        }
        (ExecutorKind::Local(_) | ExecutorKind::Slurm(_), Some(_)) => {
            return Err(node.at("jenkins").fault(format_args!("the executor `{name}` is not of kind jenkins")));
        }
        _ => {}
    }
    for (secret, node) in job.secrets.iter().zip(node.at("secrets").items()) {
        if !settings.secrets.contains_key(secret) {
            return Err(node.fault(unknown("secret", secret, settings.secrets.keys().map(String::as_str))));
        }
    }
    Ok(())
}
