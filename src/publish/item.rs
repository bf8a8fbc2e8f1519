//! The things that a report wants shown, and whether and how urgently each differs from what is.

use anyhow::Result;

use super::budget::progress_gap;
use super::shown::*;
use crate::github::{CheckRun, CheckState, Reaction};
use crate::model::*;
use crate::render::NoticeView;
use crate::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// GitHub may be showing a green that no longer holds.
    Withdrawal,
    Verdict,
    Routine,
    Progress,
}

pub enum Item {
    /// One of the three. Its value is looked up late, since pull requests that share a head share it.
    Status {
        head: Sha,
        gate: Gate,
        context: String,
        url: Option<String>,
    },
    Comment(CommentWanted),
    Check {
        number: PullNumber,
        head: Sha,
        check: Box<CheckRun>,
        digest: String,
        round: Option<RoundId>,
    },
    /// Done once for each key.
    Once {
        key: String,
        number: PullNumber,
        action: OneShot,
    },
    Issue {
        branch: Branch,
        body: String,
        is_red: bool,
    },
}

pub struct CommentWanted {
    pub number: PullNumber,
    pub body: String,
    /// While jobs run, a change that leaves this the same is only progress.
    pub phase: Option<String>,
    pub urgency: Urgency,
    /// A closed pull request gets its comment updated, but no new one.
    pub may_create: bool,
    /// A reading at this time, by the bot's clock, found no status comment of ours.
    pub missed_at: Option<Timestamp>,
}

pub enum OneShot {
    Notice(NoticeView),
    Reply(String),
    React(CommentId, Reaction),
    AddLabel(Label),
    RemoveLabel(Label),
}

/// Where open pull requests share a head, the worst state among the inspected ones shows.
pub fn wanted_status(store: &Store, repo: RepoId, head: &Sha, gate: Gate) -> Result<Option<(StatusState, String)>> {
    let mut standings = store.standings_on(repo, head)?;
    // One that has a round was inspected, even if that is in doubt now.
    let counts = |standing: &Standing| standing.inspection.is_cleared() || standing.round.is_some();
    if standings.iter().any(|(_, standing)| counts(standing)) {
        standings.retain(|(_, standing)| counts(standing));
    }
    let worst = standings.into_iter().max_by_key(|(number, standing)| (standing.states()[gate], *number));
    Ok(worst.map(|(_, standing)| (standing.states()[gate], standing.descriptions()[gate].clone())))
}

/// That an item must be written, and no earlier than when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    pub urgency: Urgency,
    pub at: Timestamp,
}

impl Item {
    pub fn slot(&self) -> String {
        match self {
            Self::Status { head, context, .. } => status_slot(head, context),
            Self::Comment(comment) => comment_slot(comment.number),
            Self::Check { number, head, .. } => check_slot(*number, head),
            Self::Once { key, number, .. } => format!("once {number} {key}"),
            Self::Issue { branch, .. } => issue_slot(branch),
        }
    }

    /// Absent when GitHub shows it already.
    pub fn due(&self, store: &Store, repo: RepoId) -> Result<Option<Due>> {
        let slot = self.slot();
        let urgency = match self {
            Self::Status { head, gate, .. } => {
                let shown: Option<StatusShown> = store.published(repo, &slot)?;
                wanted_status(store, repo, head, *gate)?.and_then(|wanted| status_urgency(&wanted, shown))
            }
            Self::Comment(comment) => return Ok(comment.due(&store.published(repo, &slot)?.unwrap_or_default())),
            Self::Check { check, digest, .. } => {
                let shown: CheckShown = store.published(repo, &slot)?.unwrap_or_default();
                (shown.digest.as_ref() != Some(digest)).then_some(match check.state {
                    CheckState::Success => Urgency::Verdict,
                    _ if shown.may_be_green => Urgency::Withdrawal,
                    CheckState::Failure => Urgency::Verdict,
                    _ => Urgency::Routine,
                })
            }
            Self::Once { .. } => store.published::<bool>(repo, &slot)?.is_none().then_some(Urgency::Verdict),
            Self::Issue { body, is_red, .. } => {
                let shown: IssueShown = store.published(repo, &slot)?.unwrap_or_default();
                let differs = if *is_red { shown.digest != Some(digest(body)) } else { shown.may_be_open() };
                differs.then_some(Urgency::Verdict)
            }
        };
        Ok(urgency.map(|urgency| Due { urgency, at: Timestamp::MIN }))
    }
}

fn status_urgency(wanted: &(StatusState, String), shown: Option<StatusShown>) -> Option<Urgency> {
    let may_be_green = shown
        .as_ref()
        .is_some_and(|shown| shown.status.as_ref().is_none_or(|(state, _)| *state == StatusState::Success));
    match wanted.0 {
        _ if shown.is_some_and(|shown| shown.status.as_ref() == Some(wanted)) => None,
        StatusState::Success => Some(Urgency::Verdict),
        _ if may_be_green => Some(Urgency::Withdrawal),
        StatusState::Pending => Some(Urgency::Routine),
        StatusState::Failure | StatusState::Error => Some(Urgency::Verdict),
    }
}

impl CommentWanted {
    pub fn is_progress(&self, shown: &CommentShown) -> bool {
        self.phase.is_some() && self.phase == shown.phase && shown.digest.is_some()
    }

    fn due(&self, shown: &CommentShown) -> Option<Due> {
        let was_deleted = self.may_create && self.missed_at.is_some_and(|read_at| shown.at < read_at);
        if shown.id.is_none() && !self.may_create || shown.digest == Some(digest(&self.body)) && !was_deleted {
            None
        } else if self.is_progress(shown) && !was_deleted {
            Some(Due { urgency: Urgency::Progress, at: later(shown.at, progress_gap(shown.progress_edits)) })
        } else {
            Some(Due { urgency: self.urgency, at: Timestamp::MIN })
        }
    }
}
