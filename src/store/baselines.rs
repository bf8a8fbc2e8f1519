//! Which rounds tested the target's code, and how a pull request's cases differ from theirs.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;
use rusqlite::{Connection, Row, params};

use super::case_history::cases_behind;
use super::columns::Millis;
use super::database::{Store, execute, select};
use crate::engine::PullRow;
use crate::model::{
    AttemptId, AttemptState, JobName, MergeOutcome, Plan, PullState, Purpose, Round, RoundId, RoundJob, Sha,
    SuiteChange, Timestamp,
};
use crate::policy::{self, Completeness};

/// How many of the target's latest rounds are searched for a pass of each job.
const MOST_BASELINES: u32 = 100;

/// Notes a new round that tests the target's code, and the earlier one whose tree this round finds on the target.
pub(super) fn note_round(connection: &Connection, round: RoundId, plan: &Plan, now: Timestamp) -> Result<()> {
    // A search goes back in time, to commits that lack later cases.
    let (Some(repo), Some(code)) = (plan.repo, plan.code().filter(|_| !plan.is_search())) else { return Ok(()) };
    if plan.subject.is_target() {
        let sql = "INSERT INTO baselines VALUES (?, ?, ?, ?, ?)";
        execute(connection, sql, params![round, repo, plan.target, code.sources.commit, Millis(now)])?;
    }
    let sql = "INSERT OR IGNORE INTO baselines SELECT id, repo, target, ?, ? FROM rounds INDEXED BY rounds_by_tree
               WHERE tree = ? AND repo = ? AND target = ?";
    execute(connection, sql, params![code.base.commit, Millis(now), code.base.tree, repo, plan.target])?;
    if plan.purpose() == Purpose::PullRequest && plan.upstream.is_empty() {
        execute(connection, "UPDATE rounds SET tree = ? WHERE id = ?", params![code.sources.tree, round])?;
    }
    Ok(())
}

/// Notes the last round of a pull request that the bot has merged as it was tested.
pub(super) fn note_merge(connection: &Connection, row: &PullRow) -> Result<()> {
    if row.record.merge_outcome() == Some(MergeOutcome::AsTested)
        && let Some(PullState::Merged { commit, at }) = row.snapshot.as_ref().map(|snapshot| &snapshot.pull.state)
    {
        let sql = "INSERT OR IGNORE INTO baselines SELECT id, repo, target, ?, ? FROM rounds INDEXED BY rounds_by_pull
                   WHERE repo = ? AND pull = ? AND tree IS NOT NULL ORDER BY id DESC LIMIT 1";
        execute(connection, sql, params![commit, Millis(*at), row.repo, row.number])?;
    }
    Ok(())
}

/// A job's result whose cases are all stored.
struct Suite {
    attempt: AttemptId,
    digest: String,
}

/// A job's result in one round.
struct JobSuite {
    suite: Suite,
    has_passed: bool,
    recipe: String,
}

impl Store {
    /// How a pull request's round changes the cases of its jobs, beside the target's latest known pass of each.
    ///
    /// Cases are read only where the digests differ, and once for all the jobs that differ alike.
    pub fn suite_changes(&self, round: &Round) -> Result<Vec<SuiteChange>> {
        let has_cases = |job: &RoundJob| job.attempts.iter().any(|attempt| attempt.report.totals.is_some());
        if round.plan.purpose() != Purpose::PullRequest || !round.jobs.iter().any(has_cases) {
            return Ok(Vec::new());
        }
        self.search_together(|connection| {
            let own = suites_of(connection, round.id)?;
            let baselines = baselines_for(connection, round, &own)?;
            let mut compared = HashMap::new();
            let mut changes = Vec::new();
            for job in round.jobs.iter().filter(|job| job.state().has_ended()).map(|job| &job.card.name) {
                let (Some(own), Some((commit, target))) = (own.get(job), baselines.get(job)) else { continue };
                if own.suite.digest == target.digest {
                    continue;
                }
                let key = (&own.suite.digest, own.has_passed, &target.digest, commit);
                if let Entry::Vacant(entry) = compared.entry(key) {
                    let completeness = if own.has_passed { Completeness::Whole } else { Completeness::MayBeCut };
                    let before = cases_behind(connection, target.attempt)?;
                    let after = cases_behind(connection, own.suite.attempt)?;
                    entry.insert(policy::suite_change(commit, &before, &after, completeness));
                }
                changes.extend(compared[&key].clone().map(|change| (job.clone(), change)));
            }
            Ok(policy::grouped_suite_changes(changes))
        })
    }
}

/// Of the jobs whose latest attempt has one, also where it is kept from an earlier round.
fn suites_of(connection: &Connection, round: RoundId) -> Result<HashMap<JobName, JobSuite>> {
    let sql = "SELECT j.name, j.card ->> 'recipe' AS recipe, a.id, a.state, x.suite FROM jobs j
               CROSS JOIN attempts a ON a.id = (SELECT max(id) FROM attempts INDEXED BY attempts_by_round
                   WHERE round = coalesce(j.kept_from, j.round) AND job = j.name AND NOT is_sample)
               CROSS JOIN test_runs x ON x.attempt = a.id
               WHERE j.round = ? AND x.suite IS NOT NULL";
    let read = |row: &Row| {
        let suite = Suite { attempt: row.get("id")?, digest: row.get("suite")? };
        let has_passed = row.get::<_, AttemptState>("state")? == AttemptState::Passed;
        Ok((row.get("name")?, JobSuite { suite, has_passed, recipe: row.get("recipe")? }))
    };
    Ok(select(connection, sql, [round], read)?.into_iter().collect())
}

/// For each job, a pass on the commit that the round was tested against, or else the latest from before the round. One
/// on a later commit may have cases that the round could not have. So may one under another definition, unless the
/// change of definition is the pull request's own.
fn baselines_for(
    connection: &Connection,
    round: &Round,
    own: &HashMap<JobName, JobSuite>,
) -> Result<HashMap<JobName, (Sha, Suite)>> {
    let sql = format!(
        "SELECT * FROM (SELECT round, sha, known_at FROM baselines WHERE repo = ?1 AND target = ?2
                        AND (sha = ?3 OR known_at <= ?4) AND round != ?5 ORDER BY known_at DESC LIMIT {MOST_BASELINES})
         ORDER BY sha = ?3 DESC, known_at DESC, round DESC"
    );
    let Plan { repo, target, tip, .. } = &round.plan;
    let wanted = params![repo, target, tip, Millis(round.started_at), round.id];
    let mut found = HashMap::new();
    for (baseline, commit) in select(connection, &sql, wanted, |row| Ok((row.get(0)?, row.get::<_, Sha>(1)?)))? {
        if found.len() == own.len() {
            break;
        }
        for (job, theirs) in suites_of(connection, baseline)? {
            let is_alike = own.get(&job).is_some_and(|own| own.recipe == theirs.recipe || round.plan.is_tried());
            if theirs.has_passed && is_alike {
                found.entry(job).or_insert((commit.clone(), theirs.suite));
            }
        }
    }
    Ok(found)
}
