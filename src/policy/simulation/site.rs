//! The settings and jobs of the simulated site, and the code that its rounds check out.

use std::sync::LazyLock;
use std::time::Duration;

use super::history::{Flavour, Setup, Target};
use super::world::{Commit, labels, sha};
use crate::config::{Dependency, Inherited, Job, JobSource, Pool, Repository, Settings, SiteSettings, parse_jobs};
use crate::model::*;

pub const SLOTS: usize = 3;
pub const DEVICES: [&str; 3] = ["0", "1", "2"];

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let mut settings = Settings::local("state".into());
    settings.executors.values_mut().for_each(|executor| executor.slots = SLOTS);
    let (executor, ids) = ("local".into(), DEVICES.map(DeviceId::from).into());
    let pool = Pool { executor, ids, env: None, nodes: Vec::new(), health: None, recheck: Duration::ZERO };
    settings.devices.insert("boards".into(), pool);
    settings
});

pub fn parse(jobs: &str) -> Vec<Job> {
    let library = Dependency { alias: "LIBRARY".into(), url: "library".into(), reference: "main".into() };
    let inherited = Inherited { dependencies: vec![library], ..Default::default() };
    let text = format!("defaults: {{ steps: make }}\njobs: [{jobs}]");
    parse_jobs("jobs.yaml", text.as_bytes(), &inherited, SiteSettings::Unknown).unwrap()
}

pub fn jobs(setup: &Setup) -> &'static [Job] {
    static JOBS: LazyLock<[Vec<Job>; 2]> = LazyLock::new(|| {
        [false, true].map(|required| {
            parse(&format!(
                "{{ name: build, paths: [src], artifacts: [bin] }},
                 {{ name: board, paths: [src], needs: [build], device: {{ pool: boards, count: 2 }}, retry: {{ times: 2 }} }},
                 {{ name: sign, paths: [src], secrets: [KEY], device: boards, required: {required} }},
                 {{ name: soak, on: [command], device: boards }}"
            ))
        })
    });
    &JOBS[usize::from(setup.secret_job_is_required)]
}

pub fn rules(setup: &Setup) -> Repository {
    static DEFAULTS: LazyLock<Repository> = LazyLock::new(|| {
        let tested = [Target::Develop, Target::Release, Target::Topic].map(|target| target.branch().to_string());
        Repository {
            branches: Some(Vec::from(tested).try_into().unwrap()),
            labels: labels(),
            automerge: Some(crate::config::MergeMethod::Merge),
            ..Repository::new("example/kernels".into(), JobSource::InRepo("jobs.yaml".into()))
        }
    });
    let Setup { approvals, inspection_label, stale_on_target_change, .. } = *setup;
    Repository { approvals, inspection_label, stale_on_target_change, ..DEFAULTS.clone() }
}

/// What a round's jobs really have before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checkout {
    /// The pull request and its head. Absent in a control.
    pub change: Option<(usize, Commit)>,
    pub target: Target,
    pub tip: Commit,
    pub dependency: Commit,
}

impl Checkout {
    pub fn head_is(&self, flavour: Flavour) -> bool {
        self.change.is_some_and(|(_, head)| head.1 == flavour)
    }

    /// Where the checkout is broken for this job, if it is.
    pub fn fault(&self, job: &str) -> Option<&'static str> {
        match job {
            "build" if self.tip.1 == Flavour::Broken => Some("in the target"),
            "board" if self.head_is(Flavour::Broken) => Some("in the head"),
            _ => None,
        }
    }

    pub fn tree(&self) -> Sha {
        sha(self.change.map_or(0, |(_, head)| head.0), self.tip.0)
    }

    /// `plain_dependency` is the dependency's commit without `Depends-On`.
    pub fn basis(&self, plain_dependency: Commit) -> Basis {
        if self.tip.1 == Flavour::Clashing && self.head_is(Flavour::Clashing) {
            return Basis::Conflict(vec!["src".into()]);
        } else if self.tip.1 == Flavour::BadJobs {
            return Basis::BadJobFile("jobs.yaml".into());
        }
        let pin = |commit: Commit| Pin { url: String::new(), branch: "".into(), sha: commit.sha() };
        let library = |commit| vec![DependencyPin { alias: "LIBRARY".into(), pin: pin(commit) }];
        let change = |(pull, head)| Change { pull: Some(PullNumber(pull as u64)), head: pin(head) };
        let sources = Sources {
            changes: self.change.into_iter().map(change).collect(),
            commit: self.tree(),
            ..Sources::of_commit("".into(), pin(self.tip), self.tree())
        };
        let base = Base { commit: self.tip.sha(), tree: self.tip.sha(), dependencies: library(plain_dependency) };
        Basis::Ready(Box::new(Code {
            sources,
            dependencies: library(self.dependency),
            base,
            newly_disabled: Vec::new(),
        }))
    }
}
