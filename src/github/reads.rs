//! What the bot asks about a repository.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::error::{GitHubError, Result, optional};
use super::repo::{PAGE_SIZE, RepoClient, Seen};
use super::transport::Request;
use super::wire;
use crate::model::{
    Activity, Branch, CommentId, IssueNumber, Label, Login, Pull, PullNumber, PullState, Sha, StatusState, TeamName,
    url_part, url_path,
};

impl RepoClient {
    /// What the installation may do, such as `checks: write`. Empty for a machine account.
    pub async fn permissions(&self) -> Result<BTreeMap<String, String>> {
        let Some((app, _)) = self.account.installation() else { return Ok(BTreeMap::new()) };
        let answer = app.send_repeatable(&Request::get(self.url("installation"))).await?;
        Ok(answer.json::<wire::Installation>()?.permissions.unwrap_or_default())
    }

    /// Oldest first. One that closes between two pages can hide another once, so absence does not prove closure.
    pub async fn open_pulls(&self) -> Result<Seen<Vec<Arc<Pull>>>> {
        let route = "pulls?state=open&sort=created&direction=asc";
        let mut pulls = self.list(route, |pull: wire::Pull| Some(pull.into_model())).await?;
        let mut numbers = HashSet::with_capacity(pulls.value.len());
        pulls.value.retain(|pull| numbers.insert(pull.number));
        Ok(pulls)
    }

    /// One page of closed and merged pull requests, last updated first.
    pub async fn recently_closed(&self) -> Result<Vec<Arc<Pull>>> {
        let url = self.url(&format!("pulls?state=closed&sort=updated&direction=desc&per_page={PAGE_SIZE}"));
        let keep = |pulls: Vec<wire::Pull>| {
            pulls.into_iter().map(wire::Pull::into_model).filter(|pull| pull.state != PullState::Open).collect()
        };
        Ok(self.read(url, keep).await?.value)
    }

    pub async fn pull(&self, number: PullNumber) -> Result<Seen<Arc<Pull>>> {
        self.read(self.url(&format!("pulls/{number}")), wire::Pull::into_model).await
    }

    pub async fn activity(&self, number: PullNumber) -> Result<Activity> {
        let [events, comments] = ["events", "comments"].map(|list| format!("issues/{number}/{list}"));
        let reviews = format!("pulls/{number}/reviews");
        let (events, comments, reviews) = tokio::join!(
            self.list(&events, wire::Event::into_model),
            self.list(&comments, wire::Comment::into_model),
            self.list(&reviews, wire::Review::into_model),
        );
        let mut activity = Activity {
            // Some emulators serve no events. A missing pull request still fails, on its comments.
            events: optional(events)?.map(|events| events.value).unwrap_or_default(),
            comments: comments?.value,
            reviews: Vec::new(),
            review_texts: Vec::new(),
        };
        for review in reviews?.value {
            activity.reviews.extend(review.verdict);
            activity.review_texts.extend(review.text);
        }
        activity.events.sort_by_key(|event| (event.at, event.id));
        // A review is listed where it was begun, which may be long before it was submitted.
        activity.reviews.sort_by_key(|review| review.submitted_at);
        activity.review_texts.sort_by_key(|text| text.submitted_at);
        Ok(activity)
    }

    pub async fn can_write(&self, user: &Login) -> Result<bool> {
        let url = self.url(&format!("collaborators/{}/permission", url_part(user.as_str())));
        let writes = |access: wire::Access| matches!(access.permission.as_str(), "admin" | "maintain" | "write");
        Ok(optional(self.read(url, writes).await)?.is_some_and(|seen| seen.value))
    }

    /// An invitation that is not yet accepted does not count.
    pub async fn in_team(&self, team: &TeamName, user: &Login) -> Result<bool> {
        let Some((organization, slug)) = team.as_str().split_once('/') else { return Ok(false) };
        let [organization, slug, user] = [organization, slug, user.as_str()].map(url_part);
        let url = self.account.transport.url(&format!("orgs/{organization}/teams/{slug}/memberships/{user}"));
        let active = |membership: wire::Membership| membership.state == "active";
        Ok(optional(self.read(url, active).await)?.is_some_and(|seen| seen.value))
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

    /// The oldest such comment on an issue or pull request.
    pub async fn find_comment(&self, number: u64, author: &Login, marker: &str) -> Result<Option<CommentId>> {
        let comments = self.list(&format!("issues/{number}/comments"), wire::Post::if_marked).await?.value;
        Ok(comments.iter().find(|comment| comment.is(author, marker)).map(|comment| CommentId(comment.id)))
    }

    /// Looks among the open issues.
    pub async fn find_issue(&self, author: &Login, marker: &str) -> Result<Option<IssueNumber>> {
        let route = format!("issues?state=open&creator={}", url_part(author.as_str()));
        let issues = self.list(&route, wire::Post::if_marked).await?.value;
        Ok(issues.iter().find(|issue| issue.is(author, marker)).and_then(|issue| issue.number))
    }
}
