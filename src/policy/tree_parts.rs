//! The part of a tree that counts towards a job's identity: all but its `paths_ignore`.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::config::{Globs, Job};
use crate::model::{IgnoreList, Plan, Reads, Sha, TreeFile, TreePart, digest};

fn list_of(globs: &Globs) -> IgnoreList {
    IgnoreList(digest(&globs.patterns()))
}

/// Any commit is a new input to a job with `history`, so no part is worked out for it.
fn ignored(job: &Job) -> Option<&Globs> {
    (job.checkout && !job.history && !job.paths_ignore.is_empty()).then_some(&job.paths_ignore)
}

/// It is the whole tree where the round does not know the job's part, as no round of an older release does.
pub(super) fn reads(job: &Job, parts: &[TreePart]) -> Reads {
    match ignored(job).map(list_of) {
        _ if !job.checkout => Reads::Nothing,
        Some(list) if parts.iter().any(|part| part.without == list) => Reads::AllBut(list),
        _ => Reads::Everything,
    }
}

/// The jobs' lists of patterns, each once.
pub fn ignore_lists(jobs: &[&Job]) -> Vec<Globs> {
    let lists = jobs.iter().filter_map(|job| ignored(job)).map(|globs| (globs.patterns(), globs));
    BTreeMap::from_iter(lists).into_values().cloned().collect()
}

/// As for path filters, a submodule or a link is left out only together with all that may lie behind it.
pub fn tree_part(tree: &Sha, files: &[TreeFile], ignored: &Globs) -> TreePart {
    let is_ignored = |file: &TreeFile| {
        ignored.matches(&file.path)
            && (!file.may_hold_files || file.path.to_str().is_some_and(|path| ignored.matches_all_within(path)))
    };
    let mut left = Sha256::new();
    for file in files.iter().filter(|file| !is_ignored(file)) {
        for field in [file.version.as_bytes(), file.path.as_os_str().as_encoded_bytes()] {
            left.update(field);
            left.update([0]);
        }
    }
    TreePart { tree: tree.clone(), without: list_of(ignored), digest: hex::encode(&left.finalize()[..16]) }
}

/// Whether one of `jobs` may have had the identity in the `earlier` round that it has under `plan`.
pub fn may_have_same_inputs(earlier: &Plan, plan: &Plan, jobs: &[&Job]) -> bool {
    let Some((then, now)) = earlier.code().zip(plan.code()) else { return false };
    let is_alike = |part: &TreePart| then.sources.part(&then.sources.tree, &part.without) == Some(&part.digest);
    then.sources.tree == now.sources.tree
        || now.sources.parts.iter().any(|part| part.tree == now.sources.tree && is_alike(part))
        // What a round shares it also finds again by itself.
        || !plan.is_sharing() && then.dependencies == now.dependencies && jobs.iter().any(|job| !job.checkout)
}
