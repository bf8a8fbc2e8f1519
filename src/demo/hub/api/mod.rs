//! The REST API: authentication, billing, routing and redirects.

mod apps;
mod call;
mod commits;
mod issues;
mod merge_queue;
mod pulls;

use percent_encoding::percent_decode_str;

use self::call::{Call, Outcome, not_found, number, require};
use super::auth::Caller;
use super::http::{Reply, Request};
use super::world::World;

/// The reply, and whether it counted against the caller's quota.
pub fn serve(world: &mut World, request: &Request) -> (Reply, bool) {
    let segments: Vec<_> = request.path.split('/').map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
    let segments: Vec<&str> = segments.iter().skip(1).map(AsRef::as_ref).collect();
    if let ("POST", ["app-manifests", code, "conversions"]) = (request.method.as_str(), &segments[..]) {
        return (apps::convert_manifest(world, code), false);
    }
    let now = world.now();
    let quota = world.accounts.quota;
    let Some(caller) = world.accounts.identify(request, now) else {
        return (Reply::error(401, "Bad credentials"), false);
    };
    let exhausted = caller != Caller::App && world.accounts.usage(&caller, now).used >= quota;
    world.tend_queues();
    let mut call = Call { world, request, caller, body: request.json() };
    let outcome = if exhausted { Err(Reply::error(403, "API rate limit exceeded")) } else { call.route(&segments) };
    let reply = outcome.unwrap_or_else(|refusal| refusal);
    call.world.tend_queues();
    let billed = !exhausted && call.caller != Caller::App && reply.status != 304;
    let usage = call.world.accounts.usage(&call.caller, now);
    usage.used += u64::from(billed);
    let reply = reply
        .with_header("x-ratelimit-limit", quota)
        .with_header("x-ratelimit-used", usage.used)
        .with_header("x-ratelimit-remaining", quota.saturating_sub(usage.used))
        .with_header("x-ratelimit-reset", usage.reset.as_second());
    (reply, billed)
}

impl Call<'_> {
    fn route(&mut self, segments: &[&str]) -> Outcome {
        let by_app =
            matches!(segments, ["app", ..] | ["repos", _, _, "installation"] | ["repositories", _, "installation"]);
        require(by_app == (self.caller == Caller::App), 401, "These credentials are of the wrong kind for this call")?;
        match (self.request.method.as_str(), segments) {
            ("GET", ["app"]) => self.found(self.world.app_json()),
            ("POST", ["app", "installations", id, "access_tokens"]) => self.create_token(number(id)?),
            ("GET", ["user"]) => self.get_user(),
            ("GET", ["orgs", org, "teams", team]) => self.get_team(org, team),
            ("GET", ["orgs", org, "teams", team, "memberships", user]) => self.get_membership(org, team, user),
            (_, ["repositories", id, rest @ ..]) => self.route_in(number(id)?, rest),
            (method, ["repos", owner, name, rest @ ..]) => {
                let name = format!("{owner}/{name}");
                let repo = self.world.find_repo(&name).ok_or_else(not_found)?;
                if repo.name.eq_ignore_ascii_case(&name) {
                    return self.route_in(repo.id, rest);
                }
                let Request { path, query, .. } = self.request;
                let rest: String = path.split('/').skip(4).flat_map(|segment| ["/", segment]).collect();
                let location = format!("{}/repositories/{}{rest}?{query}", self.world.api_url(), repo.id);
                let moved = Reply::error(if method == "GET" { 301 } else { 307 }, "Moved Permanently");
                Ok(moved.with_header("location", location.trim_end_matches('?')))
            }
            _ => Err(not_found()),
        }
    }

    fn route_in(&mut self, repo: u64, segments: &[&str]) -> Outcome {
        self.world.repos.get(&repo).filter(|repo| self.caller.sees(repo)).ok_or_else(not_found)?;
        match (self.request.method.as_str(), segments) {
            ("GET", []) => self.found(self.world.repo_json(&self.world.repos[&repo])),
            ("GET", ["installation"]) => self.found(self.world.installation_json(&self.world.repos[&repo])),
            ("GET", ["collaborators", user, "permission"]) => self.get_permission(repo, user),
            ("GET", ["git", "ref", "heads", branch @ ..]) => self.get_branch(repo, &branch.join("/")),
            ("GET", ["git", "matching-refs", "heads", prefix @ ..]) => self.list_branches(repo, &prefix.join("/")),
            ("GET", ["rules", "branches", branch]) => self.list_rules(repo, branch),
            ("GET", ["branches", _, "protection", "required_status_checks"]) => self.get_required_checks(repo),
            ("POST", ["statuses", commit]) => self.create_status(repo, commit),
            ("GET", ["commits", commit, "status"]) => self.get_statuses(repo, commit),
            ("POST", ["check-runs"]) => self.create_check(repo),
            ("PATCH", ["check-runs", id]) => self.update_check(repo, number(id)?),
            ("GET", ["commits", commit, "check-runs"]) => self.list_checks(repo, commit),
            ("GET", ["pulls"]) => self.list_pulls(repo),
            ("GET", ["pulls", n]) => self.get_pull(self.pull_key(repo, n)?),
            ("GET", ["pulls", n, "reviews"]) => self.list_reviews(self.pull_key(repo, n)?),
            ("PUT", ["pulls", n, "merge"]) => self.merge(self.pull_key(repo, n)?),
            ("PUT", ["pulls", n, "merge-async"]) => self.merge_async(self.pull_key(repo, n)?),
            ("GET", ["pulls", _, "merge-async", uuid]) => self.get_merge_result(repo, uuid),
            ("GET", ["labels"]) => self.list(&self.world.repos[&repo].labels, |label| self.world.label_json(label)),
            ("POST", ["labels"]) => self.create_label(repo),
            ("GET", ["issues"]) => self.list_issues(repo),
            ("POST", ["issues"]) => self.create_issue(repo),
            ("PATCH", ["issues", "comments", id]) => self.edit_comment(repo, number(id)?),
            ("POST", ["issues", "comments", id, "reactions"]) => self.react(repo, number(id)?),
            ("PATCH", ["issues", n]) => self.edit_issue(self.issue_key(repo, n)?),
            ("GET", ["issues", n, "events"]) => self.list_events(self.issue_key(repo, n)?),
            ("GET", ["issues", n, "comments"]) => self.list_comments(self.issue_key(repo, n)?),
            ("POST", ["issues", n, "comments"]) => self.create_comment(self.issue_key(repo, n)?),
            ("POST", ["issues", n, "labels"]) => self.add_labels(self.issue_key(repo, n)?),
            ("DELETE", ["issues", n, "labels", label]) => self.remove_label(self.issue_key(repo, n)?, label),
            _ => Err(not_found()),
        }
    }
}
