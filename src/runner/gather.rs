//! Reads what an ended job left: results, disabled-test lists, logs and artifacts. Its workspace is hostile.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result};

use super::gathered::Gathered;
use super::left_files::LeftFiles;
use super::site::Installation;
use super::{case_report, judge, kept_artifacts, result_files};
use crate::config::{Globs, Job};
use crate::executor::Exit;
use crate::model::{Case, Cause, Masker};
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
    let mut gathered = Gathered::default();
    let (disabled, list_faults) = disabled_tests(left, &site.masker, &mut gathered);
    if let Some(cases) = left.collected.cases.clone() {
        gathered.results.add(Results { cases, ..Results::default() }, &disabled);
    }
    result_files::read_all(left, exit, &disabled, &mut gathered);
    gathered.faults.extend(list_faults);
    if !job.artifacts.is_empty() && !left.is_sample() {
        match kept_artifacts::keep(left, site.settings.retention.size) {
            Ok(paths) => gathered.artifacts = paths,
            // That is the machine's trouble, and not the job's failure.
            Err(error) if is_lack_of_room(&error) => return Err(error.context("cannot keep its artifacts")),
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
        gathered.running = triage.running;
        gathered.failed_target = triage.failed_target;
        gathered.excerpt = triage.excerpt;
        gathered.tail = triage::tail(&log, tail, &site.masker).context("cannot read its log")?;
        gathered.ending = case_report::run_ending(left, exit, &gathered, &site.masker);
        // The log shows the disabled tests' failures too, and no control that passes would share them.
        if *exit == Exit::Success {
            let signature = |(case, _): &(Case, _)| triage::of_case(case, &site.rules, &site.masker).signature;
            let harmless = BTreeSet::from_iter(gathered.results.excused.iter().map(signature));
            gathered.log_causes.retain(|cause| !harmless.contains(&cause.signature));
        }
    }
    Ok(gathered)
}

fn is_lack_of_room(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref().map(io::Error::kind);
    matches!(kind, Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}

/// The job's lists as one, and the faults of those that cannot be read. Each of the others is added to `gathered`.
fn disabled_tests(left: &LeftFiles, masker: &Masker, gathered: &mut Gathered) -> (DisabledList, Vec<String>) {
    let mut list = DisabledList::default();
    let mut faults = Vec::new();
    for path in &left.job.disabled_tests {
        let bytes =
            workspace::read_file(&left.checkout(), Path::new(path), results::MAX_FILE).map_err(anyhow::Error::from);
        match bytes.and_then(|bytes| DisabledList::parse(&bytes).context(path.clone())) {
            Ok(more) => {
                gathered.disabled_lists.push((path.clone(), more.shown(masker)));
                list.extend(more);
            }
            Err(error) => faults.push(format!("{error:#}")),
        }
    }
    (list, faults)
}

/// These only add to the explanation of a job that has failed already, so what cannot be read is passed over.
fn causes_in_more_logs(site: &Installation, left: &LeftFiles) -> Vec<Cause> {
    let checkout = left.checkout();
    let found = left.find(&left.job.logs).unwrap_or_default();
    let mut seen = BTreeSet::new();
    let files = found.files.iter().filter(|file| seen.insert(&file.direct_path)).take(MOST_LOGS);
    // Together they are read as far as the job's own log may go.
    let mut room = left.max_log;
    let read = files.filter_map(|file| {
        let log = workspace::open_file(&checkout, &file.path).ok()?.take(room);
        room = room.saturating_sub(file.size);
        triage::read(log, &site.rules, &site.masker).ok()
    });
    triage::merge(read.flat_map(|triage| triage.causes).map(|cause| Cause { log_line: None, ..cause }))
}
