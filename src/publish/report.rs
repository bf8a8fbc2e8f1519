//! All that GitHub should show of a pull request, or of a branch.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::budget::Urgency;
use super::context::PublisherContext;
use super::item::{CommentWanted, IssueWanted, Item, OneShot};
use super::target::RepoTarget;
use crate::github::{Annotation, Button, CheckRun, CheckState, Reaction};
use crate::model::{
    Answer, AttemptState, Comment, Notice, Pull, PullState, RETEST_ALL_BUTTON, RETEST_BUTTON, RemarkId, Reply, RepoId,
    RoundId, RoundJob, STATUS_MARKER, Sha, Snapshot, Standing, StatusState, Subject, Tally, Timestamp, Verdict, digest,
};
use crate::policy::{Announcement, Breakage, LabelChange, Sharer};
use crate::render::{BreakageView, IssueView, NoticeView, PullFacts, PullView, ReplyView, RoundFacts, reservations};
use crate::store::Store;

pub struct Publication {
    pub(super) repo_target: Arc<RepoTarget>,
    pub(super) subject: Subject,
    pub(super) head: Option<Sha>,
    /// Among equally urgent writes, the newest activity goes first.
    pub(super) active_at: Timestamp,
    /// The pull request is closed, and nothing of it runs.
    pub(super) is_last: bool,
    /// Equally urgent ones are written in this order.
    pub(super) items: Vec<Item>,
}

impl Publication {
    pub(super) fn repo(&self) -> RepoId {
        self.repo_target.client.repo().id
    }

    /// A report replaces the one that has the same. Two groups may have the same members, or none that is known.
    pub(super) fn key(&self) -> (RepoId, Subject, Option<Sha>) {
        (self.repo(), self.subject.clone(), self.head.clone().filter(|_| matches!(self.subject, Subject::Group(_))))
    }

    /// The open pull requests that have its head, as they are stored now.
    pub(super) fn sharers(&self, store: &Store) -> Result<Vec<Sharer>> {
        self.head.as_ref().map_or(Ok(Vec::new()), |head| store.sharers(self.repo(), head))
    }

    /// Only the statuses of a pull request's head, as the store has them.
    pub fn of_statuses(repo_target: &Arc<RepoTarget>, pull: &Pull, round: Option<RoundId>) -> Self {
        Self {
            repo_target: repo_target.clone(),
            subject: Subject::Pull(pull.number),
            head: Some(pull.head.clone()),
            active_at: pull.updated_at,
            is_last: pull.state != PullState::Open,
            items: Item::statuses(repo_target, &pull.head, round),
        }
    }

    /// The statuses and the comment. `read_at` is when the snapshot's reading began, if that was just now.
    pub fn of_pull(
        repo_target: &Arc<RepoTarget>,
        context: &PublisherContext,
        facts: PullFacts,
        read_at: Option<Timestamp>,
    ) -> Self {
        let PullFacts { snapshot, standing, rounds, .. } = facts;
        let mut report = Self::of_statuses(repo_target, &snapshot.pull, standing.round);
        report.is_last &= rounds.iter().all(|round| round.ended_at.is_some());
        let is_ours =
            |comment: &Comment| comment.author.as_ref() == Some(&repo_target.login) && comment.body == STATUS_MARKER;
        let activity = &snapshot.activity;
        let has_verdict = standing.verdict.state() != StatusState::Pending || facts.after_merge.is_some();
        let comment = CommentWanted {
            number: snapshot.pull.number,
            body: context.templates.comment(PullView::new(facts)),
            phase: phase(facts),
            urgency: if has_verdict { Urgency::Verdict } else { Urgency::Routine },
            may_create: snapshot.pull.state == PullState::Open || facts.after_merge.is_some(),
            missed_at: read_at.filter(|_| activity.flood.is_none() && !activity.comments.iter().any(is_ours)),
        };
        report.items.insert(0, Item::Comment(comment));
        report
    }

    fn once(&mut self, key: String, action: OneShot) {
        self.items.extend(self.subject.pull().map(|number| Item::Once { key, number, action }));
    }

    pub fn add_announcements(&mut self, facts: PullFacts, group: Option<RoundFacts>, announcements: &[Announcement]) {
        for announcement in announcements {
            let (key, view) = match announcement {
                Announcement::Verdict(Notice { number, head, .. }) => {
                    let view = facts.round.map(|round| NoticeView::of_verdict(&facts.standing.verdict, round));
                    (format!("{number} {}", head.short()), view)
                }
                Announcement::RedGroup(verdict) => {
                    let commit = group.map_or("", |group| group.round.plan.head.short());
                    (format!("group {commit}"), group.map(|group| NoticeView::of_red_group(verdict, group)))
                }
                Announcement::RedAfterMerge => ("merged".into(), facts.after_merge.map(NoticeView::of_red_merge)),
                Announcement::UntestedMerge(commit) => ("untested".into(), Some(NoticeView::of_untested_merge(commit))),
            };
            if let Some(view) = view {
                self.once(format!("notice {key}"), OneShot::Notice(view));
            }
        }
    }

    /// A comment gets a reaction, and words only where that does not say it all. A review can take no reaction.
    pub fn add_replies(&mut self, context: &PublisherContext, snapshot: &Snapshot, replies: &[Reply]) {
        let head = &snapshot.pull.head;
        let names = self.repo_target.names.clone();
        for Reply { to, answer } in replies {
            let (name, reaction) = match answer {
                Answer::Refused(_) => ("refusal", Reaction::Refused),
                Answer::Accepted | Answer::Help => ("acceptance", Reaction::Accepted),
            };
            match *to {
                RemarkId::Comment(comment) => {
                    self.once(format!("{name} {comment}"), OneShot::React(comment, reaction));
                    if let Some(view) = ReplyView::new(answer, head, &names) {
                        self.once(format!("reply {comment}"), OneShot::Reply(context.templates.reply(&view)));
                    }
                }
                RemarkId::Review { review } => {
                    let text = snapshot.activity.review_texts.iter().find(|text| text.id == review);
                    let view = ReplyView::to_review(answer, head, &names, text.and_then(|text| text.author.as_ref()));
                    self.once(format!("{name} of review {review}"), OneShot::Reply(context.templates.reply(&view)));
                }
            }
        }
    }

    pub fn add_labels(&mut self, changes: Vec<LabelChange>) {
        for change in changes {
            match change {
                LabelChange::Add { label, key } => self.once(key, OneShot::AddLabel(label)),
                LabelChange::Remove { label, key } => self.once(key, OneShot::RemoveLabel(label)),
            }
        }
    }

    /// The check run concludes with the tests, whatever the review's state. Like their status, which is `tests_shown`,
    /// it belongs to the commit and may be required, so it is never green while that is not.
    pub fn add_check(
        &mut self,
        context: &PublisherContext,
        facts: PullFacts,
        tests_shown: Option<StatusState>,
        annotations: Vec<Annotation>,
    ) {
        let PullFacts { snapshot: Snapshot { pull, .. }, standing, .. } = facts;
        let is_wanted = !self.repo_target.rules.advisory
            && (pull.state == PullState::Open || matches!(standing.verdict, Verdict::Cancelled(_)));
        let Some(name) = self.repo_target.check_name.clone().filter(|_| is_wanted) else { return };
        let state = match &standing.verdict {
            Verdict::Running | Verdict::Starting => CheckState::InProgress,
            Verdict::Cancelled(_) => CheckState::Cancelled,
            Verdict::Stale(_) | Verdict::Blocked | Verdict::Exhausted => CheckState::ActionRequired,
            verdict if verdict.is_green() && tests_shown == Some(StatusState::Success) => CheckState::Success,
            verdict if verdict.is_red() => CheckState::Failure,
            _ => CheckState::Queued,
        };
        let button = |id: &str, label: &str, description: &str| Button {
            id: id.into(),
            label: label.into(),
            description: description.into(),
        };
        let buttons = [
            button(RETEST_BUTTON, "Retest", "Rerun what has no fresh pass"),
            button(RETEST_ALL_BUTTON, "Retest all", "Rerun every job"),
        ];
        let is_held = standing.verdict.is_green() && state != CheckState::Success;
        let title = if is_held { standing.waits_for() } else { standing.descriptions().tests + &reservations(facts) };
        let check = CheckRun {
            name,
            external_id: format!("{}:{}", self.repo(), pull.number),
            state,
            title,
            summary: context.templates.check_summary(PullView::new(PullFacts {
                commands: &[],
                after_merge: None,
                ..facts
            })),
            url: self.repo_target.page_of(standing.round),
            annotations,
            buttons: buttons.into_iter().filter(|_| state.is_conclusion()).collect(),
        };
        // Progress is for the comment.
        let ended = facts.round.map(|facts| facts.round).filter(|round| round.ended_at.is_some()).map(|round| round.id);
        let digest = match (ended, state) {
            (None, CheckState::Failure) => digest(&(state, &check.title, blame_so_far(facts))),
            _ => digest(&(state, &check.title, ended.map(|_| &check.summary))),
        };
        self.items.push(Item::Check {
            number: pull.number,
            head: pull.head.clone(),
            check: Box::new(check),
            digest,
            round: ended,
        });
    }

    /// The tracking issue, and one comment for each culprit's pull request.
    pub fn of_branch(
        repo_target: &Arc<RepoTarget>,
        context: &PublisherContext,
        view: IssueView,
        breakages: &[Breakage],
    ) -> Self {
        let branch = view.branch.clone();
        let tell = |breakage: &Breakage| {
            let (number, commit) = breakage.pull_to_tell().filter(|_| repo_target.rules.notify)?;
            let action = OneShot::Reply(context.templates.culprit(&BreakageView::new(&branch, breakage)));
            Some(Item::Once { key: format!("culprit {commit}"), number, action })
        };
        let mut items = Vec::from_iter(breakages.iter().filter_map(tell));
        items.push(Item::Issue(IssueWanted {
            branch: branch.clone(),
            is_open: view.is_open,
            is_for_schedule: view.is_red,
            body: context.templates.issue(view),
        }));
        Self {
            repo_target: repo_target.clone(),
            subject: Subject::Schedule(branch),
            head: None,
            active_at: context.clock.now(),
            is_last: false,
            items,
        }
    }
}

/// What must show at once while jobs run. Absent when none does, and so everything must.
fn phase(facts: PullFacts) -> Option<String> {
    let open: Vec<_> = facts.rounds.iter().filter(|round| round.is_live()).collect();
    let newest = open.iter().flat_map(|round| &round.jobs).filter_map(RoundJob::newest);
    let waiting = newest.filter(|attempt| attempt.state == AttemptState::Waiting);
    let stuck: BTreeSet<_> = waiting.filter_map(|attempt| attempt.note.as_ref()).collect();
    let ids: Vec<_> = open.iter().map(|round| round.id).collect();
    let standing = Standing { tally: Tally::default(), ..facts.standing.clone() };
    let blame = standing.verdict.is_red().then(|| blame_so_far(facts));
    (!open.is_empty()).then(|| digest(&(standing, ids, stuck, blame, &facts.snapshot.pull.head, facts.label_refusal)))
}

/// Changes when a round that is red before its end has news: a cause, a blame, or jobs that are held or spared.
fn blame_so_far(facts: PullFacts) -> Option<String> {
    let RoundFacts { round, diagnosis, .. } = facts.round?;
    let blames = BTreeSet::from_iter(diagnosis.causes.iter().map(|blamed| blamed.blame.kind()));
    let fail_fast = [RoundJob::is_held, RoundJob::is_spared].map(|is_so| round.jobs.iter().any(is_so));
    Some(digest(&(diagnosis.causes.len(), blames, fail_fast)))
}
