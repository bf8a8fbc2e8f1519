//! What GitHub should show on the commit of a merge group.

use std::sync::Arc;

use super::item::Item;
use super::report::Publication;
use super::target::RepoTarget;
use crate::github::{CheckRun, CheckState};
use crate::model::{MergeGroup, StatusState, Subject, Timestamp, digest, numbers};

impl Publication {
    /// The three statuses, and the check run, since branch rules may require any of them of a group too.
    pub fn of_group(repo_target: &Arc<RepoTarget>, group: &MergeGroup, now: Timestamp) -> Self {
        let head = &group.branch.commit;
        let mut items = Item::statuses(repo_target, head, group.standing.round);
        if let Some((name, number)) = repo_target.check_name.clone().zip(group.pull()) {
            let verdict = &group.standing.verdict;
            let state = match verdict.state() {
                StatusState::Success => CheckState::Success,
                StatusState::Pending => CheckState::InProgress,
                StatusState::Error | StatusState::Failure => CheckState::Failure,
            };
            let check = CheckRun {
                name,
                external_id: format!("{}:group", repo_target.id()),
                state,
                title: verdict.description(),
                summary: format!("The merge group of {}. Its report is on #{number}.", numbers(&group.members())),
                url: repo_target.page_of(group.standing.round),
                annotations: Vec::new(),
                buttons: Vec::new(),
            };
            let digest = digest(&(state, &check.title));
            items.push(Item::Check { number, head: head.clone(), check: Box::new(check), digest, round: None });
        }
        Self {
            repo_target: repo_target.clone(),
            subject: Subject::Group(group.members()),
            head: Some(head.clone()),
            active_at: now,
            is_last: false,
            items,
        }
    }
}
