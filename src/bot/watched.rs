//! A repository that is being watched: its client, its rules, and how it is told things.

use std::sync::Arc;

use crate::config::{Repository, Settings};
use crate::engine::Setting;
use crate::github::{GitHub, GitHubError, RepoClient};
use crate::model::{Gates, RepoId, Timestamp};
use crate::policy;
use crate::publish::RepoTarget;
use crate::render::Names;

pub(super) struct Watched {
    pub rules: Arc<Repository>,
    pub github: GitHub,
    pub repo_target: Arc<RepoTarget>,
}

impl Watched {
    pub async fn new(
        settings: &Settings,
        rules: &Arc<Repository>,
        github: &GitHub,
        client: RepoClient,
    ) -> Result<Self, GitHubError> {
        let Repository { labels, statuses, .. } = &**rules;
        let dashboard = settings.dashboard.as_ref().and_then(|dashboard| dashboard.public_url.as_ref());
        let repo_target = RepoTarget {
            client,
            login: github.login().await?,
            contexts: Gates {
                inspection: statuses.inspection.clone(),
                tests: statuses.tests.clone(),
                review: statuses.review.clone(),
            },
            check_name: github.is_app().then(|| statuses.check.clone()),
            names: Names {
                inspected: rules.inspection_label.then(|| labels.inspected.clone()),
                retest: labels.retest.clone(),
                wip: labels.wip.clone(),
                stale: labels.stale.clone(),
                automerge: labels.automerge.clone(),
            },
            rules: rules.clone(),
            dashboard: dashboard.map(|url| url.as_str().trim_end_matches('/').to_owned()),
        };
        Ok(Self { rules: rules.clone(), github: github.clone(), repo_target: Arc::new(repo_target) })
    }

    pub fn client(&self) -> &RepoClient {
        &self.repo_target.client
    }

    pub fn id(&self) -> RepoId {
        self.client().repo().id
    }

    pub fn url(&self) -> &str {
        &self.client().repo().clone_url
    }

    /// `since` is the bot's first look at the repository.
    pub fn setting(&self, settings: &Arc<Settings>, since: Timestamp) -> Setting {
        Setting {
            settings: settings.clone(),
            rules: self.rules.clone(),
            repo: self.client().repo().clone(),
            bot: self.repo_target.login.clone(),
            watched_since: since,
            taken_up_at: self.client().now(),
            settings_digest: policy::settings_digest(&self.rules, settings),
        }
    }
}
