//! Where the commits of a user's work tree come from. It only reads their repository.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

use super::git::Git;
use crate::model::{Branch, Sha};

/// Where a name is in several, the last counts: in a fork's clone, `upstream` is what the bot calls `origin`.
const PLACES_OF_BRANCHES: [&str; 3] = ["refs/heads/", "refs/remotes/origin/", "refs/remotes/upstream/"];

/// For each branch, the newest of its commits that HEAD builds on. To a job these are the branches of `origin`, so
/// that whichever it takes for its target, the difference is the user's change, as in a merge for testing.
pub async fn branch_points(work_tree: &Path) -> Result<BTreeMap<Branch, Sha>> {
    if !has_commits(work_tree).await? {
        return Ok(BTreeMap::new());
    }
    let list = [&["for-each-ref", "--format=%(objectname) %(refname)"][..], &PLACES_OF_BRANCHES].concat();
    let refs = ask(work_tree, &list).await?;
    let mut tips = BTreeMap::new();
    for place in PLACES_OF_BRANCHES {
        let refs = refs.lines().filter_map(|line| line.split_once(' '));
        tips.extend(refs.filter_map(|(tip, name)| Some((name.strip_prefix(place)?, tip))));
    }
    let globs = ["--branches", "--remotes=origin", "--remotes=upstream"];
    let list = [&["rev-list", "--first-parent", "--parents"][..], &globs, &["--not", "HEAD", "--"]].concat();
    let ahead = ask(work_tree, &list).await?;
    // Each commit that HEAD lacks, with its first parent if it has one.
    let parents: HashMap<_, _> =
        ahead.lines().map(|line| line.split(' ')).filter_map(|mut ids| Some((ids.next()?, ids.next()))).collect();
    let mut points = BTreeMap::new();
    for (name, tip) in tips {
        let mut point = Some(tip);
        while let Some(parent) = point.and_then(|commit| parents.get(commit)) {
            point = *parent;
        }
        if let Some(point) = point {
            points.insert(name.into(), point.parse()?);
        }
    }
    Ok(points)
}

/// Whether HEAD has a commit that is neither on a branch of `remote` nor was committed in this clone, as one of a
/// fetched pull request is. A commit's own word for who made it counts for nothing, so the reflog is asked.
pub async fn has_foreign_commits(work_tree: &Path, remote: Option<&str>) -> Result<bool> {
    if !has_commits(work_tree).await? {
        return Ok(false);
    }
    let remote = remote.unwrap_or("origin");
    // Some clones are set up to fetch every pull request as if it were a branch.
    let [pr, pull] = ["pr", "pull"].map(|folder| format!("--exclude={remote}/{folder}/*"));
    let branches = format!("--remotes={remote}");
    let unpushed = ask(work_tree, &["rev-list", "HEAD", "--not", &pr, &pull, &branches, "--"]).await?;
    let reflog = ask(work_tree, &["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--"]);
    let reflog = reflog.await?;
    let events = reflog.lines().filter_map(|line| line.split_once(' '));
    let own: HashSet<_> = events.filter(|(_, event)| event.starts_with("commit")).map(|(commit, _)| commit).collect();
    Ok(unpushed.lines().any(|commit| !own.contains(commit)))
}

async fn has_commits(work_tree: &Path) -> Result<bool> {
    let git = Git::configured().inside(work_tree).args(["rev-parse", "--quiet", "--verify", "HEAD"]);
    Ok(git.output().await?.status.success())
}

async fn ask(work_tree: &Path, args: &[&str]) -> Result<String> {
    let output = Git::configured().inside(work_tree).args(args).run().await?;
    Ok(String::from_utf8_lossy(&output).into_owned())
}
