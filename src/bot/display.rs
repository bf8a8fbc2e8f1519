//! Turns what the engine reports into what the publisher is to write.

use anyhow::Result;
use async_trait::async_trait;

use super::annotations;
use super::host::RepoHost;
use crate::engine::{Display, PullReport};
use crate::github::Annotation;
use crate::model::{AttemptId, Branch, Pull, PullNumber, Sha, Transcript};
use crate::policy::{self, Breakage, Explained};
use crate::publish::Publication;
use crate::render::{IssueView, PullFacts, RoundFacts};

#[async_trait]
impl Display for RepoHost {
    async fn verify(&self, pull: &Pull) {
        if let Err(error) = self.services.publisher.verify(&self.watched.repo_target, pull).await {
            tracing::warn!("cannot compare the statuses with what was written: {error:#}");
        }
    }

    fn withdraw(&self, pull: &Pull) -> Result<()> {
        self.services.publisher.withdraw(&self.watched.repo_target, pull)
    }

    async fn shows_green(&self, head: &Sha) -> Result<bool> {
        self.services.publisher.shows_green(&self.watched.repo_target, head).await
    }

    async fn show_pull(&self, report: PullReport<'_>) -> Result<()> {
        let PullReport { snapshot, record, shown, rounds, .. } = report;
        let annotations = self.new_annotations(snapshot.pull.number, shown.gating.as_ref()).await?;
        let context = self.services.publisher.context();
        let target = &self.watched.repo_target;
        let transcript = |attempt| self.transcript(attempt);
        let facts_of = |explained| self.facts(explained, &transcript);
        let red_group = shown.group.as_ref().filter(|group| policy::outcome(&group.round).is_red());
        let mut publication = match report.standing {
            Some(standing) => {
                let facts = PullFacts {
                    snapshot,
                    label_refusal: record.label_refusal(),
                    standing,
                    names: &target.names,
                    is_advisory: target.rules.advisory,
                    round: shown.gating.as_ref().map(facts_of),
                    commands: &Vec::from_iter(red_group.into_iter().chain(&shown.commands).map(facts_of)),
                    after_merge: shown.after_merge.as_ref().map(facts_of),
                    rounds,
                };
                let mut publication = Publication::of_pull(target, context, facts, report.read_at);
                publication.add_announcements(facts, shown.group.as_ref().map(facts_of), &report.announcements);
                publication.add_check(context, facts, report.tests_shown, annotations);
                publication
            }
            None => Publication::of_statuses(target, &snapshot.pull, None),
        };
        publication.add_labels(report.labels);
        publication.add_replies(context, snapshot, record.replies());
        self.services.publisher.want(publication)
    }

    fn show_branch(&self, branch: &Branch, rounds: &[Explained], is_red: bool, breakages: &[Breakage]) -> Result<()> {
        let transcript = |attempt| self.transcript(attempt);
        let rounds = Vec::from_iter(rounds.iter().map(|explained| self.facts(explained, &transcript)));
        let view = IssueView::new(branch, &rounds, is_red, breakages);
        let publisher = &self.services.publisher;
        publisher.want(Publication::of_branch(&self.watched.repo_target, publisher.context(), view, breakages))
    }
}

impl RepoHost {
    /// A report is still worth publishing without one.
    fn transcript(&self, attempt: AttemptId) -> Option<Transcript> {
        let transcript = self.services.store.transcript(attempt);
        transcript.inspect_err(|error| tracing::error!(%attempt, "{error:#}")).ok().flatten()
    }

    fn facts<'a>(
        &'a self,
        explained: &'a Explained,
        transcript: &'a dyn Fn(AttemptId) -> Option<Transcript>,
    ) -> RoundFacts<'a> {
        let dashboard = self.watched.repo_target.dashboard.as_deref();
        let repository = &self.watched.repo_target.client.repo().html_url;
        RoundFacts { round: &explained.round, diagnosis: &explained.diagnosis, transcript, dashboard, repository }
    }

    /// None where there is no check run, or it has them already.
    async fn new_annotations(&self, number: PullNumber, gating: Option<&Explained>) -> Result<Vec<Annotation>> {
        let Some(Explained { round, .. }) = gating.filter(|_| self.watched.repo_target.check_name.is_some()) else {
            return Ok(Vec::new());
        };
        if self.services.publisher.has_annotated(self.watched.id(), number, round)? {
            return Ok(Vec::new());
        }
        Ok(annotations::of_round(&self.services.mirrors, round).await)
    }
}
