//! All rounds, newest first, and what a search finds them by.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::repos::{Repos, RoundBrief};
use crate::model::{
    Branch, Cause, Diagnosis, Login, Masker, Pull, PullNumber, PullState, RepoName, Round, RoundId, Search, Subject,
    Tally, clip, url_part,
};
use crate::store::Store;
use crate::view::VerdictWord;
use crate::web::visit::Visit;

const ROUNDS_A_PAGE: usize = 50;
const LONGEST_CAUSE: usize = 300;

#[derive(Serialize, JsonSchema)]
pub struct RoundList {
    /// Newest first.
    rounds: Vec<ListedRound>,
    /// The address of the next page, relative to this one. Null on the last.
    next: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct ListedRound {
    #[serde(flatten)]
    brief: RoundBrief,
    /// Of its pull request, like `author` and `branch`.
    title: Option<String>,
    author: Option<Login>,
    branch: Option<Branch>,
    /// The start of its first cause's message.
    cause: Option<String>,
}

/// A round with what the list shows of it.
struct Entry {
    round: Round,
    /// Its own, or the members of its batch or group.
    pulls: Vec<Pull>,
    diagnosis: Diagnosis,
}

impl RoundList {
    /// A page begins before a round, so that new rounds do not move the later pages.
    pub fn read(Visit { backend, query, .. }: &Visit) -> Result<Self> {
        let store = &backend.store;
        let repos = Repos::read(store)?;
        let search = Search::new(&query.q, &backend.masker);
        let mut found = Vec::new();
        let mut before = query.before.map(RoundId);
        while found.len() <= ROUNDS_A_PAGE {
            let rounds = store.rounds_before(backend.visible_repos(), before, ROUNDS_A_PAGE as u32 + 1)?;
            let Some(oldest) = rounds.last() else { break };
            before = Some(oldest.id);
            for round in rounds {
                let entry = Entry::read(store, round)?;
                if search.is_empty() || entry.is_found(store, &repos, &search)? {
                    found.push(entry);
                }
            }
        }
        let has_more = found.len() > ROUNDS_A_PAGE;
        found.truncate(ROUNDS_A_PAGE);
        let next = |last: &Entry| format!("?q={}&before={}", url_part(&query.q), last.round.id);
        Ok(Self {
            next: found.last().filter(|_| has_more).map(next),
            rounds: found.iter().map(|entry| entry.listed(&repos, &backend.masker)).collect(),
        })
    }

    pub fn has_open_round(&self) -> bool {
        self.rounds.iter().any(|round| round.brief.counts.is_none())
    }
}

impl Entry {
    fn read(store: &Store, round: Round) -> Result<Self> {
        let mut pulls = Vec::new();
        for (repo, number) in numbers(&round.plan.subject).filter_map(|number| Some((round.plan.repo?, number))) {
            pulls.extend(store.last_read_pull(repo, number)?);
        }
        Ok(Self { pulls, diagnosis: store.diagnosis(round.id)?, round })
    }

    fn listed(&self, repos: &Repos, masker: &Masker) -> ListedRound {
        let pull = self.pulls.first().filter(|_| self.round.plan.subject.pull().is_some());
        ListedRound {
            brief: repos.brief(&self.round),
            title: pull.map(|pull| pull.title.clone()),
            author: pull.and_then(|pull| pull.author.clone()),
            branch: pull.map(|pull| pull.head_branch.clone()),
            cause: self.diagnosis.causes.first().map(|first| clip(&masker.mask(&first.cause.message), LONGEST_CAUSE)),
        }
    }

    fn is_found(&self, store: &Store, repos: &Repos, search: &Search) -> Result<bool> {
        let Self { round, pulls, diagnosis } = self;
        let mut text = vec![round.plan.target.to_string()];
        let mut keys = keys(round, &repos.brief(round));
        text.extend(numbers(&round.plan.subject).map(|number| format!("#{number}")));
        text.extend(store.job_names(round.id)?.iter().map(ToString::to_string));
        for Pull { title, author, head_branch, state, .. } in pulls {
            text.extend([title.clone(), head_branch.to_string()]);
            text.extend(author.iter().map(ToString::to_string));
            if let PullState::Merged { commit, .. } = state {
                keys.push(commit.to_string());
            }
        }
        // The diagnosis outlasts the reports, which have every cause of every try.
        let reports = store.reports_with_causes(round.id)?;
        let blamed = diagnosis.causes.iter().chain(&diagnosis.excused).map(|blamed| &blamed.cause);
        for cause @ Cause { message, kind, .. } in blamed.chain(reports.iter().flat_map(|report| &report.causes)) {
            text.extend(cause.place().into_iter().chain([message.clone()]));
            keys.push(kind.as_str().into());
        }
        text.extend(reports.iter().flat_map(|report| &report.failed_cases).map(|failed| failed.case.name.clone()));
        Ok(search.finds_with_keys(&text.join("\n"), &keys.join(" ")))
    }
}

fn numbers(subject: &Subject) -> impl Iterator<Item = PullNumber> {
    subject.pull().into_iter().chain(subject.members().iter().copied())
}

/// What finds a round only as a whole word. As text, a repository's name or a commit would match far too much.
fn keys(round: &Round, brief: &RoundBrief) -> Vec<String> {
    let plan = &round.plan;
    let mut keys = vec![round.id.to_string(), plan.head.to_string()];
    if let Some(sources) = plan.code().map(|code| &code.sources) {
        keys.push(sources.commit.to_string());
        keys.extend(sources.changes.iter().map(|change| change.head.sha.to_string()));
    }
    if let Some(repository) = brief.topic.repository.as_ref().map(RepoName::as_str) {
        keys.push(repository.into());
        for name in [repository].into_iter().chain(repository.rsplit('/').next()) {
            keys.extend(numbers(&plan.subject).map(|number| format!("{name}#{number}")));
        }
    }
    let states = states(round).into_iter().chain(brief.bare_verdict.map(VerdictWord::as_str));
    keys.extend(states.map(|state| format!("is:{state}")));
    keys
}

/// Its purpose, and what the list shows of its jobs. It has passed if none of them went wrong.
fn states(round: &Round) -> Vec<&'static str> {
    let Tally { passed, failed, error, blocked, cancelled, .. } = round.tally;
    let states = [
        (round.plan.purpose().as_str(), true),
        ("batch", !round.plan.subject.members().is_empty()),
        ("running", round.ended_at.is_none()),
        ("passed", passed > 0 && failed + error + blocked + cancelled == 0),
        ("failed", failed > 0),
        ("error", error > 0),
        ("blocked", blocked > 0),
        ("cancelled", cancelled > 0),
    ];
    states.into_iter().filter(|(_, is_so)| *is_so).map(|(state, _)| state).collect()
}
