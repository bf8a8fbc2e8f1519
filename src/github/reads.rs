//! What the bot asks about a repository.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::IgnoredAny;

use super::error::{GitHubError, Result, optional};
use super::repo::{PAGE_SIZE, RepoClient, Seen};
use super::transport::Request;
use super::wire;
use crate::model::{
    Branch, IssueNumber, Label, Login, Permission, Pull, PullNumber, PullState, Sha, StatusState, TeamName, Timestamp,
    url_part, url_path,
};

impl RepoClient {
    /// What the installation may do, such as `checks: write`. Empty for a machine account.
    pub async fn permissions(&self) -> Result<BTreeMap<String, String>> {
        let Some((app, _)) = self.account.installation() else { return Ok(BTreeMap::new()) };
        let answer = app.send_repeatable(&Request::get(self.url("installation"))).await?;
        Ok(answer.json::<wire::Installation>()?.permissions.unwrap_or_default())
    }

    /// One page of closed and merged pull requests, last updated first.
    pub async fn recently_closed(&self) -> Result<Vec<Arc<Pull>>> {
        self.closed_page("").await
    }

    /// Those that have changed since then, and some older ones, from ten pages at most.
    pub async fn closed_since(&self, since: Timestamp) -> Result<Vec<Arc<Pull>>> {
        let mut pulls = self.recently_closed().await?;
        for page in 2..=10 {
            if pulls.len() < (page - 1) * PAGE_SIZE || pulls.last().is_some_and(|pull| pull.updated_at < since) {
                break;
            }
            pulls.extend(self.closed_page(&format!("&page={page}")).await?);
        }
        Ok(pulls)
    }

    async fn closed_page(&self, query: &str) -> Result<Vec<Arc<Pull>>> {
        let url = self.url(&format!("pulls?state=closed&sort=updated&direction=desc&per_page={PAGE_SIZE}{query}"));
        let keep = |pulls: Vec<wire::Pull>| {
            pulls.into_iter().map(wire::Pull::into_model).filter(|pull| pull.state != PullState::Open).collect()
        };
        Ok(self.read(url, keep).await?.value)
    }

    pub async fn pull(&self, number: PullNumber) -> Result<Seen<Arc<Pull>>> {
        self.read(self.url(&format!("pulls/{number}")), wire::Pull::into_model).await
    }

    /// Whether GitHub says that protection would refuse its merge. False while GitHub has not worked that out.
    pub async fn is_blocked(&self, number: PullNumber) -> Result<bool> {
        let is_blocked = |pull: wire::Mergeability| pull.mergeable_state.is_some_and(|state| state == "blocked");
        Ok(self.read(self.url(&format!("pulls/{number}")), is_blocked).await?.value)
    }

    pub async fn permission(&self, user: &Login) -> Result<Permission> {
        let url = self.url(&format!("collaborators/{}/permission", url_part(user.as_str())));
        let level = |access: wire::Access| match access.permission.as_str() {
            "admin" => Permission::Admin,
            "maintain" | "write" => Permission::Write,
            "triage" | "read" => Permission::Read,
            _ => Permission::None,
        };
        Ok(optional(self.read(url, level).await)?.map_or(Permission::None, |seen| seen.value))
    }

    pub async fn can_write(&self, user: &Login) -> Result<bool> {
        Ok(self.permission(user).await? >= Permission::Write)
    }

    /// An invitation that is not yet accepted does not count.
    pub async fn in_team(&self, team: &TeamName, user: &Login) -> Result<bool> {
        let url = self.account.transport.url(&format!("{}/memberships/{}", team_route(team), url_part(user.as_str())));
        let active = |membership: wire::Membership| membership.state == "active";
        Ok(optional(self.read(url, active).await)?.is_some_and(|seen| seen.value))
    }

    /// Whether the team exists and these credentials see it. Of any other, nobody is found to be a member.
    pub async fn sees_team(&self, team: &TeamName) -> Result<bool> {
        Ok(optional(self.account.get::<IgnoredAny>(&team_route(team)).await)?.is_some())
    }

    pub async fn branch_tip(&self, branch: &Branch) -> Result<Option<Sha>> {
        let url = self.url(&format!("git/ref/heads/{}", url_path(branch.as_str())));
        match self.read(url, |reference: wire::Reference| reference.object.sha).await {
            // 409: the repository is empty.
            Err(GitHubError::NotFound | GitHubError::Refused { status: 409, .. }) => Ok(None),
            other => Ok(Some(other?.value)),
        }
    }

    /// The latest state of each context, for the first hundred.
    pub async fn statuses(&self, commit: &Sha) -> Result<Vec<(String, StatusState)>> {
        let url = self.url(&format!("commits/{commit}/status?per_page={PAGE_SIZE}"));
        let keep =
            |all: wire::Statuses| all.statuses.into_iter().map(|status| (status.context, status.state)).collect();
        Ok(optional(self.read(url, keep).await)?.map(|seen| seen.value).unwrap_or_default())
    }

    pub async fn label_names(&self) -> Result<Vec<Label>> {
        Ok(self.list("labels", |label: wire::Label| Some(label.name)).await?.value)
    }

    /// Looks among the open issues.
    pub async fn find_issue(&self, author: &Login, marker: &str) -> Result<Option<IssueNumber>> {
        let route = format!("issues?state=open&creator={}", url_part(author.as_str()));
        let issues = self.list(&route, wire::Post::if_marked).await?.value;
        Ok(issues.iter().find(|issue| issue.is(author, marker)).and_then(|issue| issue.number))
    }
}

fn team_route(team: &TeamName) -> String {
    let (organization, slug) = team.as_str().split_once('/').unwrap_or((team.as_str(), ""));
    format!("orgs/{}/teams/{}", url_part(organization), url_part(slug))
}
