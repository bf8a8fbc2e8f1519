//! Finds out from git what a merge group's commit holds.

use std::collections::BTreeMap;

use anyhow::Result;

use super::context::Engine;
use super::host::Merged;
use crate::model::{GroupEntry, Lineup, QueueBranch};
use crate::policy;

/// Absent unless the commit is a commit of the target, then the present heads of pull requests one by one, and nothing
/// else. Names and parents only say whose heads to try: each is merged again here, and the trees must be equal.
pub(super) async fn identify(engine: &Engine, branch: &QueueBranch, all: &[QueueBranch]) -> Result<Option<Lineup>> {
    let host = &engine.host;
    host.fetch_commit(&branch.name, &branch.commit).await?;
    let Some(tip) = host.fetch_branch(&branch.target).await? else { return Ok(None) };
    let line = host.line_to(&tip, &branch.commit).await?;
    let mut proposers = BTreeMap::new();
    for head in line.iter().flat_map(|step| &step.merged) {
        let proposer = engine.ledger.sharers(head)?.into_iter().find(|sharer| sharer.target == branch.target);
        proposers.extend(proposer.map(|sharer| (head.clone(), sharer.number)));
    }
    let Some(claims) = policy::claims(&line, all, &proposers) else { return Ok(None) };
    let mut entries = Vec::new();
    for claim in &claims {
        let Some(head) = engine.ledger.head_of(claim.number)? else { return Ok(None) };
        host.fetch_commit(&branch.target, &head).await?;
        let merged_tree = match host.merge(&claim.onto, &head).await? {
            Merged::Clean { tree, .. } => Some(tree),
            Merged::Conflict(_) => None,
        };
        if !claim.holds_just(&head, &host.tree(&claim.commit).await?, merged_tree.as_ref()) {
            return Ok(None);
        }
        entries.push(GroupEntry { number: claim.number, head });
    }
    Ok(claims.first().map(|first| Lineup { base: first.onto.clone(), entries }))
}
