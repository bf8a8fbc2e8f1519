//! Writes one item. A write that fails may have taken effect, so each first notes that it no longer
//! knows what GitHub shows, and whatever it would create it first looks for.

use super::context::PublisherContext;
use super::item::{CommentWanted, IssueWanted, Item, OneShot};
use super::shown::{CheckShown, CommentShown, IssueShown, Refusals, StatusShown, comment_slot};
use super::target::RepoTarget;
use crate::github::{CheckRun, CheckState, CheckUpdate, GitHubError, IssueState, Status};
use crate::model::{CheckRunId, Gate, MARKER_PREFIX, PullNumber, RoundId, STATUS_MARKER, Sha, digest};

const TRIES_WITH_ANNOTATIONS: u32 = 2;

pub struct Writer<'a> {
    pub context: &'a PublisherContext,
    pub repo_target: &'a RepoTarget,
    pub pull: Option<PullNumber>,
    pub slot: String,
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    GitHub(#[from] GitHubError),
    #[error("{0:#}")]
    Store(#[from] anyhow::Error),
}

type Result<T> = std::result::Result<T, WriteError>;

impl WriteError {
    /// Asking again would get the same answer.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::GitHub(GitHubError::NotFound | GitHubError::Refused { status: 402.., .. }))
    }
}

impl Writer<'_> {
    fn shown<T: serde::de::DeserializeOwned + Default>(&self, slot: &str) -> Result<T> {
        Ok(self.context.store.published(self.repo_target.client.repo().id, slot)?.unwrap_or_default())
    }

    fn note(&self, shown: &impl serde::Serialize) -> Result<()> {
        Ok(self.context.store.set_published(self.repo_target.id(), &self.slot, self.pull, shown)?)
    }

    /// For what the gate does not depend on: a refusal is logged and left at that.
    fn tolerate<T>(&self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.is_refusal() => {
                self.context.refused_writes.add();
                tracing::warn!(repo = %self.repo_target.client.repo().name, "cannot write {}: {error:#}", self.slot);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    pub async fn write(&self, item: &Item) -> Result<()> {
        match item {
            Item::Status { head, gate, context, url } => self.status(head, *gate, context, url).await,
            Item::Comment(comment) => self.comment(comment).await,
            Item::Check { head, check, digest, round, .. } => self.check(head, check, digest, *round).await,
            Item::Once { key, number, action } => {
                self.tolerate(self.action(key, *number, action).await)?;
                self.note(&true)
            }
            Item::Issue(issue) if issue.is_for_schedule || !issue.is_open => self.issue(issue).await,
            Item::Issue(issue) => {
                let before: IssueShown = self.shown(&self.slot)?;
                match self.tolerate(self.issue(issue).await)? {
                    Some(()) => Ok(()),
                    None => self.note(&IssueShown { digest: Some(digest(&issue.body)), ..before }),
                }
            }
        }
    }

    async fn status(&self, head: &Sha, gate: Gate, context: &str, url: &Option<String>) -> Result<()> {
        let client = &self.repo_target.client;
        let sharers = self.context.store.sharers(self.repo_target.id(), head)?;
        let Some((state, description)) = self.repo_target.wanted_status(&self.context.store, head, &sharers, gate)?
        else {
            return Ok(());
        };
        self.note(&StatusShown { status: None })?;
        client
            .set_status(
                head,
                &Status { context: context.into(), state, description: description.clone(), url: url.clone() },
            )
            .await?;
        self.note(&StatusShown { status: Some((state, description)) })
    }

    async fn comment(&self, wanted: &CommentWanted) -> Result<()> {
        let RepoTarget { client, login, .. } = self.repo_target;
        let shown: CommentShown = self.shown(&self.slot)?;
        let progress_edits = if wanted.is_progress(&shown) { shown.progress_edits + 1 } else { 0 };
        let known = match shown.id {
            Some(id) => Some(id),
            None => client.find_comment(wanted.number.0, login, STATUS_MARKER).await?,
        };
        self.note(&CommentShown { id: known, ..Default::default() })?;
        let id = match known {
            Some(id) => match client.edit_comment(id, &wanted.body).await {
                // Someone deleted it. With no id on record, the next pass looks for it and makes another.
                Err(GitHubError::NotFound) if shown.id.is_some() => return self.note(&CommentShown::default()),
                edited => edited.map(|()| id)?,
            },
            None => client.create_comment(wanted.number.0, &wanted.body).await?,
        };
        let digest = Some(digest(&wanted.body));
        let phase = wanted.phase.clone();
        self.note(&CommentShown { id: Some(id), digest, phase, progress_edits, at: self.context.clock.now() })
    }

    async fn check(&self, head: &Sha, wanted: &CheckRun, its_digest: &str, round: Option<RoundId>) -> Result<()> {
        let mut shown: CheckShown = self.shown(&self.slot)?;
        let is_green = wanted.state == CheckState::Success;
        let concludes = wanted.state.is_conclusion();
        if shown.may_have_concluded && !concludes {
            shown.move_to(shown.generation + 1);
        }
        let id = shown.id.take();
        let was_green = shown.may_be_green;
        let annotations_before = shown.annotations.len();
        shown.digest = None;
        shown.may_be_green |= is_green;
        shown.may_have_concluded = concludes;
        self.note(&shown)?;
        let written = self.update_or_create_check(head, wanted, id, &mut shown).await;
        // Branch rules may require the check, so the withdrawal of a green one is never put off.
        shown.id = if was_green && !is_green { Some(written?) } else { self.tolerate(written)? };
        shown.may_be_green = is_green && (was_green || shown.id.is_some());
        shown.digest = Some(its_digest.into());
        if shown.id.is_some() {
            return self.note(&CheckShown { annotated: round, refusals: None, ..shown });
        }
        let count = shown.refusals.map_or(1, |refusals| refusals.count.saturating_add(1));
        // An annotation may be what is refused, so later tries go without them.
        if count < TRIES_WITH_ANNOTATIONS {
            shown.annotations.truncate(annotations_before);
        }
        self.note(&CheckShown { refusals: Some(Refusals { count, last_at: self.context.clock.now() }), ..shown })
    }

    async fn update_or_create_check(
        &self,
        head: &Sha,
        wanted: &CheckRun,
        id: Option<CheckRunId>,
        shown: &mut CheckShown,
    ) -> Result<CheckRunId> {
        let client = &self.repo_target.client;
        let known = match id {
            Some(id) => Some(id),
            None => {
                let newest = client.find_check(head, &wanted.name, &wanted.external_id).await?;
                newest.and_then(|newest| shown.catch_up(newest, wanted.state))
            }
        };
        if let Some(id) = known {
            if client.update_check(id, &shown.still_to_send(wanted)).await? == CheckUpdate::Shown {
                return Ok(id);
            }
            shown.move_to(shown.generation + 1);
        }
        Ok(client.create_check(head, &shown.still_to_send(wanted)).await?)
    }

    async fn action(&self, key: &str, number: PullNumber, action: &OneShot) -> Result<()> {
        let RepoTarget { client, login, .. } = self.repo_target;
        let text = match action {
            OneShot::React(comment, reaction) => return Ok(client.react(*comment, *reaction).await?),
            OneShot::AddLabel(label) => return Ok(client.add_label(number, label).await?),
            OneShot::RemoveLabel(label) => return Ok(client.remove_label(number, label).await?),
            OneShot::Reply(text) => text.clone(),
            OneShot::Notice(view) => {
                let comment: CommentShown = self.shown(&comment_slot(number))?;
                let mut view = view.clone();
                view.url = comment.id.map(|id| format!("{}/pull/{number}#issuecomment-{id}", client.repo().html_url));
                self.context.templates.notice(&view)
            }
        };
        let marker = format!("{MARKER_PREFIX}{key} -->");
        if client.find_comment(number.0, login, &marker).await?.is_none() {
            client.create_comment(number.0, &format!("{marker}\n{text}")).await?;
        }
        Ok(())
    }

    async fn issue(&self, IssueWanted { branch, body, is_open, is_for_schedule }: &IssueWanted) -> Result<()> {
        let RepoTarget { client, login, .. } = self.repo_target;
        let marker = format!("{MARKER_PREFIX}schedule {} -->", digest(branch));
        let text = format!("{marker}\n{body}");
        let known = match self.shown::<IssueShown>(&self.slot)?.number {
            Some(number) => Some(number),
            None => client.find_issue(login, &marker).await?,
        };
        self.note(&IssueShown { number: None, digest: None, in_doubt: true })?;
        let title =
            if *is_for_schedule { format!("Scheduled tests fail on {branch}") } else { format!("{branch} is broken") };
        let number = match (known, is_open) {
            (Some(number), true) => client.edit_issue(number, &text, IssueState::Open).await.map(|()| Some(number))?,
            (Some(number), false) => client.edit_issue(number, &text, IssueState::Closed).await.map(|()| None)?,
            (None, true) => Some(client.create_issue(&title, &text).await?),
            (None, false) => None,
        };
        self.note(&IssueShown { number, digest: number.map(|_| digest(&body)), in_doubt: false })
    }
}
