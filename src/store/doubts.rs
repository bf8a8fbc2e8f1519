//! The open rounds that a bot takes over from another, whose settings may have differed.
//!
//! A round in doubt is held: the jobs that an executor has already are adopted, and no other starts. The hold ends when
//! its pull request has been read again, or when its repository turns out to be renamed or removed.

use std::collections::BTreeSet;

use anyhow::Result;

use super::database::Store;
use super::rounds::read_round;
use crate::config::Settings;
use crate::model::{Plan, RepoId, Round, RoundId, Subject};
use crate::policy;

impl Store {
    /// The rounds that have neither ended nor been cancelled, without their jobs.
    pub fn live_rounds(&self) -> Result<Vec<Round>> {
        self.all("SELECT * FROM rounds WHERE ended_at IS NULL AND cancelled IS NULL", [], read_round)
    }

    /// The repositories that have such rounds.
    pub fn busy_repos(&self) -> Result<BTreeSet<RepoId>> {
        let sql = "SELECT repo FROM rounds INDEXED BY rounds_open WHERE ended_at IS NULL AND cancelled IS NULL";
        let repos: Vec<Option<RepoId>> = self.all(sql, [], |row| row.get(0))?;
        Ok(repos.into_iter().flatten().collect())
    }

    /// The rounds that must start no job until GitHub has been asked: the settings do not name their repository as it
    /// is stored, or the trust that lets them run is not known to hold under these settings.
    pub fn rounds_in_doubt(&self, settings: &Settings) -> Result<BTreeSet<RoundId>> {
        let mut in_doubt = BTreeSet::new();
        for round in self.live_rounds()? {
            if !self.may_go_on(&round.plan, settings)? {
                in_doubt.insert(round.id);
            }
        }
        Ok(in_doubt)
    }

    fn may_go_on(&self, plan: &Plan, settings: &Settings) -> Result<bool> {
        let Some(repo) = plan.repo else { return Ok(true) };
        let name = self.repo(repo)?.map(|watched| watched.repo.name);
        let Some(rules) = settings.repositories.iter().find(|rules| Some(&rules.name) == name.as_ref()) else {
            return Ok(false);
        };
        if matches!(plan.subject, Subject::Group(_)) {
            // It may have vanished. If it has not, its own reconcile releases it.
            return Ok(false);
        }
        let Subject::Pull(number) = plan.subject else { return Ok(true) };
        let Some(row) = self.pull(repo, number)? else { return Ok(false) };
        Ok(row.snapshot.is_some_and(|snapshot| policy::may_go_on(rules, &snapshot, row.standing.as_ref())))
    }
}
