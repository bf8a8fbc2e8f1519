//! Reads from GitHub all that the rules ask about one pull request.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use futures::future::join_all;

use super::watched::Watched;
use crate::config::Dependency;
use crate::github::{GitHubError, pull_named_by};
use crate::model::{ButtonPress, Login, PullNumber, PullState, RepoName, Snapshot, Upstream, UpstreamPull};
use crate::policy::{self, Record};

/// Each costs requests on every reading.
const MOST_UPSTREAM: usize = 10;

/// Absent if the pull request does not exist.
pub(super) async fn observe(
    watched: &Watched,
    number: PullNumber,
    record: &Record,
    buttons: &[ButtonPress],
) -> Result<Option<Snapshot>> {
    let client = watched.client();
    let began = client.now();
    let read = async { Ok((client.activity(number).await?, client.pull(number).await?)) };
    let (activity, seen) = match read.await {
        Err(GitHubError::NotFound) => return Ok(None),
        read => read?,
    };
    let pull = (*seen.value).clone();
    // A force-push between those two readings would show a head without the event that disqualifies the label.
    if pull.has(&watched.rules.labels.inspected) {
        ensure!(client.activity(number).await?.events == activity.events, "it changed while it was being read");
    }
    let upstream = read_upstream(watched, &pull.depends_on).await?;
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
            Ok(trusted) => {
                snapshot.trust.insert(login, trusted);
            }
            Err(error @ GitHubError::RateLimited { .. }) => return Err(error.into()),
            Err(error) => {
                tracing::warn!("cannot tell whether {login} is trusted: {error}");
                snapshot.is_in_doubt = true;
            }
        }
    }
    Ok(Some(snapshot))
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

/// Looks up what the description depends on. Nothing is left out: whatever is not followed has no `found`, and so
/// bars automerge.
async fn read_upstream(watched: &Watched, addresses: &[String]) -> Result<Vec<Upstream>> {
    let (followed, beyond_limit) = addresses.split_at(addresses.len().min(MOST_UPSTREAM));
    let mut upstream = Vec::new();
    let mut replaced = BTreeSet::new();
    for address in followed {
        let found = find_upstream(watched, address).await?;
        // A dependency is tested at one commit, so only its first open pull request counts.
        let found = found.filter(|found| found.pull.state != PullState::Open || replaced.insert(found.alias.clone()));
        upstream.push(Upstream { url: address.clone(), found });
    }
    if !beyond_limit.is_empty() {
        upstream.push(Upstream { url: beyond_limit.join(", "), found: None });
    }
    Ok(upstream)
}

async fn find_upstream(watched: &Watched, address: &str) -> Result<Option<UpstreamPull>> {
    let Some((name, number)) = pull_named_by(address) else { return Ok(None) };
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

fn repository_of(dependency: &Dependency) -> Option<RepoName> {
    let mut parts = dependency.url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    let name = parts.next()?;
    let owner = parts.next()?;
    Some(format!("{owner}/{name}").into())
}
