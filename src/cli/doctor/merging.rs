//! Whether the settings' way of merging goes with the rules that GitHub has for the target branches.

use super::finding::{Fault, Finding, Note, works};
use crate::config::Repository;
use crate::github::{BranchRule, GitHubError, RepoClient};
use crate::model::Branch;

/// It has nothing to say where neither GitHub nor the settings have a queue or batches.
pub async fn check(rules: &Repository, client: &RepoClient, branches: &[Branch]) -> Result<Vec<Finding>, GitHubError> {
    let groups = client.queue_branches().await?;
    let mut findings = Vec::new();
    for branch in branches.iter().filter(|_| !rules.advisory) {
        let in_force = client.branch_rules(branch).await?;
        let has_queue = in_force.contains(&BranchRule::MergeQueue) || groups.iter().any(|it| it.target == *branch);
        findings.extend(queue(rules, branch, has_queue));
        if rules.merge_batch > 1 {
            let by_ruleset = in_force.contains(&BranchRule::UpToDate);
            let is_strict = if by_ruleset { Some(true) } else { client.is_protection_strict(branch).await? };
            findings.push(batches(branch, is_strict));
        }
    }
    Ok(findings)
}

fn queue(rules: &Repository, branch: &Branch, has_queue: bool) -> Option<Finding> {
    Some(match (has_queue, rules.github_merge_queue) {
        (false, false) => return None,
        (true, true) => works(format!("{branch} has GitHub's merge queue, and its groups are tested")),
        (true, false) => Err(Fault::new(
            format!("{branch} has GitHub's merge queue, whose groups get no statuses and so time out"),
            "set `github_merge_queue: true`",
        )),
        // A queue that the older branch protection sets shows only while it has groups, so this may be no fault.
        (false, true) => Ok(Note::Remark(format!(
            "`github_merge_queue` is on, but no ruleset gives {branch} a merge queue; \
             unless branch protection does, automerge is refused there"
        ))),
    })
}

fn batches(branch: &Branch, is_strict: Option<bool>) -> Finding {
    match is_strict {
        Some(true) => Err(Fault::new(
            format!("batches cannot work on {branch}, whose protection demands up-to-date branches"),
            "turn off \"Require branches to be up to date before merging\", or leave `merge_batch` out",
        )),
        Some(false) => works(format!("the rules of {branch} allow batches")),
        None => Ok(Note::Remark(format!(
            "the branch protection of {branch} is hidden from these credentials; \
             `merge_batch` needs \"Require branches to be up to date before merging\" to be off there"
        ))),
    }
}
