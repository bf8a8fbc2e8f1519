//! What a search starts from: its job, how far back it goes, and the steps of the history.

use std::collections::BTreeMap;
use std::time::Duration;

use super::complaint::Complaint;
use crate::model::{Alias, JobName, Landing, LoggedCommit, Plan, PullNumber, Recipe, Round, RoundId, Run, Sha, clip};
use crate::policy::round::with_supplier_cards;

/// A pull request may have passed only because it mends its base, so a search goes back over this many such bases.
const MOST_BASES: usize = 3;

const LONGEST_SUBJECT: usize = 100;

/// A pass or a failure of a job in any round for the branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastRun {
    pub round: RoundId,
    pub plan: Plan,
    pub recipe: Recipe,
    pub run: Run,
}

pub struct JobCost {
    /// Of its last pass.
    pub time: Option<Duration>,
    pub has_secrets: bool,
}

/// Whether the job can run on any commit. A dependency's commits are run as an outsider's are, so without secrets.
pub fn may_bisect(complaint: &Complaint, failed: &Round, job: &JobName, costs: &BTreeMap<JobName, JobCost>) -> bool {
    let cards = with_supplier_cards(failed, job);
    let has_secrets = cards.iter().any(|card| costs.get(&card.name).is_none_or(|cost| cost.has_secrets));
    failed.job(job).is_some_and(|job| job.card.controls)
        && cards.iter().all(|card| !card.unpinned)
        && !(has_secrets && complaint.is_of_dependency())
}

/// The one of `jobs` whose last pass took the least time, with those of its suppliers. Any other than the witness must
/// first show the cause on the branch, which is worth a run only if it is clearly cheaper.
pub fn cheapest_job<'a>(
    complaint: &'a Complaint,
    failed: &Round,
    jobs: &'a [JobName],
    costs: &BTreeMap<JobName, JobCost>,
) -> &'a JobName {
    let cost = |job: &&JobName| {
        let times = with_supplier_cards(failed, job).into_iter().map(|card| costs.get(&card.name)?.time);
        let is_other = **job != complaint.witness;
        let time = times.sum::<Option<Duration>>().map(|time| if is_other { time * 3 / 2 } else { time });
        (time.unwrap_or(Duration::MAX), is_other)
    };
    let usable = jobs.iter().filter(|job| may_bisect(complaint, failed, job, costs));
    usable.min_by_key(cost).unwrap_or(&complaint.witness)
}

/// The tip to which a search of the branch goes back. Absent if the job has not passed before. `runs` are newest first.
pub fn oldest_tip<'a>(complaint: &Complaint, failed: &Round, runs: &'a [PastRun]) -> Option<&'a Sha> {
    // The control of a merge runs after its failure, and on the commit before.
    let parent = failed.plan.code().map(|code| &code.base.commit).filter(|base| **base != complaint.commit);
    let is_before = |past: &&PastRun| past.run.attempt < complaint.failure || Some(&past.plan.tip) == parent;
    let mut tips = Vec::<&Sha>::new();
    for PastRun { plan, .. } in runs.iter().filter(|past| past.run.passed).filter(is_before) {
        tips.retain(|tip| **tip != plan.tip);
        tips.push(&plan.tip);
        if plan.subject.is_target() || tips.len() == MOST_BASES {
            break;
        }
    }
    tips.pop()
}

pub struct LandedPull {
    pub number: PullNumber,
    pub commit: Sha,
    /// The tip that it replaced.
    pub before: Sha,
}

/// The steps of the branch's history, oldest first as `log` is, each with its tree. Of the commits that a pull request
/// landed only the last is one, since only its head was inspected.
pub fn landings(log: &[LoggedCommit], pulls: &[LandedPull]) -> Vec<(Landing, Sha)> {
    let mut kept = Vec::new();
    let mut inside = None::<&LandedPull>;
    for (index, logged) in log.iter().enumerate().rev() {
        let pull = pulls.iter().find(|pull| pull.commit == logged.commit);
        if pull.is_some() || index == 0 || inside.is_none_or(|pull| pull.before == logged.commit) {
            inside = pull;
            kept.push((logged, pull.map(|pull| pull.number)));
        }
    }
    kept.reverse();
    let landing = |(index, (logged, pull)): (usize, &(&LoggedCommit, _))| {
        let landing = Landing {
            commit: logged.commit.clone(),
            before: kept[index.saturating_sub(1)].0.commit.clone(),
            subject: Some(clip(&logged.subject, LONGEST_SUBJECT)),
            pull: *pull,
            dependency: None,
        };
        (landing, logged.tree.clone())
    };
    kept.iter().enumerate().map(landing).collect()
}

/// The steps in which the dependencies move, one after the other, while the branch stays at `tree`.
pub fn dependency_landings(logs: &[(Alias, Vec<LoggedCommit>)], tree: &Sha) -> Vec<(Landing, Sha)> {
    let mut steps = Vec::new();
    for (alias, log) in logs {
        // One step has all of them at their oldest commits.
        let own = landings(log, &[]).into_iter().skip(usize::from(!steps.is_empty()));
        let of_dependency = |(landing, _)| Landing { subject: None, dependency: Some(alias.clone()), ..landing };
        steps.extend(own.map(of_dependency).map(|landing| (landing, tree.clone())));
    }
    steps
}
