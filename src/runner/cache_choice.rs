//! Which caches an attempt gets, and whether it may change them.
//!
//! A repository's caches lie under its id. `run` cannot know that before the bot has polled, so it then chooses a
//! folder by the repository's name, and leaves a mark that tells the bot to use that one too.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::Job;
use crate::executor::{CacheUse, CacheWrites};
use crate::model::{Admission, Plan, RepoName, SharedCaches, digest};
use crate::store::Store;

/// Jobs without a checkout have caches apart, which no pull request's code or definition changes.
pub(super) fn cache_use(store: &Store, state_dir: &Path, plan: &Plan, job: &Job) -> Result<CacheUse> {
    let common = common_caches(store, state_dir, plan)?;
    if job.checkout {
        return Ok(common);
    }
    let writes = if plan.repo.is_some() && !plan.is_sharing() { CacheWrites::Discard } else { common.writes };
    Ok(CacheUse { scope: format!("{}-no-checkout", common.scope), writes })
}

fn common_caches(store: &Store, state_dir: &Path, plan: &Plan) -> Result<CacheUse> {
    let writes = |is_trusted| if is_trusted { CacheWrites::Keep } else { CacheWrites::Discard };
    if let Some(id) = plan.repo {
        let marked = store.repo(id)?.and_then(|watched| marked_scope(state_dir, &watched.repo.name));
        let scope = marked.unwrap_or_else(|| id.to_string());
        return Ok(CacheUse { scope, writes: writes(plan.admission == Admission::Trusted) });
    }
    let work_tree = plan.code().and_then(|code| code.sources.work_tree.as_ref());
    Ok(match work_tree.and_then(|work_tree| work_tree.caches.clone()) {
        Some(SharedCaches { scope, is_trusted }) => CacheUse { scope, writes: writes(is_trusted) },
        None => CacheUse { scope: "local".into(), writes: CacheWrites::Keep },
    })
}

/// The folder in which the bot has this repository's caches, or will have them.
pub fn cache_scope_of(state_dir: &Path, name: &RepoName) -> Result<String> {
    if let Some(scope) = marked_scope(state_dir, name) {
        return Ok(scope);
    }
    if let Some(watched) = Store::open_or_empty(state_dir)?.repos()?.iter().find(|it| it.repo.name == *name) {
        return Ok(watched.repo.id.to_string());
    }
    let scope = named_scope(name);
    std::fs::create_dir_all(marks(state_dir))?;
    std::fs::write(marks(state_dir).join(&scope), "")?;
    Ok(scope)
}

fn marked_scope(state_dir: &Path, name: &RepoName) -> Option<String> {
    Some(named_scope(name)).filter(|scope| marks(state_dir).join(scope).exists())
}

fn named_scope(name: &RepoName) -> String {
    format!("named-{}", digest(&name.as_str().to_lowercase()))
}

fn marks(state_dir: &Path) -> PathBuf {
    state_dir.join("named-caches")
}
