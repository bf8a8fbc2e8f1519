//! Which pull requests a group's commit claims to hold.

use std::collections::BTreeMap;

use crate::model::{PullNumber, QueueBranch, QueueCommit, Sha};

/// The claim that `commit` is what GitHub makes of putting one pull request onto `onto`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub number: PullNumber,
    pub onto: Sha,
    pub commit: Sha,
    merged: Vec<Sha>,
}

impl Claim {
    /// Whether the claim is true of this head. `merged_tree` is that of the bot's own merge of it onto `onto`, and is
    /// absent for a conflict.
    pub fn holds_just(&self, head: &Sha, tree: &Sha, merged_tree: Option<&Sha>) -> bool {
        merged_tree == Some(tree) && self.merged.iter().all(|parent| parent == head)
    }
}

/// Cuts the `line` from the target to a group, oldest first, into one claim for each pull request. Absent if some of
/// it is nobody's. A commit is known by the name of a group's branch that points to it, or else by the head that it
/// merges; `proposers` has the open pull request of each such head.
pub fn claims(
    line: &[QueueCommit],
    branches: &[QueueBranch],
    proposers: &BTreeMap<Sha, PullNumber>,
) -> Option<Vec<Claim>> {
    let mut claims = Vec::new();
    let mut onto = &line.first()?.parent;
    let mut merged = Vec::new();
    for step in line {
        merged.extend_from_slice(&step.merged);
        let named = branches.iter().filter(|branch| branch.commit == step.commit).find_map(QueueBranch::named_pull);
        // All but the last commit of a rebase have neither.
        let Some(number) = named.or_else(|| proposers.get(step.merged.first()?).copied()) else { continue };
        let merged = std::mem::take(&mut merged);
        claims.push(Claim { number, onto: onto.clone(), commit: step.commit.clone(), merged });
        onto = &step.commit;
    }
    (*onto == line.last()?.commit).then_some(claims)
}
