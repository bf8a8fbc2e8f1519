//! The records as JSON, with every field that GitHub's description requires, so that answers have a realistic size.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::auth::{APP_ID, BOT};
use super::records::{Event, HubCheck, HubComment, HubIssue, HubStatus, Repo, Review};
use super::world::{IssueKey, World};

const LONG_AGO: Timestamp = Timestamp::constant(1_600_000_000, 0);

const REPO_LINKS: &str = "archive assignees blobs branches collaborators comments commits compare contents \
    contributors deployments downloads events forks git git_commits git_refs git_tags hooks issue_comment \
    issue_events issues keys labels languages merges milestones notifications pulls releases ssh stargazers statuses \
    subscribers subscription svn tags teams trees";

/// The fields of several objects in one; later ones win.
pub fn joined<const N: usize>(objects: [Value; N]) -> Value {
    let mut all = Map::new();
    for mut object in objects {
        all.append(object.as_object_mut().expect("an object"));
    }
    all.into()
}

/// An object whose fields, named in `names`, all have one value.
fn each(names: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    names.split(' ').map(|name| (name, value.clone())).collect()
}

/// `id`, `node_id`, `url`, and a `NAME_url` for each of `links`.
fn resource(id: u64, url: &str, links: &str) -> Value {
    let links = links.split_whitespace().map(|name| (format!("{name}_url"), format!("{url}/{name}"))).collect();
    joined([links, json!({"id": id, "node_id": format!("N_{id}"), "url": url})])
}

/// A steady id for things that are stored by name alone.
fn id_of(name: &str) -> u64 {
    name.bytes().fold(7, |id, byte| (id * 31 + u64::from(byte)) % 1_000_000_007)
}

impl World {
    /// A deleted user shows as `ghost`.
    pub fn user_json(&self, login: &str) -> Value {
        let login = if self.deleted_users.contains(login) { "ghost" } else { login };
        let links =
            "avatar events followers following gists html organizations received_events repos starred subscriptions";
        let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
        joined([
            resource(id_of(login), &format!("{}/users/{}", self.api_url(), login.trim_end_matches("[bot]")), links),
            json!({"login": login, "type": kind, "gravatar_id": "", "site_admin": false}),
        ])
    }

    /// For the places where a deleted user shows as null.
    fn author_json(&self, login: &str) -> Value {
        if self.deleted_users.contains(login) { Value::Null } else { self.user_json(login) }
    }

    pub fn profile_json(&self, login: &str) -> Value {
        joined([
            self.user_json(login),
            each("bio blog company email hireable location name", ()),
            each("followers following public_gists public_repos", 0),
            each("created_at updated_at", json!(LONG_AGO)),
        ])
    }

    pub fn app_json(&self) -> Value {
        let slug = BOT.trim_end_matches("[bot]");
        joined([
            each("external_url html_url", format!("{}/apps/{slug}", self.url)),
            each("created_at updated_at", json!(LONG_AGO)),
            json!({"id": APP_ID, "node_id": "APP", "slug": slug, "name": slug, "description": null, "events": [],
                   "owner": self.user_json("example"), "permissions": self.accounts.app_permissions}),
        ])
    }

    pub fn team_json(&self, organization: &str, slug: &str) -> Value {
        let url = format!("{}/orgs/{organization}", self.api_url());
        let owner = joined([
            resource(id_of(organization), &url, "avatar events hooks html issues members public_members repos"),
            each("followers following public_gists public_repos", 0),
            each("has_organization_projects has_repository_projects", false),
            each("created_at updated_at", json!(LONG_AGO)),
            json!({"login": organization, "type": "Organization", "description": null, "archived_at": null}),
        ]);
        joined([
            resource(id_of(slug), &format!("{url}/teams/{slug}"), "html members repositories"),
            each("members_count repos_count", 0),
            each("created_at updated_at", json!(LONG_AGO)),
            json!({"name": slug, "slug": slug, "description": null, "permission": "pull", "type": "organization",
                   "organization": owner}),
        ])
    }

    pub fn installation_json(&self, repo: &Repo) -> Value {
        let id = repo.installation.unwrap_or_default();
        joined([
            resource(id, &format!("{}/app/installations/{id}", self.api_url()), "access_tokens html repositories"),
            each("single_file_name suspended_at suspended_by", ()),
            each("created_at updated_at", json!(LONG_AGO)),
            json!({"app_id": APP_ID, "app_slug": self.app_json()["slug"], "account": null, "events": [],
                   "target_id": id_of(repo.owner()), "target_type": "Organization", "repository_selection": "selected",
                   "permissions": self.accounts.app_permissions}),
        ])
    }

    pub fn repo_json(&self, repo: &Repo) -> Value {
        let page = format!("{}/{}", self.url, repo.name);
        joined([
            resource(repo.id, &format!("{}/repos/{}", self.api_url(), repo.name), REPO_LINKS),
            each("description homepage language license mirror_url", ()),
            each("archived disabled has_discussions has_downloads has_pages has_projects has_wiki", false),
            each("forks forks_count network_count size subscribers_count", 0),
            each("open_issues open_issues_count", repo.open_issues),
            each("stargazers_count watchers watchers_count", repo.stars),
            each("created_at updated_at", json!(LONG_AGO)),
            each("pushed_at", json!(repo.pushed_at)),
            json!({"name": repo.name.split('/').nth(1), "full_name": repo.name, "owner": self.user_json(repo.owner()),
                   "html_url": page, "clone_url": format!("{page}.git"), "default_branch": repo.default_branch,
                   "private": repo.private, "fork": repo.fork_of.is_some(), "has_issues": true}),
        ])
    }

    fn issue_url(&self, (repo, number): IssueKey) -> String {
        format!("{}/repos/{}/issues/{number}", self.api_url(), self.repos[&repo].name)
    }

    pub fn html_url(&self, key: IssueKey) -> String {
        let kind = if self.issue(key).pull.is_some() { "pull" } else { "issues" };
        format!("{}/{}/{kind}/{}", self.url, self.repos[&key.0].name, key.1)
    }

    /// What issues and pull requests have in common.
    fn conversation_json(&self, key: IssueKey, links: &str) -> Value {
        let issue = self.issue(key);
        joined([
            resource(key.0 * 1_000_000 + key.1, &self.issue_url(key), links),
            json!({"number": issue.number, "title": issue.title, "body": Some(&issue.body).filter(|b| !b.is_empty()),
                   "state": issue.state(), "user": self.author_json(&issue.author), "html_url": self.html_url(key),
                   "labels": self.labels_json(issue), "assignee": null, "milestone": null, "locked": false,
                   "created_at": issue.created_at, "updated_at": issue.updated_at, "closed_at": issue.closed_at}),
        ])
    }

    pub fn issue_json(&self, key: IssueKey) -> Value {
        let mut json = self.conversation_json(key, "comments events labels repository");
        json["comments"] = self.issue(key).comments.len().into();
        if self.issue(key).pull.is_some() {
            json["pull_request"] = each("diff_url html_url patch_url url", self.html_url(key));
        }
        json
    }

    pub fn listed_pull_json(&self, repo: &Repo, issue: &HubIssue) -> Value {
        let key = (repo.id, issue.number);
        let pull = issue.pull();
        let end = |repo: Option<&Repo>, branch: &str, commit: &str| {
            let owner = repo.map_or("ghost", Repo::owner);
            let mut end = json!({"label": format!("{owner}:{branch}"), "ref": branch, "sha": commit});
            end["user"] = self.user_json(owner);
            end["repo"] = repo.map(|repo| self.repo_json(repo)).into();
            end
        };
        let links = "comments commits html issue review_comment review_comments self statuses";
        let mut json = joined([
            self.conversation_json(key, "comments commits diff issue patch review_comment review_comments statuses"),
            json!({"draft": pull.draft, "author_association": "NONE", "auto_merge": null,
                   "merge_commit_sha": pull.merge_commit, "merged_at": pull.merge_commit.as_ref().and(issue.closed_at),
                   "_links": each(links, json!({"href": self.issue_url(key)}))}),
        ]);
        json["head"] = end(self.repos.get(&pull.head_repo), &pull.head_branch, &pull.head);
        json["base"] = end(Some(repo), &pull.target, &pull.base_sha);
        json
    }

    pub fn pull_json(&self, repo: &Repo, issue: &HubIssue) -> Value {
        let mergeable_state = match repo.merge_refusal(&issue.pull().head) {
            _ if !issue.is_open() => "unknown",
            Some(_) => "blocked",
            None => "clean",
        };
        joined([
            self.listed_pull_json(repo, issue),
            each("additions changed_files commits deletions review_comments", 0),
            json!({"user": self.user_json(&issue.author), "comments": issue.comments.len(), "mergeable": null,
                   "mergeable_state": mergeable_state, "merged": issue.pull().merge_commit.is_some(),
                   "merged_by": null, "maintainer_can_modify": false}),
        ])
    }

    pub fn label_json(&self, name: &str) -> Value {
        joined([
            resource(id_of(name), &format!("{}/labels/{}", self.api_url(), id_of(name)), ""),
            json!({"name": name, "description": "", "color": "ededed", "default": false}),
            each("archived_at archived_by", ()),
        ])
    }

    pub fn labels_json(&self, issue: &HubIssue) -> Value {
        issue.labels.iter().map(|label| self.label_json(label)).collect()
    }

    pub fn comment_json(&self, key: IssueKey, comment: &HubComment) -> Value {
        joined([
            resource(comment.id, &self.issue_url(key), "issue"),
            json!({"body": comment.body, "user": self.author_json(&comment.author),
                   "html_url": format!("{}#issuecomment-{}", self.html_url(key), comment.id),
                   "created_at": comment.created_at, "updated_at": comment.updated_at}),
        ])
    }

    pub fn event_json(&self, event: &Event) -> Value {
        joined([
            resource(event.id, &format!("{}/events/{}", self.api_url(), event.id), ""),
            each("commit_id commit_url performed_via_github_app", ()),
            json!({"event": event.kind, "actor": self.user_json(&event.actor), "created_at": event.at}),
            event.label.iter().map(|name| ("label", json!({"name": name, "color": "ededed"}))).collect(),
        ])
    }

    pub fn review_json(&self, key: IssueKey, review: &Review) -> Value {
        joined([
            resource(review.id, &self.issue_url(key), "html pull_request"),
            json!({"user": self.author_json(&review.author), "body": review.body, "state": review.state,
                   "commit_id": review.commit, "author_association": "NONE",
                   "_links": each("html pull_request", json!({"href": self.html_url(key)}))}),
            (review.state != "PENDING").then(|| ("submitted_at", json!(review.at))).into_iter().collect(),
        ])
    }

    pub fn status_json(&self, status: &HubStatus, creator: &str) -> Value {
        joined([
            resource(id_of(&status.context), &format!("{}/statuses/{}", self.api_url(), status.commit), "avatar"),
            each("created_at updated_at", json!(status.at)),
            json!({"state": status.state, "context": status.context, "description": status.description,
                   "target_url": status.url, "creator": self.user_json(creator)}),
        ])
    }

    pub fn check_json(&self, check: &HubCheck) -> Value {
        let url = format!("{}/check-runs/{}", self.api_url(), check.id);
        let conclusion = check.is_completed().then_some(&check.state);
        let status = if check.is_completed() { "completed" } else { &check.state };
        joined([
            resource(check.id, &url, "html"),
            each("check_suite completed_at started_at", ()),
            json!({"head_sha": check.commit, "name": check.name, "external_id": check.external_id, "status": status,
                   "conclusion": conclusion, "details_url": check.url, "app": self.app_json(), "pull_requests": [],
                   "output": {"title": check.title, "summary": check.summary, "text": null, "annotations_url": url,
                              "annotations_count": check.annotations.len()}}),
        ])
    }
}
