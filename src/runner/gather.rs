//! Reads what an ended job left: results, disabled-test lists, logs and artifacts. Its workspace is hostile.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Installation, judge};
use crate::config::{Globs, Job, ResultSource};
use crate::executor::{Exit, Folder};
use crate::model::{Case, CaseStatus, Cause, DisabledTest, LogLine, Signature};
use crate::results::{self, DisabledList, Results};
use crate::{triage, workspace};

/// More logs than this add nothing to triage but time.
const MOST_LOGS: usize = 50;

#[derive(Default)]
pub(super) struct Gathered {
    /// Absent when no result was read.
    pub results: Option<Results>,
    /// Declared files that are missing, empty or unreadable.
    pub faults: Vec<String>,
    pub excused: Vec<DisabledTest>,
    pub revived: Vec<String>,
    pub artifacts: Vec<PathBuf>,
    pub log_causes: Vec<Cause>,
    /// The failed tests that are only echoes of the log's causes.
    pub explained: BTreeSet<Signature>,
    pub excerpt: Vec<LogLine>,
    pub tail: Vec<String>,
}

/// The files that must come back from another host.
pub(super) fn wanted_files(job: &Job) -> Result<Globs> {
    let globs = job.results.iter().map(|source| &source.path).chain([&job.logs, &job.artifacts]);
    let lists = job.disabled_tests.iter().map(|path| globset::escape(path));
    Ok(globs.flat_map(Globs::patterns).cloned().chain(lists).collect::<Vec<_>>().try_into()?)
}

pub(super) fn gather(
    site: &Installation,
    job: &Job,
    folder: &Folder,
    exit: &Exit,
    cases: Option<Vec<Case>>,
    tail: usize,
) -> Result<Gathered> {
    let mut gathered =
        Gathered { results: cases.map(|cases| Results { cases, ..Default::default() }), ..Default::default() };
    for source in &job.results {
        gathered.read_results(source, folder, exit);
    }
    let excused = gathered.excuse(job, &folder.checkout());
    if !job.artifacts.is_empty() {
        gathered.keep_artifacts(job, folder, site.settings.retention.size);
    }
    let has_passed = *exit == Exit::Success && !judge::is_failure(job, exit, &gathered);
    if let (false, Ok(log)) = (has_passed, File::open(folder.log())) {
        let triage = triage::read(&log, &site.rules, &site.masker).context("cannot read its log")?;
        (gathered.log_causes, gathered.explained, gathered.excerpt) = (triage.causes, triage.explained, triage.excerpt);
        gathered.tail = triage::tail(&log, tail, &site.masker).context("cannot read its log")?;
        gathered.read_more_logs(site, job, &folder.checkout());
        // The log shows the disabled tests' failures too, and no control that passes would share them.
        if *exit == Exit::Success {
            let signature = |case| triage::of_case(case, &site.rules, &site.masker).signature;
            let harmless = BTreeSet::from_iter(excused.iter().map(signature));
            gathered.log_causes.retain(|cause| !harmless.contains(&cause.signature));
        }
    }
    Ok(gathered)
}

impl Gathered {
    fn read_results(&mut self, source: &ResultSource, folder: &Folder, exit: &Exit) {
        let checkout = folder.checkout();
        let (name, paths) = match source.path.patterns() {
            [] => ("the job's log".into(), Ok(vec![None])),
            patterns => {
                let found = workspace::find_files(&checkout, |path| source.path.matches(path));
                (patterns.join(", "), found.map(|paths| paths.into_iter().map(Some).collect()))
            }
        };
        let paths = match paths {
            Ok(paths) if !paths.is_empty() => paths,
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return self.faults.push(format!("{name}: {error}"));
            }
            _ => return self.faults.push(format!("{name}: the job left no such result file")),
        };
        let (mut case_count, fault_count) = (0, self.faults.len());
        for path in paths {
            let (name, file) = match &path {
                Some(path) => (path.display().to_string(), workspace::open_file(&checkout, path)),
                None => (name.clone(), File::open(folder.log())),
            };
            // The workspace's errors name the file themselves.
            match file.map_err(anyhow::Error::from).and_then(|file| read_result(source, file).context(name)) {
                Ok(read) => {
                    case_count += read.cases.len();
                    let all = self.results.get_or_insert_default();
                    all.cases.extend(read.cases);
                    all.findings.extend(read.findings);
                    all.notes.extend(read.summary.into_iter().chain(read.notes));
                }
                // The failed step is the cause, but the totals lack this file's cases.
                Err(error) if *exit != Exit::Success && path.is_some() => {
                    self.results.get_or_insert_default().notes.push(format!("not counted: {error:#}"));
                }
                Err(error) => self.faults.push(format!("{error:#}")),
            }
        }
        if case_count == 0 && !source.format.is_review() && self.faults.len() == fault_count {
            self.faults.push(format!("{name}: it holds no test case"));
        }
    }

    /// Applies the disabled-test lists, and gives the failed cases that they excuse.
    fn excuse(&mut self, job: &Job, checkout: &Path) -> Vec<Case> {
        let mut list = DisabledList::default();
        for path in &job.disabled_tests {
            let bytes = workspace::read_file(checkout, Path::new(path), results::MAX_FILE).map_err(anyhow::Error::from);
            match bytes.and_then(|bytes| DisabledList::parse(&bytes).context(path.clone())) {
                Ok(more) => list.extend(more),
                Err(error) => self.faults.push(format!("{error:#}")),
            }
        }
        let Some(Results { cases, .. }) = &mut self.results else { return Vec::new() };
        let failed = cases.iter().filter(|case| case.status == CaseStatus::Failed);
        let listed = failed.filter_map(|case| {
            let test = DisabledTest { name: case.name.clone(), reason: list.find(&case.name)?.reason.clone() };
            Some((test, case.clone()))
        });
        let failures;
        (self.excused, failures) = listed.unzip();
        self.revived = list.apply(cases);
        failures
    }

    fn keep_artifacts(&mut self, job: &Job, folder: &Folder, limit: u64) {
        let keep = || {
            let found = workspace::find_files(&folder.checkout(), |path| job.artifacts.matches(path))?;
            workspace::remove_tree(&folder.artifacts())?;
            std::fs::create_dir_all(folder.artifacts())?;
            workspace::copy_files(&folder.checkout(), &folder.artifacts(), &found, limit)?;
            io::Result::Ok(found)
        };
        match keep() {
            Ok(found) => self.artifacts = found,
            Err(error) => self.faults.push(format!("cannot keep its artifacts: {error}")),
        }
    }

    /// These only add to the explanation of a job that has failed already, so what cannot be read is passed over.
    fn read_more_logs(&mut self, site: &Installation, job: &Job, checkout: &Path) {
        if job.logs.is_empty() {
            return;
        }
        let most_bytes = site.settings.executors.get(&job.executor).map_or(0, |executor| executor.max_log);
        let paths = workspace::find_files(checkout, |path| job.logs.matches(path)).unwrap_or_default();
        let logs = paths.iter().take(MOST_LOGS).filter_map(|path| workspace::open_file(checkout, path).ok());
        let read = logs.filter_map(|log| triage::read(log.take(most_bytes), &site.rules, &site.masker).ok());
        let more = triage::merge(read.flat_map(|triage| triage.causes).map(|cause| Cause { log_line: None, ..cause }));
        self.log_causes = judge::unite(std::mem::take(&mut self.log_causes), more);
    }
}

fn read_result(source: &ResultSource, file: File) -> Result<Results> {
    anyhow::ensure!(file.metadata()?.len() > 0, "it is empty");
    Ok(results::read(source.format, BufReader::new(file))?)
}
