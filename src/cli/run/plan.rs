//! Turns a work tree into the plan of a round, and says what it is doing, since a first fetch can take minutes.

use anyhow::Result;

use super::progress::tell;
use super::setting::Setting;
use crate::config::Dependency;
use crate::model::{Base, Basis, Code, Plan, RoundTags, SharedCaches, Sources, Subject, WorkTree};
use crate::runner;
use crate::workspace::{self, Mirrors};

const TAIL: usize = 30;

pub async fn plan(setting: &Setting, mirrors: &Mirrors) -> Result<Plan> {
    tell("reading", &format!("the work tree {}", setting.tree.display()));
    let pin = mirrors.snapshot(&setting.tree).await?;
    let commit = pin.sha.clone();
    let (tree, tags, branches, caches) = tokio::try_join!(
        mirrors.tree(&pin.url, &commit),
        mirrors.tags(&pin.url, &commit),
        workspace::branch_points(&setting.tree),
        shared_caches(setting),
    )?;
    let mut submodules = Vec::new();
    if setting.jobs.iter().any(|job| job.submodules) {
        tell("fetching", "the submodules");
        submodules = mirrors.submodules(&pin.url, &commit, &commit, None).await?;
    }
    let mut dependencies = Vec::new();
    for dependency @ Dependency { alias, reference, .. } in runner::dependencies_of(&Vec::from_iter(&setting.jobs)) {
        tell("fetching", &format!("{alias} at {reference}"));
        dependencies.push(runner::pin_dependency(mirrors, dependency, None).await?);
    }
    let base = Base { commit, tree: tree.clone(), dependencies: dependencies.clone() };
    let sources = Sources {
        submodules,
        tags: RoundTags { of_commit: tags.clone(), of_base: tags },
        work_tree: Some(WorkTree { branches, caches }),
        ..Sources::of_commit(setting.alias.clone(), pin.clone(), tree)
    };
    let code = Code { sources, dependencies, base, newly_disabled: Vec::new() };
    Ok(Plan::of_trusted(None, Subject::Local, &pin.branch, &pin.sha, Basis::Ready(Box::new(code)), TAIL))
}

/// Absent for a tree of no repository that the settings name. What the bot's jobs find in a cache they trust, so a
/// tree that may be a stranger's pull request changes only a copy, as it would under the bot.
async fn shared_caches(setting: &Setting) -> Result<Option<SharedCaches>> {
    let Some(name) = setting.repository.clone().filter(|_| setting.jobs.iter().any(|job| !job.cache.is_empty())) else {
        return Ok(None);
    };
    let remote = setting.remote.as_ref().map(|remote| remote.label.as_str());
    let is_trusted = !workspace::has_foreign_commits(&setting.tree, remote).await?;
    if !is_trusted {
        tell("using", &format!("a copy of the bot's caches, since HEAD has commits from elsewhere than {name}"));
    }
    let state_dir = setting.settings.state_dir.clone();
    let scope = tokio::task::spawn_blocking(move || runner::cache_scope_of(&state_dir, &name)).await??;
    Ok(Some(SharedCaches { scope, is_trusted }))
}
