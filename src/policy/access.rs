//! What a person who has signed in to the dashboard may see and do.

use crate::config::Readers;
use crate::model::{ButtonKind, Login, Permission, Permissions, Pull, PullState, RepoId, Round, Subject};

pub fn readable_repos(readers: Readers, permissions: &Permissions) -> Vec<RepoId> {
    let least = match readers {
        Readers::Anyone => Permission::None,
        Readers::Read => Permission::Read,
        Readers::Write => Permission::Write,
    };
    permissions.by_repo.iter().filter(|(_, permission)| **permission >= least).map(|(repo, _)| *repo).collect()
}

/// For what tells of all repositories at once, as the metrics do.
pub fn reads_every_repo(readers: Readers, permissions: &Permissions) -> bool {
    !permissions.is_in_doubt && readable_repos(readers, permissions).len() == permissions.by_repo.len()
}

/// Whether it is certain that the person may see nothing.
pub fn is_shut_out(readers: Readers, permissions: &Permissions) -> bool {
    readers != Readers::Anyone && !permissions.is_in_doubt && readable_repos(readers, permissions).is_empty()
}

/// Devices serve all the repositories, so an administrator of any one may drain and restore them.
pub fn may_manage_devices(permissions: &Permissions) -> bool {
    permissions.by_repo.values().any(|permission| *permission == Permission::Admin)
}

/// Whether a press is worth storing. Nobody else's could count, and the rules of the commands judge the rest.
pub fn may_press(by: &Login, is_trusted: bool, pull: &Pull) -> bool {
    is_trusted || pull.author.as_ref() == Some(by)
}

/// The buttons that can do anything on the page of a round of this pull request.
pub fn buttons_for(round: &Round, pull: &Pull) -> &'static [ButtonKind] {
    let is_current = pull.state == PullState::Open && pull.head == round.plan.head;
    let is_red = round.jobs.iter().any(|job| job.state().is_red());
    match round.plan.subject {
        Subject::Pull(_) if !is_current => &[],
        Subject::Pull(_) if !round.is_live() => &[ButtonKind::Retest, ButtonKind::RetestAll],
        Subject::Pull(_) if is_red => &[ButtonKind::Retest, ButtonKind::Cancel],
        Subject::Pull(_) | Subject::Merged(_) if round.is_live() => &[ButtonKind::Cancel],
        _ => &[],
    }
}
