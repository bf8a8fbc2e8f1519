//! Reads what an ended job left: results, disabled-test lists, logs and artifacts. Its workspace is hostile.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use super::gathered::Gathered;
use super::left_files::LeftFiles;
use super::site::Installation;
use super::{judge, kept_artifacts, result_files};
use crate::config::{Globs, Job};
use crate::executor::Exit;
use crate::model::{Case, Cause, DisabledTest};
use crate::results::{self, DisabledList, Results};
use crate::{triage, workspace};

/// More logs than this add nothing to triage but time.
const MOST_LOGS: usize = 50;

/// The files that must come back from another host.
pub(super) fn wanted_files(job: &Job) -> Result<Globs> {
    let globs = job.results.iter().map(|source| &source.path).chain([&job.logs, &job.artifacts]);
    let lists = job.disabled_tests.iter().map(|path| globset::escape(path));
    Ok(globs.flat_map(Globs::patterns).cloned().chain(lists).collect::<Vec<_>>().try_into()?)
}

pub(super) fn gather(site: &Installation, left: &LeftFiles, exit: &Exit, tail: usize) -> Result<Gathered> {
    let job = left.job;
    let results = left.collected.cases.clone().map(|cases| Results { cases, ..Results::default() });
    let mut gathered = Gathered { results, ..Gathered::default() };
    for source in &job.results {
        result_files::read(source, left, exit, &mut gathered);
    }
    let excused = excuse(job, &left.folder.checkout(), &mut gathered);
    if !job.artifacts.is_empty() {
        match kept_artifacts::keep(left, site.settings.retention.size) {
            Ok(paths) => gathered.artifacts = paths,
            Err(error) => gathered.faults.push(format!("cannot keep its artifacts: {error:#}")),
        }
    }
    let has_passed = *exit == Exit::Success && !judge::is_failure(job, exit, &gathered);
    if !has_passed && let Ok(log) = File::open(left.folder.log()) {
        let triage = triage::read(&log, &site.rules, &site.masker).context("cannot read its log")?;
        gathered.log_causes = triage.causes;
        if !job.logs.is_empty() {
            gathered.log_causes = judge::unite(gathered.log_causes, causes_in_more_logs(site, left));
        }
        gathered.explained = triage.explained;
        gathered.excerpt = triage.excerpt;
        gathered.tail = triage::tail(&log, tail, &site.masker).context("cannot read its log")?;
        // The log shows the disabled tests' failures too, and no control that passes would share them.
        if *exit == Exit::Success {
            let signature = |case| triage::of_case(case, &site.rules, &site.masker).signature;
            let harmless = BTreeSet::from_iter(excused.iter().map(signature));
            gathered.log_causes.retain(|cause| !harmless.contains(&cause.signature));
        }
    }
    Ok(gathered)
}

/// Applies the disabled-test lists, and gives the failed cases that they excuse.
fn excuse(job: &Job, checkout: &Path, gathered: &mut Gathered) -> Vec<Case> {
    let mut list = DisabledList::default();
    for path in &job.disabled_tests {
        let bytes = workspace::read_file(checkout, Path::new(path), results::MAX_FILE).map_err(anyhow::Error::from);
        match bytes.and_then(|bytes| DisabledList::parse(&bytes).context(path.clone())) {
            Ok(more) => list.extend(more),
            Err(error) => gathered.faults.push(format!("{error:#}")),
        }
    }
    let Some(results) = &mut gathered.results else { return Vec::new() };
    let effect = list.apply(results);
    gathered.revived = effect.revived;
    let mut failures = Vec::new();
    for (case, reason) in effect.excused {
        gathered.excused.push(DisabledTest { name: case.name.clone(), reason });
        failures.push(case);
    }
    failures
}

/// These only add to the explanation of a job that has failed already, so what cannot be read is passed over.
fn causes_in_more_logs(site: &Installation, left: &LeftFiles) -> Vec<Cause> {
    let most_bytes = site.settings.executors.get(&left.job.executor).map_or(0, |executor| executor.max_log);
    let checkout = left.folder.checkout();
    let found = left.find(&left.job.logs).unwrap_or_default();
    let mut seen = BTreeSet::new();
    let files = found.files.iter().filter(|file| seen.insert(&file.direct_path)).take(MOST_LOGS);
    let logs = files.filter_map(|file| workspace::open_file(&checkout, &file.path).ok());
    let read = logs.filter_map(|log| triage::read(log.take(most_bytes), &site.rules, &site.masker).ok());
    triage::merge(read.flat_map(|triage| triage.causes).map(|cause| Cause { log_line: None, ..cause }))
}
