//! One repository: the App's installation and permissions, the labels, and all that git must reach.

use std::collections::BTreeSet;

use super::finding::{Fault, Finding, Note, works};
use super::merging;
use crate::cli::app::permissions::{self, Feature};
use crate::config::{self, Dependency, Job, JobSource, Occasion, Repository, Settings, SiteSettings};
use crate::github::{GitHub, RepoClient};
use crate::model::{Branch, TeamName};
use crate::policy;
use crate::workspace::{self, Access};

const GIT_REMEDY: &str = "check the address, the ref, git's proxy, and that the App or account may read the repository";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MissingLabels {
    Report,
    Create,
}

/// Without `github`, whose fault is shown elsewhere, only the dependencies can be checked. Also gives the jobs
/// that it could read.
pub async fn check(
    settings: &Settings,
    rules: &Repository,
    github: Option<&GitHub>,
    missing: MissingLabels,
) -> (Vec<Finding>, Vec<Job>) {
    let jobs = rules.jobs.known().to_vec();
    let mut visit = Visit { settings, rules, jobs, access: None, findings: Vec::new() };
    match github {
        Some(github) => {
            let stopped = visit.on_github(github, missing).await.err();
            visit.findings.extend(stopped.map(Err));
        }
        None => visit.findings.push(Ok(Note::NotChecked("its access, labels and branches need a sign-in to GitHub"))),
    }
    visit.dependencies().await;
    (visit.findings, visit.jobs)
}

struct Visit<'a> {
    settings: &'a Settings,
    rules: &'a Repository,
    /// The operator's, or those found so far on target branches.
    jobs: Vec<Job>,
    access: Option<Access>,
    findings: Vec<Finding>,
}

impl Visit<'_> {
    async fn on_github(&mut self, github: &GitHub, missing: MissingLabels) -> Result<(), Fault> {
        let client = github.repository(&self.rules.name).await?;
        let repo = client.repo();
        let ca_file = self.settings.github.as_ref().and_then(|github| github.ca_file.clone());
        self.access = Some(Access { url: repo.clone_url.clone(), token: client.git_token().await?, ca_file });
        let branches = policy::main_branches(self.rules, &repo.default_branch);
        if branches.is_empty() {
            let reached = workspace::probe_reference(&repo.clone_url, &repo.default_branch, self.access.as_ref()).await;
            self.findings.push(
                reached.map(|()| Note::Works("git reaches it".into())).map_err(|error| Fault::new(error, GIT_REMEDY)),
            );
        }
        for branch in &branches {
            let finding = self.branch(&repo.clone_url, branch).await;
            self.findings.push(finding);
        }
        self.findings.push(if github.is_app() {
            self.permissions(&client).await
        } else {
            write_access(github, &client).await
        });
        for name in self.rules.trusted_teams.iter().chain(&self.rules.overrider_teams) {
            self.findings.push(team(&client, name).await);
        }
        self.findings.push(labels(self.rules, &client, missing).await);
        self.findings.extend(merging::check(self.rules, &client, &branches).await?);
        Ok(())
    }

    async fn branch(&mut self, url: &str, branch: &Branch) -> Finding {
        let unreached = |error| Fault::new(error, GIT_REMEDY);
        let JobSource::InRepo(path) = &self.rules.jobs else {
            workspace::probe_reference(url, branch, self.access.as_ref()).await.map_err(unreached)?;
            return works(format!("git reaches {branch}"));
        };
        let bytes = workspace::probe_file(url, branch, path, self.access.as_ref()).await.map_err(unreached)?;
        let bytes = bytes.ok_or_else(|| Fault::new(format!("{branch} has no {path}"), "commit the job file there"))?;
        let jobs = config::parse_jobs(path, &bytes, &self.rules.inherited, SiteSettings::Known(self.settings));
        self.jobs.extend(jobs.map_err(|error| Fault::new(error, format!("correct the job file on {branch}")))?);
        works(format!("git reaches {branch}, and its {path} is valid"))
    }

    async fn permissions(&self, client: &RepoClient) -> Finding {
        let rules = self.rules;
        let gates = !self.rules.advisory;
        let needs = permissions::needed(|feature| match feature {
            Feature::Comments => true,
            Feature::Statuses => gates,
            Feature::Webhook => self.settings.webhook.is_some(),
            Feature::Automerge => gates && rules.automerge.is_some(),
            Feature::MergeGroupWebhook => gates && rules.github_merge_queue && self.settings.webhook.is_some(),
            Feature::Teams => !rules.trusted_teams.is_empty() || !rules.overrider_teams.is_empty(),
            Feature::Schedules => gates && self.jobs.iter().any(|job| job.on.contains(&Occasion::Schedule)),
        });
        let granted = client.permissions().await?;
        let unmet = needs.iter().filter(|(name, need)| !granted.get(**name).is_some_and(|level| need.is_met_by(level)));
        let unmet: String =
            unmet.map(|(name, need)| format!("\n- {name}: {}, for {}", need.level.as_str(), need.purpose)).collect();
        if unmet.is_empty() {
            return works("the App is installed, with the permissions that these settings use");
        }
        let remedy = "grant them in the App's settings under \"Permissions & events\", then accept the change on the installation";
        Err(Fault::new(format!("the App lacks permissions:{unmet}"), remedy))
    }

    async fn dependencies(&mut self) {
        let all = self.jobs.iter().flat_map(|job| &job.dependencies).chain(&self.rules.inherited.dependencies);
        let mut seen = BTreeSet::new();
        for Dependency { alias, url, reference } in all.filter(|it| seen.insert((&it.url, &it.reference))) {
            self.findings.push(match workspace::probe_reference(url, reference, self.access.as_ref()).await {
                Ok(()) => works(format!("git reaches the dependency {alias}")),
                Err(error) => Err(Fault::new(error.context(format!("dependency {alias}")), GIT_REMEDY)),
            });
        }
    }
}

/// GitHub does not say what a token may do, so only its account can be checked.
async fn write_access(github: &GitHub, client: &RepoClient) -> Finding {
    let login = github.login().await?;
    if client.can_write(&login).await? {
        works(format!("{login} has write access"))
    } else {
        Err(Fault::new(format!("{login} has no write access"), "add the account to the repository with the role Write"))
    }
}

async fn labels(rules: &Repository, client: &RepoClient, missing: MissingLabels) -> Finding {
    let names = &rules.labels;
    let wanted = [
        (rules.inspection_label, &names.inspected, "0e8a16", "I have read this head, and it is safe to run"),
        (true, &names.retest, "1d76db", "Test this pull request again"),
        (true, &names.wip, "fbca04", "Do not test this pull request yet"),
        (true, &names.stale, "cccccc", "Its pass is out of date; set by the tester"),
        (rules.automerge.is_some(), &names.automerge, "5319e7", "Merge it once it has passed and is approved"),
    ];
    let present = client.label_names().await?;
    let absent: Vec<_> =
        wanted.into_iter().filter(|(is_used, label, ..)| *is_used && !present.contains(label)).collect();
    let list = Vec::from_iter(absent.iter().map(|(_, label, ..)| format!("\"{label}\""))).join(", ");
    if absent.is_empty() {
        return works("the labels exist");
    } else if missing == MissingLabels::Report {
        return Err(Fault::new(format!("labels are missing: {list}"), "run this again with --create-labels"));
    }
    for (_, label, color, description) in absent {
        client.create_label(label, color, description).await?;
    }
    works(format!("created the labels {list}"))
}

/// GitHub answers alike for someone who is no member and for a team that does not exist.
async fn team(client: &RepoClient, name: &TeamName) -> Finding {
    if client.sees_team(name).await? {
        return works(format!("the team {name} exists"));
    }
    let remedy = "write it in trusted.teams as the address of the team's page has it, and check that the App or the account may see it";
    Err(Fault::new(format!("there is no team {name}, so nobody is trusted through it"), remedy))
}
