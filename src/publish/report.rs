//! All that GitHub should show of a pull request, or of a branch's scheduled runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::PublisherContext;
use super::item::{CommentWanted, Item, OneShot, Urgency};
use crate::github::{Annotation, Button, CheckRun, CheckState, Reaction, RepoClient};
use crate::model::*;
use crate::render::{IssueView, Names, NoticeView, PullFacts, PullView, ReplyView};

/// A repository, and what it wants to be told.
pub struct RepoTarget {
    pub client: RepoClient,
    /// The bot's own account.
    pub login: Login,
    /// The names of the statuses.
    pub contexts: Gates<String>,
    /// Absent for a machine account, which may not make check runs.
    pub check_name: Option<String>,
    pub names: Names,
    /// Only comments are written.
    pub is_advisory: bool,
    pub wants_notices: bool,
    /// The dashboard's public address, without a last slash.
    pub dashboard: Option<String>,
}

impl RepoTarget {
    fn page_of(&self, round: Option<RoundId>) -> Option<String> {
        Some(format!("{}/rounds/{}", self.dashboard.as_ref()?, round?))
    }
}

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

    /// Only the statuses of a pull request's head, as the store has them.
    pub fn of_statuses(repo_target: &Arc<RepoTarget>, pull: &Pull, round: Option<RoundId>) -> Self {
        let url = repo_target.page_of(round);
        let contexts = repo_target.contexts.iter().filter(|_| !repo_target.is_advisory);
        let status = |(gate, context): (Gate, &String)| Item::Status {
            head: pull.head.clone(),
            gate,
            context: context.clone(),
            url: url.clone(),
        };
        Self {
            repo_target: repo_target.clone(),
            subject: Subject::Pull(pull.number),
            head: Some(pull.head.clone()),
            active_at: pull.updated_at,
            is_last: pull.state != PullState::Open,
            items: contexts.map(status).collect(),
        }
    }

    /// The statuses, the comment and the notices. `read_at` is when the snapshot's reading began, if that was just now.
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
        let has_verdict = standing.verdict.state() != StatusState::Pending || facts.after_merge.is_some();
        let comment = CommentWanted {
            number: snapshot.pull.number,
            body: context.templates.comment(PullView::new(facts)),
            phase: phase(facts),
            urgency: if has_verdict { Urgency::Verdict } else { Urgency::Routine },
            may_create: snapshot.pull.state == PullState::Open || facts.after_merge.is_some(),
            missed_at: read_at.filter(|_| !snapshot.activity.comments.iter().any(is_ours)),
        };
        report.items.insert(0, Item::Comment(comment));
        for (key, view) in notices(facts).into_iter().filter(|_| repo_target.wants_notices) {
            report.once(format!("notice {key}"), OneShot::Notice(view));
        }
        report
    }

    fn once(&mut self, key: String, action: OneShot) {
        self.items.extend(self.subject.pull().map(|number| Item::Once { key, number, action }));
    }

    pub fn add_replies(&mut self, context: &PublisherContext, pull: &Pull, replies: &[Reply]) {
        for Reply { to, answer } in replies {
            let (name, reaction) = match answer {
                Answer::Refused(_) => ("refusal", Reaction::Refused),
                _ => ("acceptance", Reaction::Accepted),
            };
            self.once(format!("{name} {to}"), OneShot::React(*to, reaction));
            if let Some(view) = ReplyView::new(answer, &pull.head, &self.repo_target.names) {
                self.once(format!("reply {to}"), OneShot::Reply(context.templates.reply(&view)));
            }
        }
    }

    pub fn add_labels(&mut self, snapshot: &Snapshot, standing: Option<&Standing>, spent: &[(Label, EventId)]) {
        if self.repo_target.is_advisory || snapshot.pull.state != PullState::Open {
            return;
        }
        for (label, event) in spent {
            self.once(format!("unlabel {event}"), OneShot::RemoveLabel(label.clone()));
        }
        let (Some(standing), stale) = (standing, self.repo_target.names.stale.clone()) else { return };
        let is_stale = matches!(standing.verdict, Verdict::Stale(_));
        if is_stale != snapshot.pull.has(&stale) {
            // The snapshot lags behind our own write, so the write is done once for each state of the label.
            let is_its = |event: &&Event| matches!(&event.kind, EventKind::Labeled(label) | EventKind::Unlabeled(label) if *label == stale);
            let state = (is_stale, standing.round, snapshot.activity.events.iter().rfind(is_its).map(|event| event.id));
            self.once(
                format!("stale {}", digest(&state)),
                if is_stale { OneShot::AddLabel(stale) } else { OneShot::RemoveLabel(stale) },
            );
        }
    }

    /// The check run concludes with the tests, whatever the review's state.
    pub fn add_check(&mut self, context: &PublisherContext, facts: PullFacts, annotations: Vec<Annotation>) {
        let PullFacts { snapshot: Snapshot { pull, .. }, standing, .. } = facts;
        let is_wanted = !self.repo_target.is_advisory
            && (pull.state == PullState::Open || matches!(standing.verdict, Verdict::Cancelled(_)));
        let Some(name) = self.repo_target.check_name.clone().filter(|_| is_wanted) else { return };
        let state = match &standing.verdict {
            Verdict::Running | Verdict::Starting => CheckState::InProgress,
            Verdict::Cancelled(_) => CheckState::Cancelled,
            Verdict::Stale(_) | Verdict::Blocked | Verdict::Exhausted => CheckState::ActionRequired,
            verdict if verdict.is_green() => CheckState::Success,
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
        let title = standing.descriptions().tests;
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
        let digest = digest(&(state, &check.title, ended.map(|_| &check.summary)));
        self.items.push(Item::Check {
            number: pull.number,
            head: pull.head.clone(),
            check: Box::new(check),
            digest,
            round: ended,
        });
    }

    pub fn of_schedule(repo_target: &Arc<RepoTarget>, context: &PublisherContext, view: IssueView) -> Self {
        let (branch, is_red) = (view.branch.clone(), view.is_red);
        Self {
            repo_target: repo_target.clone(),
            subject: Subject::Schedule(branch.clone()),
            head: None,
            active_at: context.clock.now(),
            is_last: false,
            items: vec![Item::Issue { branch, body: context.templates.issue(view), is_red }],
        }
    }
}

/// What must show at once while jobs run. Absent when none does, and so everything must.
fn phase(facts: PullFacts) -> Option<String> {
    let open: Vec<_> = facts.rounds.iter().filter(|round| round.is_live()).collect();
    let waiting = open.iter().flat_map(|round| &round.jobs).filter(|job| job.state() == AttemptState::Waiting);
    let stuck: BTreeSet<_> = waiting.filter_map(|job| job.latest()?.note.as_ref()).collect();
    let ids: Vec<_> = open.iter().map(|round| round.id).collect();
    let standing = Standing { tally: Tally::default(), ..facts.standing.clone() };
    (!open.is_empty()).then(|| digest(&(standing, ids, stuck, &facts.snapshot.pull.head, facts.label_refusal)))
}

fn notices(facts: PullFacts) -> Vec<(String, NoticeView)> {
    let PullFacts { snapshot, record, standing, .. } = facts;
    let mut notices = Vec::new();
    let verdict = &standing.verdict;
    let still_holds = |notice: &&Notice| {
        notice.head == snapshot.pull.head
            && if notice.turn == Turn::Red { verdict.is_red() } else { verdict.is_green() }
    };
    if let (Some(notice), Some(round)) = (record.notice.as_ref().filter(still_holds), facts.round) {
        notices.push((format!("{} {}", notice.number, notice.head.short()), NoticeView::of_verdict(verdict, round)));
    }
    let is_red = |round: &Round| {
        let has_red_job = round.jobs.iter().any(|job| job.card.required && !job.state().is_green());
        round.ended_at.is_some() && (has_red_job || round.plan.code().is_none())
    };
    if let Some(round) = facts.after_merge.filter(|facts| is_red(facts.round)) {
        notices.push(("merged".into(), NoticeView::of_red_merge(round)));
    }
    if let (Some(MergeOutcome::NotAsTested), PullState::Merged { commit, .. }) =
        (record.aftermath, &snapshot.pull.state)
    {
        notices.push(("untested".into(), NoticeView::of_untested_merge(commit)));
    }
    notices
}
