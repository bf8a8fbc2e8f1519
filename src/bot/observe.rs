//! Reads from GitHub all that the rules ask about one pull request.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use futures::future::join_all;

use super::watched::Watched;
use crate::config::Dependency;
use crate::github::GitHubError;
use crate::model::*;
use crate::policy;

const MOST_UPSTREAM: usize = 10;

pub(super) async fn observe(
    watched: &Watched,
    number: PullNumber,
    record: &Record,
    buttons: &[ButtonPress],
) -> Result<Snapshot> {
    let client = watched.client();
    let began = client.now();
    let activity = client.activity(number).await?;
    let seen = client.pull(number).await?;
    let pull = (*seen.value).clone();
    // A force-push between those two readings would show a head without the event that disqualifies the label.
    if pull.has(&watched.rules.labels.inspected) {
        ensure!(client.activity(number).await?.events == activity.events, "it changed while it was being read");
    }
    let mut upstream = Vec::<Upstream>::new();
    for url in pull.depends_on.iter().take(MOST_UPSTREAM) {
        // A dependency is tested at one commit, so only its first open pull request counts.
        let is_taken = |found: &UpstreamPull| {
            let is_open = |other: &UpstreamPull| other.pull.state == PullState::Open;
            is_open(found)
                && upstream
                    .iter()
                    .filter_map(|other| other.found.as_ref())
                    .any(|other| other.alias == found.alias && is_open(other))
        };
        let found = find_upstream(watched, url).await?.filter(|found| !is_taken(found));
        upstream.push(Upstream { url: url.clone(), found });
    }
    let mut snapshot = Snapshot {
        repo: watched.id(),
        pull,
        began,
        at: seen.at,
        activity,
        trust: BTreeMap::new(),
        is_in_doubt: false,
        tip: None,
        upstream,
    };
    let people = policy::whose_trust_matters(&watched.rules, &snapshot, record, buttons);
    let lookups = join_all(people.iter().map(|login| is_trusted(watched, login)));
    let (tip, answers) = tokio::join!(client.branch_tip(&snapshot.pull.target), lookups);
    snapshot.tip = tip?;
    for (login, answer) in people.into_iter().zip(answers) {
        match answer {
            Ok(trusted) => drop(snapshot.trust.insert(login, trusted)),
            Err(error @ GitHubError::RateLimited { .. }) => return Err(error.into()),
            Err(error) => {
                tracing::warn!("cannot tell whether {login} is trusted: {error}");
                snapshot.is_in_doubt = true;
            }
        }
    }
    Ok(snapshot)
}

async fn is_trusted(watched: &Watched, login: &Login) -> Result<bool, GitHubError> {
    if watched.rules.trusted_users.contains(login) {
        return Ok(true);
    }
    let mut answer = watched.client().can_write(login).await;
    for team in &watched.rules.trusted_teams {
        if answer == Ok(true) {
            break;
        }
        match watched.client().in_team(team, login).await {
            Ok(false) => {}
            other => answer = other,
        }
    }
    answer
}

async fn find_upstream(watched: &Watched, url: &str) -> Result<Option<UpstreamPull>> {
    let Some((name, number)) = pull_named_by(url) else { return Ok(None) };
    let of_jobs = watched.rules.jobs.known();
    let mut listed =
        watched.rules.inherited.dependencies.iter().chain(of_jobs.iter().flat_map(|job| &job.dependencies));
    let Some(dependency) = listed.find(|dependency| repository_of(dependency).as_ref() == Some(&name)) else {
        return Ok(None);
    };
    let read = async {
        let client = match watched.github.repository(&name).await {
            // A public repository can be read without being installed on.
            Err(GitHubError::Refused { status: 404, .. }) => watched.client().visit(&name).await?,
            client => client?,
        };
        let pull = (*client.pull(number).await?.value).clone();
        Ok(UpstreamPull { alias: dependency.alias.clone(), repo: client.repo().id, pull })
    };
    match read.await {
        Err(GitHubError::NotFound) => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// Reads `https://HOST/OWNER/NAME/pull/NUMBER`, with or without a tab's name after it.
fn pull_named_by(url: &str) -> Option<(RepoName, PullNumber)> {
    let url = url::Url::parse(url.trim_matches(['<', '>'])).ok()?;
    let [owner, name, "pull", number, ..] = Vec::from_iter(url.path_segments()?)[..] else { return None };
    Some((format!("{owner}/{name}").into(), PullNumber(number.parse().ok()?)))
}

fn repository_of(dependency: &Dependency) -> Option<RepoName> {
    let mut parts = dependency.url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    let (name, owner) = (parts.next()?, parts.next()?);
    Some(format!("{owner}/{name}").into())
}
