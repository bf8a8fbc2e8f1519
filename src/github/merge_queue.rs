//! GitHub's own merge queue, and the rules of a branch that bear on merging.

use std::time::Duration;

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::error::{GitHubError, Result, optional};
use super::repo::RepoClient;
use super::transport::Request;
use super::wire;
use crate::model::{Branch, EnqueueAnswer, PullNumber, QUEUE_BRANCH_PREFIX, QueueBranch, Sha, url_part};

/// GitHub applies its rules after it has accepted a request to enqueue. The result is asked for after each of these.
const PAUSES_FOR_A_RESULT: [u64; 6] = [0, 250, 500, 1000, 2000, 4000];

#[derive(Deserialize)]
struct Reference {
    r#ref: String,
    object: wire::Commit,
}

#[derive(Deserialize)]
struct MergeResult {
    status: String,
    #[serde(default)]
    details: MergeDetails,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MergeDetails {
    message: String,
    uuid: Option<String>,
}

#[derive(Deserialize)]
struct Rule {
    r#type: String,
    #[serde(default)]
    parameters: RuleParameters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RuleParameters {
    strict_required_status_checks_policy: bool,
}

#[derive(Deserialize)]
struct StatusCheckPolicy {
    strict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum BranchRule {
    MergeQueue,
    /// A pull request must hold the branch's tip to be merged.
    UpToDate,
}

/// Makes "not found" and a refusal mean that there is nothing to see.
fn unless_hidden<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(GitHubError::Refused { status: 403, .. }) => Ok(None),
        other => optional(other),
    }
}

impl RepoClient {
    /// The branches of all the repository's merge groups. GitHub gives them in one answer.
    pub async fn queue_branches(&self) -> Result<Vec<QueueBranch>> {
        let branch = |it: Reference| QueueBranch::new(it.r#ref.strip_prefix("refs/heads/")?, it.object.sha);
        let keep = |all: Vec<Reference>| Vec::from_iter(all.into_iter().filter_map(branch));
        match self.read(self.url(&format!("git/matching-refs/heads/{QUEUE_BRANCH_PREFIX}")), keep).await {
            // 409: the repository is empty.
            Err(GitHubError::NotFound | GitHubError::Refused { status: 409, .. }) => Ok(Vec::new()),
            other => Ok(other?.value),
        }
    }

    /// Enqueues only if the head is still `head`. A request that GitHub leaves pending for seconds counts as taken.
    pub async fn enqueue(&self, number: PullNumber, head: &Sha) -> Result<EnqueueAnswer> {
        let route = format!("pulls/{number}/merge-async");
        let answer = self.send(Method::PUT, &route, Some(json!({"sha": head, "merge_action": "merge_queue"}))).await?;
        let mut result = match (answer.status.as_u16(), answer.json::<MergeResult>()) {
            (200 | 202 | 400 | 409, Ok(result)) => result,
            (200..300, _) => return Ok(EnqueueAnswer::Taken),
            (404, _) => return Ok(EnqueueAnswer::Refused("this GitHub has no REST route that enqueues".into())),
            (400 | 403 | 405 | 409 | 422, _) => return Ok(EnqueueAnswer::Refused(answer.complaint())),
            _ => return Err(answer.failure()),
        };
        for pause in PAUSES_FOR_A_RESULT {
            let Some(uuid) = result.details.uuid.as_ref().filter(|_| result.status == "pending") else { break };
            let request = Request::get(self.url(&format!("{route}/{}", url_part(uuid))));
            tokio::time::sleep(Duration::from_millis(pause)).await;
            let Some(answer) = optional(self.account.send_repeatable(&request).await)? else { break };
            result = answer.json()?;
        }
        Ok(if result.status == "failed" {
            EnqueueAnswer::Refused(result.details.message)
        } else {
            EnqueueAnswer::Taken
        })
    }

    /// Those that rulesets put on the branch. The older branch protection does not show here.
    pub async fn branch_rules(&self, branch: &Branch) -> Result<Vec<BranchRule>> {
        let keep = |rule: Rule| match rule.r#type.as_str() {
            "merge_queue" => Some(BranchRule::MergeQueue),
            _ => rule.parameters.strict_required_status_checks_policy.then_some(BranchRule::UpToDate),
        };
        let rules = self.list(&format!("rules/branches/{}", url_part(branch.as_str())), keep).await;
        Ok(unless_hidden(rules)?.map(|seen| seen.value).unwrap_or_default())
    }

    /// Whether branch protection demands up-to-date branches. Absent without the permission to read it.
    pub async fn is_protection_strict(&self, branch: &Branch) -> Result<Option<bool>> {
        let url = self.url(&format!("branches/{}/protection/required_status_checks", url_part(branch.as_str())));
        let policy = optional(self.read(url, |policy: StatusCheckPolicy| policy.strict).await);
        Ok(unless_hidden(policy)?.map(|policy| policy.is_some_and(|seen| seen.value)))
    }
}
