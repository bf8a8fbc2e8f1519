//! Fetches, merges and pins all that a round needs, before it is created.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::Core;
use super::watched::Watched;
use crate::config::{self, Job, JobSource, Occasion, name_glob};
use crate::model::*;
use crate::policy::{self, Start};
use crate::results::{self, DisabledList};
use crate::runner;
use crate::workspace::{Access, Merge, SubmoduleUse, Usability};

/// Far above the largest that `config` takes, which has the better message.
const LARGEST_JOB_FILE: u64 = 64 << 20;

const MOST_NEWLY_DISABLED: usize = 1000;

/// A round, ready to be seated.
pub(super) struct Prepared {
    pub plan: Plan,
    pub jobs: Vec<Job>,
    /// Absent where no job filters by path.
    pub changed: Option<Vec<String>>,
}

/// Git work on one repository.
pub(super) struct RoundBuilder<'a> {
    core: &'a Core,
    watched: &'a Watched,
    access: Access,
}

/// The code of a round, before its jobs have said what else they need.
pub(super) struct Draft<'a> {
    pub pull: Option<&'a Pull>,
    pub changes: Vec<Change>,
    pub target: Pin,
    pub commit: Sha,
    pub tree: Sha,
    /// The commit that controls test.
    pub base: Sha,
    pub upstream: &'a [UpstreamPull],
}

impl<'a> RoundBuilder<'a> {
    pub async fn new(core: &'a Core, watched: &'a Watched) -> Result<Self> {
        core.store.ensure_room()?;
        Ok(Self { core, watched, access: watched.access().await? })
    }

    pub fn pin(&self, branch: &Branch, sha: &Sha) -> Pin {
        Pin { url: self.watched.url().into(), branch: branch.clone(), sha: sha.clone() }
    }

    pub async fn fetch_branch(&self, branch: &Branch) -> Result<Option<Sha>> {
        self.core.mirrors.fetch_branch(self.watched.url(), branch, Some(&self.access)).await
    }

    pub async fn fetch_commit(&self, url: &str, commit: &Sha) -> Result<()> {
        self.core.mirrors.fetch_commit(url, commit, Some(&self.access)).await
    }

    pub async fn submodules(&self, jobs: &[Job], commit: &Sha, target: &Sha) -> Result<Vec<Submodule>> {
        if !jobs.iter().any(|job| job.submodules) {
            return Ok(Vec::new());
        }
        self.core.mirrors.submodules(self.watched.url(), commit, target, Some(&self.access)).await
    }

    /// The operator's jobs, or those of a target branch's commit; the inner error is that file's.
    pub async fn jobs(&self, commit: &Sha) -> Result<Result<Arc<[Job]>, String>> {
        let rules = &self.watched.rules;
        let path = match &rules.jobs {
            JobSource::File(jobs) => return Ok(Ok(jobs.clone())),
            JobSource::InRepo(path) => path.clone(),
        };
        let Some(bytes) = self.core.mirrors.read_file(self.watched.url(), commit, &path, LARGEST_JOB_FILE).await?
        else {
            return Ok(Err(format!("{path}: the target branch has no such file")));
        };
        let (rules, settings) = (rules.clone(), self.core.settings.clone());
        let parse = move || {
            let jobs = config::parse_jobs(&path, &bytes, &rules.inherited, config::SiteSettings::Known(&settings))
                .map_err(|error| error.to_string())?;
            match jobs.iter().flat_map(|job| &job.dependencies).any(|dependency| dependency.alias == rules.alias) {
                true => Err(format!("{path}: a dependency has the repository's own alias, {}", rules.alias)),
                false => Ok(jobs.into()),
            }
        };
        Ok(tokio::task::spawn_blocking(parse).await?)
    }

    /// Absent when the target branch is gone.
    pub async fn pull_round(&self, pull: &Pull, start: &Start) -> Result<Option<Prepared>> {
        let (mirrors, url) = (&self.core.mirrors, self.watched.url());
        let Some(tip) = mirrors.fetch_pull(url, pull.number, &pull.head, &pull.target, Some(&self.access)).await?
        else {
            return Ok(None);
        };
        let plan = |basis| start.plan(self.watched.id(), pull.number, tip.clone(), basis, self.watched.rules.log_tail);
        let obstructed = |basis| Ok(Some(Prepared { plan: plan(basis), jobs: Vec::new(), changed: None }));
        let (commit, tree, all) = match tokio::try_join!(mirrors.merge(url, &tip, &pull.head), self.jobs(&tip))? {
            (Merge::Conflict(files), _) => return obstructed(Basis::Conflict(files)),
            (_, Err(message)) => return obstructed(Basis::BadJobFile(message)),
            (Merge::Clean { commit, tree }, Ok(all)) => (commit, tree, all),
        };
        let jobs = match start.trigger() {
            Trigger::Requested(Request { kind: RequestKind::Run { jobs, .. }, .. }) => {
                let glob = name_glob(jobs)?;
                let may_run =
                    |job: &Job| job.on.contains(&Occasion::Command) || job.on.contains(&Occasion::PullRequest);
                chosen(&all, |job| may_run(job) && glob.is_match(job.name.as_str()))
            }
            _ => chosen(&all, |job| job.on.contains(&Occasion::PullRequest)),
        };
        let wanted = SubmoduleUse::of(jobs.iter().map(|job| job.submodules));
        if let Usability::Unusable(advice) = mirrors.usability(url, &commit, &tip, wanted, Some(&self.access)).await? {
            return obstructed(Basis::Unusable(advice));
        }
        let source_url = pull.head_repo.as_ref().map_or(url, |repo| &repo.clone_url);
        let source = Pin { url: source_url.into(), branch: pull.head_branch.clone(), sha: pull.head.clone() };
        let changes = vec![Change { pull: Some(pull.number), head: source }];
        let target = self.pin(&pull.target, &tip);
        let draft =
            Draft { pull: Some(pull), changes, target, commit, tree, base: tip.clone(), upstream: start.upstream() };
        let (code, changed) = self.finish(draft, &jobs).await?;
        Ok(Some(Prepared { plan: plan(Basis::Ready(Box::new(code))), jobs, changed }))
    }

    /// The draft of a round on a commit of the target itself, which has been fetched.
    pub async fn target_draft<'p>(
        &self,
        pull: Option<&'p Pull>,
        branch: &Branch,
        commit: &Sha,
        base: &Sha,
    ) -> Result<Draft<'p>> {
        let (pin, tree) = (self.pin(branch, commit), self.core.mirrors.tree(self.watched.url(), commit).await?);
        Ok(Draft {
            pull,
            changes: Vec::new(),
            target: pin,
            commit: commit.clone(),
            tree,
            base: base.clone(),
            upstream: &[],
        })
    }

    pub fn target_plan(&self, subject: Subject, branch: &Branch, commit: &Sha, basis: Basis) -> Plan {
        Plan::of_trusted(Some(self.watched.id()), subject, branch, commit, basis, self.watched.rules.log_tail)
    }

    /// The whole code, and the paths that differ from its base if a job wants to know.
    pub async fn finish(&self, draft: Draft<'_>, jobs: &[Job]) -> Result<(Code, Option<Vec<String>>)> {
        let Draft { pull, changes, target, commit, tree, base, upstream } = draft;
        let (mirrors, url, rules) = (&self.core.mirrors, self.watched.url(), &self.watched.rules);
        let has_filters =
            base != commit && jobs.iter().any(|job| !job.paths.is_empty() || !job.paths_ignore.is_empty());
        let (base_tree, pins, submodules, newly_disabled) = tokio::try_join!(
            mirrors.tree(url, &base),
            runner::pin_dependencies(mirrors, jobs, Some(&self.access)),
            self.submodules(jobs, &commit, &target.sha),
            self.newly_disabled(jobs, &target.branch, &base, &commit),
        )?;
        let changed =
            if has_filters { Some(mirrors.touched_paths(url, &base, &commit, &submodules).await?) } else { None };
        let mut dependencies = pins.clone();
        for UpstreamPull { alias, pull, .. } in upstream {
            let Some(DependencyPin { pin, .. }) = dependencies.iter_mut().find(|pin| pin.alias == *alias) else {
                continue;
            };
            mirrors.fetch_pull(&pin.url, pull.number, &pull.head, &pull.target, Some(&self.access)).await?;
            (pin.branch, pin.sha) = (pull.head_branch.clone(), pull.head.clone());
        }
        let labels = pull
            .iter()
            .flat_map(|pull| &pull.labels)
            .filter(|label| !rules.labels.all().contains(label))
            .cloned()
            .collect();
        let sources = Sources {
            alias: rules.alias.clone(),
            base: target,
            merged_pull: pull.filter(|_| changes.is_empty()).map(|pull| pull.number),
            changes,
            commit,
            tree,
            submodules,
            labels,
        };
        Ok((
            Code {
                sources,
                dependencies,
                base: Base { commit: base, tree: base_tree, dependencies: pins },
                newly_disabled,
            },
            changed,
        ))
    }

    /// What `commit` adds to the disabled-test lists. The default branch's lists are noted for the dashboard.
    async fn newly_disabled(
        &self,
        jobs: &[Job],
        branch: &Branch,
        base: &Sha,
        commit: &Sha,
    ) -> Result<Vec<DisabledTest>> {
        let mut added = Vec::new();
        for path in BTreeSet::from_iter(jobs.iter().flat_map(|job| &job.disabled_tests)) {
            let (before, after) = (self.disabled_list(base, path).await, self.disabled_list(commit, path).await);
            if *branch == self.watched.client().repo().default_branch {
                self.core.store.note_disabled_tests(self.watched.id(), path, &before, self.core.clock.now())?;
            }
            let known: BTreeSet<_> = before.iter().map(|test| &test.name).collect();
            added.extend(after.into_iter().filter(|test| !known.contains(&test.name)).take(MOST_NEWLY_DISABLED));
        }
        Ok(added)
    }

    /// A list that cannot be read fails its jobs, with a better message than could be given here.
    async fn disabled_list(&self, commit: &Sha, path: &str) -> Vec<DisabledTest> {
        let bytes = self.core.mirrors.read_file(self.watched.url(), commit, path, results::MAX_FILE).await;
        let list = bytes.ok().flatten().and_then(|bytes| DisabledList::parse(&bytes).ok()).unwrap_or_default();
        let masker = self.core.runner.masker();
        let text = |text: &str| clip(&masker.mask(text), 500);
        let shown =
            |test: &DisabledTest| DisabledTest { name: text(&test.name), reason: test.reason.as_deref().map(text) };
        list.entries().iter().map(shown).collect()
    }
}

/// The jobs that `is_wanted` picks, and all that they need.
pub(super) fn chosen(all: &[Job], is_wanted: impl Fn(&Job) -> bool) -> Vec<Job> {
    policy::with_needs(all, is_wanted, |_| true).into_iter().cloned().collect()
}
