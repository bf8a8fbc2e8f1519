//! What the dashboard asks of a running bot for a person who has signed in: their permissions, and their presses.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;

use super::observe::is_trusted;
use super::services::{Repos, Services};
use super::watched::Watched;
use crate::config::Repository;
use crate::github::GitHubError;
use crate::model::{ButtonKind, ButtonPress, Login, Permission, Permissions, PressAnswer, Pull, RepoId, Sha};
use crate::policy::access::may_press;

/// How long a person waits for what comes of a press, and how often that is looked for.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct People {
    pub(super) services: Arc<Services>,
    pub(super) repos: Repos,
}

impl People {
    /// Asks GitHub now, about each repository of the settings.
    pub async fn permissions(&self, login: &Login) -> Permissions {
        let all = &self.services.settings.repositories;
        let mut permissions = Permissions::default();
        for (rules, answer) in all.iter().zip(join_all(all.iter().map(|rules| self.permission(rules, login))).await) {
            match answer {
                Ok((repo, permission)) => {
                    permissions.by_repo.insert(repo, permission);
                }
                Err(error) => {
                    tracing::warn!("cannot tell what {login} may do in {}: {error}", rules.name);
                    permissions.is_in_doubt = true;
                }
            }
        }
        permissions
    }

    async fn permission(&self, rules: &Repository, login: &Login) -> Result<(RepoId, Permission), GitHubError> {
        let known = self.repos.lock().values().map(|it| it.watched.clone()).find(|it| it.rules.name == rules.name);
        // A visit just after the start or a reload need not wait for the first sweep.
        let client = match known {
            Some(watched) => watched.client().clone(),
            None => self.services.github.repository(&rules.name).await?,
        };
        Ok((client.repo().id, client.permission(login).await?))
    }

    fn watched(&self, repo: RepoId) -> Result<Arc<Watched>> {
        Ok(self.repos.lock().get(&repo).context("the repository has not been polled")?.watched.clone())
    }

    pub fn rules_of(&self, repo: RepoId) -> Result<Arc<Repository>> {
        Ok(self.watched(repo)?.rules.clone())
    }

    /// Presses a button for `head`, as a check run's is pressed, and gives the answer. Without one, the press waits in
    /// the store until GitHub can be read.
    pub async fn press(
        &self,
        (repo, pull): (RepoId, &Pull),
        head: &Sha,
        by: &Login,
        kind: ButtonKind,
    ) -> Result<Option<PressAnswer>> {
        let Services { store, handle, .. } = &*self.services;
        let watched = self.watched(repo)?;
        if !may_press(by, is_trusted(&watched, by).await?, pull) {
            return Ok(Some(PressAnswer::NotAllowed));
        }
        let delivery = format!("dashboard/{}", uuid::Uuid::new_v4());
        let at = Some(watched.client().now());
        let press = ButtonPress { delivery, by: by.clone(), head: head.clone(), kind, at };
        store.press_button(repo, pull.number, &press)?;
        handle.mark_dirty(repo, pull.number);
        let answer =
            || Ok(store.pull(repo, pull.number)?.and_then(|row| row.record.answer_to(&press.delivery).cloned()));
        Self::await_some(answer).await
    }

    /// Looks again and again, for as long as a person will wait.
    pub async fn await_some<T>(look: impl Fn() -> Result<Option<T>>) -> Result<Option<T>> {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            let found = look()?;
            if found.is_some() || tokio::time::Instant::now() > deadline {
                return Ok(found);
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
