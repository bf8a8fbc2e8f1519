//! The settings and jobs of the simulated site.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;

use super::history::{Person, Setup, Target, Version};
use super::sabotage::Sabotage;
use super::world::{REPO, labels};
use crate::config::{
    Dependency, Inherited, Job, JobSource, MergeMethod, Pool, Repository, Settings, SiteSettings, parse_jobs,
};
use crate::model::{DeviceId, Repo};
use crate::policy::{self, JobFile, JobFileError};

/// The default of the settings.
pub const STALE_AFTER: Duration = Duration::from_secs(5 * 86400);
pub const SLOTS: usize = 4;
pub const DEVICES: [&str; 3] = ["0", "1", "2"];

pub static SETTINGS: LazyLock<Arc<Settings>> = LazyLock::new(|| {
    let mut settings = Settings::local("state".into());
    settings.executors.values_mut().for_each(|executor| executor.slots = SLOTS);
    let ids = DEVICES.map(DeviceId::from).into();
    let pool =
        Pool { executor: "local".into(), ids, env: None, nodes: Vec::new(), health: None, recheck: Duration::ZERO };
    settings.devices.insert("boards".into(), pool);
    Arc::new(settings)
});

pub fn repo() -> Repo {
    Repo {
        id: REPO,
        name: "example/kernels".into(),
        owner: None,
        clone_url: String::new(),
        html_url: String::new(),
        default_branch: Target::Develop.branch(),
    }
}

/// Only `build` and the scheduled jobs have the dependency. The schedules fire at midnight.
fn job_file_text(setup: &Setup, version: Version, sabotage: Option<Sabotage>) -> String {
    let Setup { secret_job_is_required, build_is_required, .. } = setup;
    let labels = if setup.has_labels_key { ", labels: [x]" } else { "" };
    let artifacts = if sabotage == Some(Sabotage::ForgetSuppliers) { "" } else { "bin" };
    let env = if version == Version::Rebuilt { "REBUILT: yes" } else { "" };
    let rerun = if setup.harness.is_some() { ", steps: [test, package], results: [tap], rerun: again" } else { "" };
    let mut jobs = format!(
        "{{ name: build, paths: [src], artifacts: [{artifacts}], env: {{ {env} }}, required: {build_is_required} }},
         {{ name: board, paths: [src], needs: [build], device: {{ pool: boards, count: 2 }}, retry: {{ times: 2 }}, dependencies: []{rerun} }},
         {{ name: sign, paths: [src], secrets: [KEY], device: boards, required: {secret_job_is_required}, dependencies: [] }},
         {{ name: gpu, paths: [gpu], dependencies: [] }},
         {{ name: soak, on: [command], device: boards, dependencies: [] }}"
    );
    if version == Version::Extended {
        jobs += ", { name: extra, dependencies: [] }";
    }
    if setup.shares_passes {
        jobs += super::sharing::JOBS;
    }
    if setup.tests_the_target {
        jobs += ", { name: deploy, on: [merged], device: boards, dependencies: [] },
                   { name: nightly, on: [schedule], schedule: '0 0 * * *' },
                   { name: burn, on: [schedule], schedule: '0 0 * * *', device: { pool: boards, count: 3 } }";
    }
    format!("defaults: {{ steps: make{labels} }}\njobs: [{jobs}]")
}

/// Parsing is slow beside a history, so each text is parsed once.
pub fn jobs(setup: &Setup, version: Version, sabotage: Option<Sabotage>) -> Arc<[Job]> {
    static PARSED: Mutex<BTreeMap<String, Arc<[Job]>>> = Mutex::new(BTreeMap::new());
    let parse = |text: &String| {
        let library = Dependency { alias: "LIBRARY".into(), url: "library".into(), reference: "main".into() };
        let inherited = Inherited { dependencies: vec![library], ..Default::default() };
        parse_jobs("jobs.yaml", text.as_bytes(), &inherited, SiteSettings::Unknown).unwrap().into()
    };
    PARSED.lock().entry(job_file_text(setup, version, sabotage)).or_insert_with_key(parse).clone()
}

pub fn job_file(setup: &Setup, version: Version, sabotage: Option<Sabotage>) -> JobFile {
    let digest = Some(format!("{version:?}"));
    match version {
        Version::Unreadable => JobFile { digest, jobs: Err(JobFileError::Broken("jobs.yaml:1".into())) },
        _ => JobFile { digest, jobs: Ok(jobs(setup, version, sabotage)) },
    }
}

/// With the digest of what they say of jobs.
pub fn rules(setup: &Setup, operators_jobs: Version, sabotage: Option<Sabotage>) -> (Repository, String) {
    static DEFAULTS: LazyLock<Repository> = LazyLock::new(|| Repository {
        // Only `develop` is named outright, and so has schedules.
        branches: Some(["develop", "rel*", "top*"].map(String::from).to_vec().try_into().unwrap()),
        labels: labels(),
        automerge: Some(MergeMethod::Merge),
        ..Repository::new(repo().name, JobSource::InRepo("jobs.yaml".into()))
    });
    let Setup { approvals, inspection_label, stale_on_target_change, .. } = *setup;
    let mut rules = Repository {
        approvals,
        inspection_label,
        stale_on_target_change,
        merge_batch: setup.merge_batch,
        ..DEFAULTS.clone()
    };
    rules.bisect = setup.bisects;
    rules.fail_fast = setup.fail_fast && sabotage != Some(Sabotage::HoldNothing);
    rules.overrider_users.extend(setup.has_overrider.then(|| Person::Maintainer.login()));
    rules
        .overrider_users
        .extend((sabotage == Some(Sabotage::LetTheTrustedOverride)).then(|| Person::Colleague.login()));
    rules.github_merge_queue = setup.has_github_queue;
    if !setup.jobs_in_repo {
        rules.jobs = JobSource::File(jobs(setup, operators_jobs, sabotage));
    }
    let digest = match sabotage {
        Some(Sabotage::HideNewJobs) => String::new(),
        _ => policy::settings_digest(&rules, &SETTINGS),
    };
    (rules, digest)
}
