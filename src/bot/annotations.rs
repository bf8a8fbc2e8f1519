//! Places a round's errors and findings on the pull request's own lines, for its check run.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::github::{Annotation, AnnotationLevel};
use crate::model::{Cause, CauseKind, Code, Round, RoundJob, Severity, Sources};
use crate::workspace::Mirrors;

const LARGEST_FILE: u64 = 8 << 20;
const MOST_FILES: usize = 50;

/// They only repeat what the report says, so a failure to place them is no more than logged.
pub(super) async fn of_round(mirrors: &Mirrors, round: &Round) -> Vec<Annotation> {
    let (Some(code), marks) = (round.plan.code(), marks(round)) else { return Vec::new() };
    if marks.is_empty() {
        return marks;
    }
    place(mirrors, code, marks)
        .await
        .inspect_err(|error| tracing::warn!("cannot place annotations: {error:#}"))
        .unwrap_or_default()
}

/// With paths as the logs give them, and lines of the merged tree.
fn marks(round: &Round) -> Vec<Annotation> {
    let mut marks = Vec::new();
    for attempt in round.jobs.iter().filter_map(RoundJob::latest) {
        // A finding that fails its job is a cause too, of the kind `other`.
        let is_finding = |cause: &Cause| cause.kind == CauseKind::Other && !attempt.report.findings.is_empty();
        let causes = attempt.report.causes.iter().filter(|cause| !is_finding(cause)).map(|cause| {
            (&cause.file, cause.line, AnnotationLevel::Failure, cause.kind.as_str(), cause.message.as_str())
        });
        let findings = attempt.report.findings.iter().map(|finding| {
            let level = match finding.severity {
                Severity::P1 => AnnotationLevel::Failure,
                Severity::P2 => AnnotationLevel::Warning,
                Severity::P3 => AnnotationLevel::Notice,
            };
            (
                &finding.file,
                finding.line,
                level,
                finding.title.as_str(),
                if finding.body.is_empty() { &finding.title } else { &finding.body }.as_str(),
            )
        });
        for (file, line, level, title, message) in causes.chain(findings) {
            let (Some(path), Some(line)) = (file.clone(), line) else { continue };
            let mark = Annotation { path, line, level, title: title.into(), message: message.into() };
            if marks.len() < 1000 && !marks.contains(&mark) {
                marks.push(mark);
            }
        }
    }
    marks
}

async fn place(mirrors: &Mirrors, code: &Code, marks: Vec<Annotation>) -> Result<Vec<Annotation>> {
    let Sources { base: target, commit, .. } = &code.sources;
    let source = code.sources.source();
    let changed = mirrors.changed_paths(&target.url, &target.sha, commit).await?;
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for mark in marks {
        if let Some(path) = meant_by(&mark.path, &changed) {
            by_file.entry(path).or_default().push(mark);
        }
    }
    let mut placed = Vec::new();
    for (path, marks) in by_file.into_iter().take(MOST_FILES) {
        let own_lines = mirrors.changed_lines(&target.url, &target.sha, commit, path).await?;
        let merged = mirrors.read_file(&target.url, commit, path, LARGEST_FILE).await?.unwrap_or_default();
        let head = mirrors.read_file(&target.url, &source.sha, path, LARGEST_FILE).await?.unwrap_or_default();
        let own = marks.into_iter().filter(|mark| own_lines.iter().any(|lines| lines.contains(&mark.line)));
        placed.extend(own.filter_map(|mark| {
            Some(Annotation { path: path.clone(), line: line_in_head(&merged, &head, mark.line)?, ..mark })
        }));
    }
    Ok(placed)
}

/// The changed file that a log means. Tools name files from the build folder, or by their last part alone.
fn meant_by<'a>(logged: &str, changed: &'a [String]) -> Option<&'a String> {
    let is_dependency = logged.contains("/deps/");
    let logged = logged.trim_start_matches("./").trim_start_matches("../");
    let ends_with = |long: &str, short: &str| std::path::Path::new(long).ends_with(short);
    let mut longer = changed.iter().filter(|path| ends_with(path, logged));
    let whole = changed.iter().filter(|path| ends_with(logged, path) && !is_dependency).max_by_key(|path| path.len());
    whole.or_else(|| longer.next().filter(|_| longer.next().is_none()))
}

/// GitHub counts the head's lines, which the target's own changes to the file shift in the merge.
fn line_in_head(merged: &[u8], head: &[u8], line: u32) -> Option<u32> {
    let lines = |text| <[u8]>::split(text, |&byte| byte == b'\n').zip(1_u32..);
    let (text, _) = lines(merged).find(|(_, number)| *number == line)?;
    lines(head).filter(|(other, _)| *other == text).map(|(_, number)| number).min_by_key(|number| number.abs_diff(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_logged_path_means_one_changed_file_or_none() {
        let changed = ["src/a.c", "src/b.c", "tests/b.c"].map(String::from);
        let meant = |logged| meant_by(logged, &changed).map(String::as_str);
        assert_eq!(
            [meant("../../src/a.c"), meant("a.c"), meant("/ci/job/src/b.c")],
            [Some("src/a.c"), Some("src/a.c"), Some("src/b.c")]
        );
        assert_eq!([meant("b.c"), meant("other/a.c"), meant("../../deps/lib/src/a.c")], [None, None, None]);
    }

    #[test]
    fn lines_that_the_target_added_are_not_counted() {
        assert_eq!(line_in_head(b"new\nnew\nint a;\nbad\n", b"int a;\nbad\n", 4), Some(2));
    }
}
