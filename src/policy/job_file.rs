//! Which job definitions a round goes by, and whether a green round still answers to the present ones.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::identity::{cards, labels_seen};
use super::reading::labels_for_jobs;
use super::record::{JobCheck, Record};
use super::selection::{is_touched, jobs_for, with_needs};
use super::situation::Situation;
use super::verdict::gating_jobs;
use crate::config::{Job, JobSource, Occasion, Repository, Settings};
use crate::model::{AttemptState, Basis, JobChanges, JobFileUse, JobName, JobsStamp, Login, Round, Sha, digest};

/// The operator's job file, or the repository's own at one commit.
#[derive(Clone, Debug)]
pub struct JobFile {
    /// Of its text. Absent for the operator's.
    pub digest: Option<String>,
    pub jobs: Result<Arc<[Job]>, JobFileError>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum JobFileError {
    #[error("{path}: the target branch has no such file")]
    Missing { path: String },
    /// With file and line.
    #[error("{0}")]
    Broken(String),
}

/// Changes whenever something in the settings does that can change a job.
pub fn settings_digest(rules: &Repository, settings: &Settings) -> String {
    let setups = settings.executors.iter().map(|(name, executor)| (name, executor.host().map(|host| &host.setup)));
    let path = match &rules.jobs {
        JobSource::File(_) => None,
        JobSource::InRepo(path) => Some(path),
    };
    let inherited = (&rules.inherited.dependencies, rules.inherited.submodules);
    let without_images = digest(&(rules.jobs.known(), path, inherited, BTreeMap::from_iter(setups)));
    let images =
        settings.executors.iter().filter_map(|(name, it)| Some((name, it.host()?.containers.default.as_ref()?)));
    let images = BTreeMap::from_iter(images);
    if images.is_empty() { without_images } else { digest(&(without_images, images)) }
}

/// The jobs of a pull request's round or what is in their way, and the note of this that the round keeps.
///
/// A changed file is always parsed, so that a broken one is never merged. It is run only where `tried_by` has
/// asked for that.
pub fn choose_job_file(
    settings_digest: &str,
    of_target: JobFile,
    of_merge: JobFile,
    tried_by: Option<&Login>,
) -> (Result<Arc<[Job]>, Basis>, JobFileUse) {
    let is_changed = of_merge.digest != of_target.digest;
    let stamp = JobsStamp { settings: settings_digest.into(), file: of_target.digest };
    let mut used = JobFileUse { stamp, changes: None, tried_by: None };
    let of_targets_file = |error: JobFileError| Basis::BadJobFile(error.to_string());
    let jobs = match of_merge.jobs {
        _ if !is_changed => of_target.jobs.map_err(of_targets_file),
        Err(JobFileError::Missing { path }) => Err(Basis::BadJobChange(format!("{path}: the file is removed"))),
        Err(JobFileError::Broken(error)) => Err(Basis::BadJobChange(error)),
        Ok(changed) => {
            used.changes = Some(compare(of_target.jobs.as_deref().unwrap_or_default(), &changed));
            used.tried_by = tried_by.cloned();
            if tried_by.is_some() { Ok(changed) } else { of_target.jobs.map_err(of_targets_file) }
        }
    };
    (jobs, used)
}

fn compare(before: &[Job], after: &[Job]) -> JobChanges {
    let mut left: HashMap<_, _> = before.iter().map(|job| (&job.name, job)).collect();
    let mut changes = JobChanges::default();
    for job in after {
        match left.remove(&job.name) {
            None => changes.added.push(job.name.clone()),
            Some(old) if old != job => changes.changed.push(job.name.clone()),
            Some(_) => {}
        }
    }
    changes.removed = before.iter().map(|job| &job.name).filter(|name| left.contains_key(name)).cloned().collect();
    changes
}

/// The tip and the definitions that a round was last known to answer to.
fn last_checked<'a>(round: &'a Round, record: &'a Record) -> Option<(&'a Sha, &'a JobsStamp)> {
    let check = record.testing.job_check.as_ref().filter(|check| check.round == round.id);
    let at_start = || Some((&round.plan.tip, &round.plan.job_file.as_ref()?.stamp));
    check.map(|check| (&check.tip, &check.stamp)).or_else(at_start)
}

/// How a green round stands to the job definitions and the labels as they are now.
#[derive(Default)]
pub(super) struct Currency {
    /// The tip whose definitions it has yet to be compared with.
    pub unchecked_at: Option<Sha>,
    /// The digest of the repository's job file that it was last compared with.
    pub file: Option<String>,
    /// The jobs that must have passed, and have not.
    pub missing_jobs: Vec<JobName>,
    /// A job that says which labels it depends on would now see others.
    pub has_other_labels: bool,
    /// Some pass is under another definition or other labels. That leaves it green, but it is not merged so.
    pub is_outdated: bool,
}

pub(super) fn currency(situation: &Situation, record: &Record, round: &Round) -> Currency {
    let Situation { rules, snapshot, settings_digest, .. } = *situation;
    let tip = snapshot.tip.as_ref().unwrap_or(&round.plan.tip);
    let checked = last_checked(round, record);
    let is_checked = checked.is_some_and(|(checked_tip, stamp)| {
        stamp.settings == settings_digest && (stamp.file.is_none() || checked_tip == tip)
    });
    let mut currency = Currency {
        unchecked_at: (!is_checked).then(|| tip.clone()),
        file: checked.and_then(|(_, stamp)| stamp.file.clone()),
        ..Currency::default()
    };
    if let Some(check) = record.testing.job_check.as_ref().filter(|check| check.round == round.id) {
        let passed = round.jobs.iter().filter(|job| job.state() == AttemptState::Passed);
        let passed = BTreeSet::from_iter(passed.map(|job| &job.card.name));
        currency.missing_jobs = check.gating.iter().filter(|name| !passed.contains(name)).cloned().collect();
        currency.is_outdated = check.is_redefined;
    }
    let labels_now = labels_for_jobs(rules, &snapshot.pull);
    let Some(labels_then) = round.plan.code().map(|code| &code.sources.labels).filter(|then| **then != labels_now)
    else {
        return currency;
    };
    for job in gating_jobs(round).into_iter().filter(|job| job.state() == AttemptState::Passed) {
        let differs = labels_seen(&job.card, labels_then) != labels_seen(&job.card, &labels_now);
        currency.is_outdated |= differs;
        currency.has_other_labels |= differs && job.card.labels.is_some();
    }
    currency
}

/// Notes that the definitions at `tip` are the ones that `round` was last compared with, if they are.
/// Otherwise it takes `note_job_check`.
pub fn note_same_jobs(record: &mut Record, round: &Round, tip: &Sha, stamp: &JobsStamp) -> bool {
    let is_its_own = round.plan.job_file.as_ref().is_some_and(|used| used.stamp == *stamp);
    let earlier = record.testing.job_check.as_ref().filter(|check| check.round == round.id && check.stamp == *stamp);
    let check = match earlier {
        Some(earlier) => JobCheck { tip: tip.clone(), ..earlier.clone() },
        None if is_its_own => JobCheck {
            round: round.id,
            tip: tip.clone(),
            stamp: stamp.clone(),
            gating: Vec::new(),
            is_redefined: false,
        },
        None => return false,
    };
    record.testing.job_check = Some(check);
    record.testing.start_error = None;
    true
}

/// The target's definitions at one tip, for comparing a round with.
pub struct PresentJobs<'a> {
    pub tip: &'a Sha,
    pub stamp: &'a JobsStamp,
    /// Absent for a broken file.
    pub jobs: Option<&'a [Job]>,
    /// What the pull request changes. Absent where no job filters by path.
    pub changed: Option<&'a [String]>,
    pub settings: &'a Settings,
}

/// Compares a round with the present definitions, and notes what it lacks under them.
pub fn note_job_check(record: &mut Record, round: &Round, present: &PresentJobs) {
    let all = present.jobs.unwrap_or_default();
    let tried = round.plan.job_file.as_ref().filter(|_| round.plan.is_tried()).and_then(|used| used.changes.as_ref());
    // What the pull request has removed or changed in a file that was tried is its own to define.
    let is_its_own =
        |job: &Job| tried.is_some_and(|it| it.removed.contains(&job.name) || it.changed.contains(&job.name));
    let starts = |job: &Job| !is_its_own(job) && is_touched(job, present.changed);
    let jobs = jobs_for(all, Occasion::PullRequest);
    let in_round = BTreeSet::from_iter(jobs.iter().map(|job| &job.name));
    let gating = with_needs(all, |job| job.required && in_round.contains(&job.name) && starts(job), starts);
    let cards = round.plan.code().map(|code| cards(&jobs, present.settings, code));
    let identities: HashMap<_, _> = cards.iter().flatten().map(|card| (&card.name, &card.inputs)).collect();
    let is_same = |job: &&Job| round.job(&job.name).map(|its| &its.card.inputs) == identities.get(&job.name).copied();
    record.testing.job_check = Some(JobCheck {
        round: round.id,
        tip: present.tip.clone(),
        stamp: present.stamp.clone(),
        is_redefined: present.jobs.is_none() || tried.is_some() || !gating.iter().all(is_same),
        gating: gating.into_iter().map(|job| job.name.clone()).collect(),
    });
    record.testing.start_error = None;
}

/// Notes that an image in which `round` passed has changed. That leaves it green, but it is not merged so.
/// It tells whether the record has changed.
pub fn note_changed_image(record: &mut Record, round: &Round) -> bool {
    let Some((tip, stamp)) = last_checked(round, record) else { return false };
    let earlier = record.testing.job_check.as_ref().filter(|check| check.round == round.id);
    let gating = earlier.map(|check| check.gating.clone()).unwrap_or_default();
    let check = Some(JobCheck { round: round.id, tip: tip.clone(), stamp: stamp.clone(), gating, is_redefined: true });
    let is_news = record.testing.job_check != check;
    record.testing.job_check = check;
    is_news
}
