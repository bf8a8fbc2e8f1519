//! A failed job as the templates see it: its cases, its log and its reproducer.

use serde::Serialize;

use super::few::Few;
use crate::model::{Case, JobName, RoundJob, clip};
use crate::view::{RoundFacts, job_icon};

/// Failed jobs beyond these would not fit anyway.
const MOST_FAILURES: usize = 30;
const LONGEST_LOG_LINE: usize = 400;
/// Part of a reproducer is of no use, so a longer one is left out whole.
const LONGEST_REPRODUCER: usize = 20_000;

#[derive(Clone, Debug, Serialize)]
pub(super) struct Failure {
    name: JobName,
    icon: &'static str,
    note: String,
    url: Option<String>,
    cases: Few<Case>,
    excerpt: String,
    tail: String,
    tail_lines: usize,
    reproducer: Option<String>,
    is_reproducer_too_long: bool,
    in_place: Option<String>,
}

/// One job for each cause comes first, so that cutting the list loses no cause.
pub(super) fn failures(facts: RoundFacts) -> Few<Failure> {
    let mut jobs: Vec<_> = facts.round.jobs.iter().filter(|job| job.state().is_red()).collect();
    let leads =
        |job: &RoundJob| facts.diagnosis.causes.iter().position(|cause| cause.jobs.first() == Some(&job.card.name));
    jobs.sort_by_cached_key(|job| leads(job).unwrap_or(usize::MAX));
    let more = jobs.split_off(jobs.len().min(MOST_FAILURES)).len();
    let shown = jobs.into_iter().filter_map(|job| {
        let attempt = job.latest()?;
        let mut transcript = (facts.transcript)(attempt.id).unwrap_or_default();
        let is_quoted = |line: &String| transcript.excerpt.iter().any(|quoted| quoted.text.trim() == line.trim());
        if transcript.tail.iter().all(|line| line.trim().is_empty() || is_quoted(line)) {
            transcript.tail.clear();
        }
        let mut cases = Few::new(attempt.report.failed_cases.iter().map(|failed| brief_case(&failed.case)), 15);
        cases.more = attempt.report.totals.map_or(0, |totals| totals.failed as usize).saturating_sub(cases.shown.len());
        let mut excerpt = Vec::new();
        for (index, line) in transcript.excerpt.iter().enumerate() {
            excerpt.extend((index > 0 && line.line > transcript.excerpt[index - 1].line + 2).then(|| "⋯".into()));
            excerpt.push(clip(&line.text, LONGEST_LOG_LINE));
        }
        Some(Failure {
            name: job.card.name.clone(),
            icon: job_icon(attempt.state),
            note: clip(attempt.note.as_deref().unwrap_or_default(), 200),
            url: facts.link_to(attempt),
            cases,
            excerpt: excerpt.join("\n"),
            tail: Vec::from_iter(transcript.tail.iter().map(|line| clip(line, LONGEST_LOG_LINE))).join("\n"),
            tail_lines: transcript.tail.len(),
            is_reproducer_too_long: transcript.reproducer.as_ref().is_some_and(|text| text.len() > LONGEST_REPRODUCER),
            reproducer: transcript.reproducer.filter(|text| text.len() <= LONGEST_REPRODUCER),
            in_place: transcript
                .in_place
                .filter(|text| attempt.kept_bytes.is_some() && text.len() <= LONGEST_REPRODUCER),
        })
    });
    Few { shown: shown.collect(), more }
}

fn brief_case(case: &Case) -> Case {
    let message =
        case.message.as_deref().map(|message| clip(&Vec::from_iter(message.split_whitespace()).join(" "), 200));
    Case { name: clip(&case.name, 200), message, ..case.clone() }
}

impl Few<Failure> {
    /// Takes a third off the longest tails, and tells whether any was longer than `least`.
    pub(super) fn shorten_tails(&mut self, least: usize) -> bool {
        let longest = self.shown.iter().map(|failure| failure.tail_lines).max().unwrap_or(0);
        let keep = (longest * 2 / 3).max(least);
        for failure in self.shown.iter_mut().filter(|failure| failure.tail_lines > keep) {
            failure.tail = Vec::from_iter(failure.tail.split('\n').skip(failure.tail_lines - keep)).join("\n");
            failure.tail_lines = keep;
        }
        longest > keep
    }
}
