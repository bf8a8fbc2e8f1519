//! Reads from GitHub all that the rules ask about one pull request.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use futures::future::join_all;

use super::watched::Watched;
use crate::config::Dependency;
use crate::engine::PullRow;
use crate::github::{GitHubError, pull_named_by};
use crate::model::{ButtonPress, Flood, Login, PullState, RepoName, Snapshot, TeamName, Upstream, UpstreamPull};
use crate::policy;

/// Each costs requests on every reading.
const MOST_UPSTREAM: usize = 10;
/// This much of the hour's quota is kept from idle pull requests and from floods.
const QUOTA_RESERVE: u64 = 1000;
/// How many commenters and reviewers one reading looks up, without any spare quota and with plenty.
const LEAST_LOOKUPS: u64 = 10;
const MOST_LOOKUPS: u64 = 500;

/// How many requests are left above the reserve.
pub(super) fn spare_quota(watched: &Watched) -> u64 {
    watched.client().quota_left().map_or(u64::MAX, |left| left.saturating_sub(QUOTA_RESERVE))
}

/// Absent if the pull request does not exist.
pub(super) async fn observe(watched: &Watched, row: &PullRow, buttons: &[ButtonPress]) -> Result<Option<Snapshot>> {
    let client = watched.client();
    let rules = &watched.rules;
    let number = row.number;
    let began = client.now();
    let flood = if spare_quota(watched) > 0 { Flood::TooLong } else { Flood::TooLongForNow };
    let read = async { Ok((client.activity(number, flood).await?, client.pull(number).await?)) };
    let (activity, seen) = match read.await {
        Err(GitHubError::NotFound) => return Ok(None),
        read => read?,
    };
    let pull = (*seen.value).clone();
    // A force-push between those two readings would show a head without the event that disqualifies the label.
    if pull.has(&rules.labels.inspected) && activity.flood.is_none() {
        let events = client.events(number, flood).await?;
        ensure!(events.as_ref() == Some(&activity.events), "it changed while it was being read");
    }
    let upstream = read_upstream(watched, &pull.depends_on).await?;
    let mut snapshot = Snapshot {
        repo: watched.id(),
        pull,
        began,
        at: seen.at,
        activity,
        trust: BTreeMap::new(),
        in_overrider_team: BTreeMap::new(),
        is_in_doubt: false,
        has_lookups_left: false,
        trust_basis: None,
        tip: None,
        upstream,
    };
    let requests_for_each = 1 + rules.trusted_teams.len() as u64;
    let allowance = (spare_quota(watched) / requests_for_each).clamp(LEAST_LOOKUPS, MOST_LOOKUPS) as usize;
    let inquiry = policy::inquiry(rules, &snapshot, &row.record, buttons, row.snapshot.as_ref(), allowance);
    let lookups = join_all(inquiry.to_look_up.iter().map(|login| is_trusted(watched, login)));
    let (tip, answers) = tokio::join!(client.branch_tip(&snapshot.pull.target), lookups);
    snapshot.tip = tip?;
    snapshot.has_lookups_left = inquiry.leaves_some;
    snapshot.trust.extend(inquiry.still_untrusted.into_iter().map(|login| (login, false)));
    for (login, answer) in inquiry.to_look_up.into_iter().zip(answers) {
        let answer = known(answer, &login, "trusted")?;
        snapshot.is_in_doubt |= answer.is_none();
        snapshot.trust.extend(answer.map(|is_trusted| (login, is_trusted)));
    }
    for login in policy::possible_overriders(rules, &snapshot, &row.record) {
        let answer = known(in_any_team(watched, &rules.overrider_teams, &login).await, &login, "an overrider")?;
        snapshot.is_in_doubt |= answer.is_none();
        snapshot.in_overrider_team.extend(answer.map(|is_in| (login, is_in)));
    }
    snapshot.trust_basis = Some(policy::trust_basis(rules, &snapshot));
    Ok(Some(snapshot))
}

/// Absent if the lookup of whether the person is `what` has failed. A rate limit ends the whole reading.
fn known(answer: Result<bool, GitHubError>, login: &Login, what: &str) -> Result<Option<bool>> {
    match answer {
        Ok(answer) => Ok(Some(answer)),
        Err(error @ GitHubError::RateLimited { .. }) => Err(error.into()),
        Err(error) => {
            tracing::warn!("cannot tell whether {login} is {what}: {error}");
            Ok(None)
        }
    }
}

pub(super) async fn is_trusted(watched: &Watched, login: &Login) -> Result<bool, GitHubError> {
    if watched.rules.trusted_users.contains(login) {
        return Ok(true);
    }
    let can_write = watched.client().can_write(login).await;
    if can_write == Ok(true) {
        return can_write;
    }
    match in_any_team(watched, &watched.rules.trusted_teams, login).await {
        Ok(false) => can_write,
        other => other,
    }
}

/// A failed lookup does not matter if another team has the person.
async fn in_any_team(watched: &Watched, teams: &[TeamName], login: &Login) -> Result<bool, GitHubError> {
    let mut answer = Ok(false);
    for team in teams {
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

pub(super) async fn find_upstream(watched: &Watched, address: &str) -> Result<Option<UpstreamPull>> {
    let Some((name, number)) = pull_named_by(address) else { return Ok(None) };
    let of_jobs = watched.rules.jobs.known();
    let mut listed =
        watched.rules.inherited.dependencies.iter().chain(of_jobs.iter().flat_map(|job| &job.dependencies));
    let Some(dependency) = listed.find(|dependency| repository_of(dependency).as_ref() == Some(&name)) else {
        return Ok(None);
    };
    let found = watched.github.pull_of_dependency(watched.client(), &name, number).await?;
    Ok(found.map(|(repo, pull)| UpstreamPull { alias: dependency.alias.clone(), repo, pull: (*pull).clone() }))
}

fn repository_of(dependency: &Dependency) -> Option<RepoName> {
    let mut parts = dependency.url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    let name = parts.next()?;
    let owner = parts.next()?;
    Some(format!("{owner}/{name}").into())
}
