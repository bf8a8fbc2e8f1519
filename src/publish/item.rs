//! The things that a report wants shown, and whether and how urgently each differs from what is.

use anyhow::Result;

use super::budget::{Urgency, progress_gap, refusal_gap};
use super::shown::{
    CheckShown, CommentShown, IssueShown, StatusShown, check_slot, comment_slot, issue_slot, status_slot,
};
use super::target::RepoTarget;
use crate::github::{CheckRun, CheckState, Reaction};
use crate::model::{Branch, CommentId, Gate, Label, PullNumber, RoundId, Sha, StatusState, Timestamp, digest, later};
use crate::policy::Sharer;
use crate::render::NoticeView;
use crate::store::Store;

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
    Issue(IssueWanted),
}

pub struct IssueWanted {
    pub branch: Branch,
    pub body: String,
    pub is_open: bool,
    /// Scheduled jobs fail, of which nothing else would tell. Any other issue is written only where the App may.
    pub is_for_schedule: bool,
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

/// That an item must be written, and no earlier than when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    pub urgency: Urgency,
    pub at: Timestamp,
}

impl Item {
    /// The three statuses of a commit, or none where the repository is advisory.
    pub fn statuses(target: &RepoTarget, head: &Sha, round: Option<RoundId>) -> Vec<Self> {
        let contexts = target.contexts.iter().filter(|_| !target.rules.advisory);
        let status = |(gate, context): (Gate, &String)| Self::Status {
            head: head.clone(),
            gate,
            context: context.clone(),
            url: target.page_of(round),
        };
        contexts.map(status).collect()
    }

    pub fn slot(&self) -> String {
        match self {
            Self::Status { head, context, .. } => status_slot(head, context),
            Self::Comment(comment) => comment_slot(comment.number),
            Self::Check { number, head, .. } => check_slot(*number, head),
            Self::Once { key, number, .. } => format!("once {number} {key}"),
            Self::Issue(issue) => issue_slot(&issue.branch),
        }
    }

    /// Absent when GitHub shows it already. `sharers` are the pull requests that have its report's head.
    pub fn due(&self, store: &Store, target: &RepoTarget, sharers: &[Sharer]) -> Result<Option<Due>> {
        let repo = target.id();
        let slot = self.slot();
        let urgency = match self {
            Self::Status { head, gate, .. } => {
                let shown: Option<StatusShown> = store.published(repo, &slot)?;
                target.wanted_status(store, head, sharers, *gate)?.and_then(|wanted| status_urgency(&wanted, shown))
            }
            Self::Comment(comment) => return Ok(comment.due(&store.published(repo, &slot)?.unwrap_or_default())),
            Self::Check { check, digest, .. } => {
                let shown: CheckShown = store.published(repo, &slot)?.unwrap_or_default();
                if let Some(refusals) = shown.refusals.filter(|_| shown.digest.as_ref() == Some(digest)) {
                    let at = later(refusals.last_at, refusal_gap(refusals.count));
                    return Ok(Some(Due { urgency: Urgency::Progress, at }));
                }
                (shown.digest.as_ref() != Some(digest)).then_some(match check.state {
                    CheckState::Success => Urgency::Verdict,
                    _ if shown.may_be_green => Urgency::Withdrawal,
                    CheckState::Failure => Urgency::Verdict,
                    _ => Urgency::Routine,
                })
            }
            Self::Once { .. } => store.published::<bool>(repo, &slot)?.is_none().then_some(Urgency::Verdict),
            Self::Issue(IssueWanted { body, is_open, .. }) => {
                let shown: IssueShown = store.published(repo, &slot)?.unwrap_or_default();
                let differs = if *is_open { shown.digest != Some(digest(body)) } else { shown.may_be_open() };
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
