//! Where a local run happens, and with which jobs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio::task::spawn_blocking;

use super::args::Args;
use crate::cli::remote::Remote;
use crate::config::{self, Inherited, Job, Occasion, SecretSource, Settings, SiteSettings, name_glob};
use crate::model::{Alias, Outage, OutageKind, RepoName, Timestamp, leases};
use crate::store::{Ownership, Store, make_state_dir};
use crate::{policy, runner, workspace};

/// The runs whose logs and workspaces are kept.
const RUNS_KEPT: usize = 10;

pub struct Setting {
    pub settings: Settings,
    pub jobs: Vec<Job>,
    pub alias: Alias,
    pub tree: PathBuf,
    /// The one of the settings' repositories that the tree is a clone of, as far as can be told.
    pub repository: Option<RepoName>,
    pub remote: Option<Remote>,
}

impl Setting {
    pub fn new(args: &Args) -> Result<Self> {
        let tree = args.dir.canonicalize().with_context(|| format!("cannot find {}", args.dir.display()))?;
        let own_alias = config::alias_of(&tree.file_name().unwrap_or_default().to_string_lossy());
        let Some(file) = &args.config else {
            let jobs = chosen(&config::load_jobs(&args.jobs, &Inherited::default(), SiteSettings::Unknown)?, args)?;
            return Self::here(jobs, own_alias, tree);
        };
        let settings = Settings::load(file)?;
        let remote = Remote::of(&tree);
        let cloned = remote.as_ref().map(|remote| RepoName::from(remote.name.as_str()));
        let named = settings.repositories.iter().find(|repository| Some(&repository.name) == cloned.as_ref());
        let repository = named.or(match &settings.repositories[..] {
            [only] => Some(only),
            all => all.iter().find(|repository| config::alias_of(repository.name.as_str()) == own_alias),
        });
        let (inherited, alias) =
            repository.map_or((Inherited::default(), own_alias), |it| (it.inherited.clone(), it.alias.clone()));
        let jobs = chosen(&config::load_jobs(&args.jobs, &inherited, SiteSettings::Known(&settings))?, args)?;
        let repository = repository.filter(|_| named.is_some() || cloned.is_none()).map(|it| it.name.clone());
        Ok(Self { settings, jobs, alias, tree, repository, remote })
    }

    /// Without settings every job runs on this machine, and takes its secrets from the environment.
    fn here(mut jobs: Vec<Job>, alias: Alias, tree: PathBuf) -> Result<Self> {
        let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let cache = cache
            .or_else(|| Some(std::env::home_dir()?.join(".cache")))
            .context("set HOME, so that logs have a place")?;
        let mut settings = Settings::local(cache.join("autotester"));
        for job in &mut jobs {
            ensure!(job.jenkins.is_none(), "{} is a Jenkins job: give --config, or choose others with --job", job.name);
            job.executor = "local".into();
            job.device = None;
            settings.secrets.extend(job.secrets.iter().map(|name| (name.clone(), SecretSource::Env(name.clone()))));
        }
        Ok(Self { settings, jobs, alias, tree, repository: None, remote: None })
    }

    /// A device serves one job at a time, so a run that needs any shuts the bot out, and keeps off those that the
    /// bot's jobs still hold.
    pub fn reserve_devices(&self, own: &Store) -> Result<Option<Ownership>> {
        if self.jobs.iter().all(|job| job.device.is_none()) {
            return Ok(None);
        }
        let ownership = Ownership::take(&self.settings.state_dir).context("the devices are not free")?;
        let bots = Store::copy_of(&self.settings.state_dir)?;
        let open = bots.open_rounds()?;
        let held = leases(&open).map(|(unit, ..)| Outage {
            unit,
            kind: OutageKind::Drained,
            reason: "leased".into(),
            at: Timestamp::now(),
        });
        bots.outages()?.into_iter().chain(held).try_for_each(|outage| own.begin_outage(&outage))?;
        Ok(Some(ownership))
    }

    /// Makes this run's folder, and removes those of old runs.
    pub async fn new_folder(&self, site: &runner::Installation) -> Result<PathBuf> {
        let state_dir = self.settings.state_dir.clone();
        let (folder, old_runs) = spawn_blocking(move || make_run_folder(&state_dir)).await??;
        for old in old_runs {
            site.discard_everywhere(&old).await;
            spawn_blocking(move || {
                if let Err(error) = workspace::remove_tree(&old) {
                    tracing::warn!("cannot remove {}: {error}", old.display());
                }
            })
            .await?;
        }
        Ok(folder)
    }
}

/// Gives the new folder, and those of the runs that need not be kept.
fn make_run_folder(state_dir: &Path) -> Result<(PathBuf, Vec<PathBuf>)> {
    let runs = state_dir.join("runs");
    let made = make_state_dir(state_dir).and_then(|()| std::fs::create_dir_all(&runs));
    made.with_context(|| format!("cannot make {}", runs.display()))?;
    let mut earlier = Vec::from_iter(std::fs::read_dir(&runs)?.flatten().map(|entry| entry.path()));
    earlier.sort();
    // One that began today may still be going.
    let is_over = |run: &PathBuf| {
        let age = run.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
        age.is_some_and(|age| age.as_secs() > 24 * 3600)
    };
    let old_runs = earlier.into_iter().rev().skip(RUNS_KEPT).filter(is_over).collect();
    let folder = runs.join(format!("{}-{}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), std::process::id()));
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    Ok((folder.canonicalize()?, old_runs))
}

fn chosen(all: &[Job], args: &Args) -> Result<Vec<Job>> {
    let mut globs = Vec::new();
    for pattern in &args.job {
        let glob = name_glob(pattern)?;
        if !all.iter().any(|job| glob.is_match(job.name.as_str())) {
            bail!("no job matches {pattern:?}; `autotester check {}` lists them", args.jobs.display());
        }
        globs.push(glob);
    }
    let gates = |job: &Job| job.on.contains(&Occasion::PullRequest);
    let has_gating_jobs = all.iter().any(gates);
    let is_wanted = |job: &Job| match &globs[..] {
        [] => gates(job) || !has_gating_jobs,
        globs => globs.iter().any(|glob| glob.is_match(job.name.as_str())),
    };
    Ok(policy::with_needs(all, is_wanted, |_| true).into_iter().cloned().collect())
}
