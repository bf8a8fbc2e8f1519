//! The disabled-test lists of a commit, and those that a job's steps make, for the dashboard.

use anyhow::Result;

use super::shared::RunnerContext;
use crate::model::{DisabledTest, JobName, Masker, Plan, Sha};
use crate::results::{self, DisabledList};
use crate::store::ListOrigin;
use crate::workspace::Mirrors;

/// A list as an ended job left it, with its path.
pub(super) type LeftList = (String, Vec<DisabledTest>);

/// Empty if it cannot be read. Such a list fails its jobs, with a better message than could be given here.
pub async fn committed_list(
    mirrors: &Mirrors,
    url: &str,
    commit: &Sha,
    path: &str,
    masker: &Masker,
) -> Vec<DisabledTest> {
    let bytes = mirrors.read_file(url, commit, path, results::MAX_FILE).await.ok().flatten();
    bytes.and_then(|bytes| DisabledList::parse(&bytes).ok()).unwrap_or_default().shown(masker)
}

/// A list counts as generated if it is not as the tested commit has it. Only runs for the default branch are noted,
/// and none with a pull request's own jobs, with unmerged dependencies, or on the old commits of a search.
pub(super) async fn note_generated(
    context: &RunnerContext,
    plan: &Plan,
    job: &JobName,
    lists: &[LeftList],
    masker: &Masker,
) -> Result<()> {
    let RunnerContext { store, mirrors, clock, .. } = context;
    let is_wanted = !lists.is_empty() && plan.is_sharing() && !plan.is_search();
    let Some((repo, code)) = plan.repo.zip(plan.code()).filter(|_| is_wanted) else { return Ok(()) };
    if store.repo(repo)?.is_none_or(|watched| watched.repo.default_branch != plan.target) {
        return Ok(());
    }
    for (path, left) in lists {
        let committed = committed_list(mirrors, &code.sources.base.url, &code.sources.commit, path, masker).await;
        let generated = if *left == committed { &[][..] } else { left };
        let origin = ListOrigin { repo, path, job: Some(job), tip: &plan.tip, pull: plan.subject.unmerged_pull() };
        store.note_disabled_list(&origin, generated, clock.now())?;
    }
    Ok(())
}
