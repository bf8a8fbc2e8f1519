//! The failed jobs as the templates see them: their cases, their logs and their reproducers.

use std::collections::HashSet;

use serde::Serialize;

use super::few::Few;
use crate::model::{Attempt, Case, JobName, RoundJob, clip};
use crate::view::{RoundFacts, job_icon};

/// Failed jobs beyond these would not fit anyway.
const MOST_FAILURES: usize = 30;
const LONGEST_LOG_LINE: usize = 400;
/// Part of a reproducer is of no use, so a longer one is left out whole.
const LONGEST_REPRODUCER: usize = 20_000;

/// Every failed job. Those that only repeat another come last, so that cutting the list loses no cause.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Failures {
    #[serde(flatten)]
    jobs: Few<Failure>,
    /// How many of those that are left out are no repeats.
    more_distinct: usize,
}

#[derive(Clone, Debug, Serialize)]
struct Failure {
    name: JobName,
    icon: &'static str,
    note: String,
    url: Option<String>,
    /// It is among another's `repeats`, so its log and reproducer would tell nothing new.
    is_repeat: bool,
    repeats: Few<Repeat>,
    cases: Few<CaseView>,
    excerpt: String,
    tail: String,
    tail_lines: usize,
    reproducer: Option<String>,
    is_reproducer_too_long: bool,
    in_place: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct Repeat {
    name: JobName,
    url: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct CaseView {
    #[serde(flatten)]
    case: Case,
    /// The CTest test that it is inside.
    within: Option<String>,
    /// Of its history on the dashboard.
    history_url: Option<String>,
}

/// A red job with its latest attempt.
type RedJob<'a> = (&'a RoundJob, &'a Attempt);

/// A job that stands for its causes, and those that only repeat it.
struct Alike<'a> {
    lead: RedJob<'a>,
    repeats: Vec<RedJob<'a>>,
}

/// A job repeats an earlier one that has the same first cause, unless it has a cause that no lead has.
fn group_alike(facts: RoundFacts<'_>) -> Vec<Alike<'_>> {
    let red = facts.round.jobs.iter().filter(|job| job.state().is_red());
    let mut red: Vec<RedJob> = red.filter_map(|job| Some((job, job.latest()?))).collect();
    let leads =
        |job: &RoundJob| facts.diagnosis.causes.iter().position(|cause| cause.jobs.first() == Some(&job.card.name));
    red.sort_by_cached_key(|(job, _)| leads(job).unwrap_or(usize::MAX));
    let mut groups = Vec::<Alike>::new();
    let mut shown_causes = HashSet::new();
    for (job, attempt) in red {
        let causes = || attempt.report.causes.iter().map(|cause| &cause.signature);
        let is_all_shown = causes().all(|signature| shown_causes.contains(signature));
        match groups.iter_mut().find(|group| is_all_shown && begin_alike(group.lead.1, attempt)) {
            Some(group) => group.repeats.push((job, attempt)),
            None => {
                shown_causes.extend(causes());
                groups.push(Alike { lead: (job, attempt), repeats: Vec::new() });
            }
        }
    }
    groups
}

fn begin_alike(one: &Attempt, other: &Attempt) -> bool {
    let first_causes = one.report.causes.first().zip(other.report.causes.first());
    one.state == other.state && first_causes.is_some_and(|(one, other)| one.signature == other.signature)
}

impl Failures {
    pub fn new(facts: RoundFacts) -> Self {
        let groups = group_alike(facts);
        let leads = groups.iter().map(|group| Failure::new(group.lead, &group.repeats, facts));
        let repeats = groups.iter().flat_map(|group| &group.repeats);
        let all = groups.len() + repeats.clone().count();
        let repeats = repeats.map(|job| Failure { is_repeat: true, ..Failure::new(*job, &[], facts) });
        // Each reads its transcript, so no more are made than are shown.
        let shown: Vec<_> = leads.chain(repeats).take(MOST_FAILURES).collect();
        let more = all - shown.len();
        Self { jobs: Few { shown, more }, more_distinct: groups.len().saturating_sub(MOST_FAILURES) }
    }

    /// As [`Few::trim`].
    pub fn trim(&mut self, least: usize) -> bool {
        let distinct = |jobs: &Few<Failure>| jobs.shown.iter().filter(|failure| !failure.is_repeat).count();
        let before = distinct(&self.jobs);
        let has_shrunk = self.jobs.trim(least);
        self.more_distinct += before - distinct(&self.jobs);
        has_shrunk
    }

    /// Takes the links off the cases of all but the first `least` jobs, and tells whether there were any.
    pub fn unlink_cases(&mut self, least: usize) -> bool {
        let mut had_links = false;
        for case in self.jobs.shown.iter_mut().skip(least).flat_map(|failure| &mut failure.cases.shown) {
            had_links |= case.history_url.take().is_some();
        }
        had_links
    }

    /// Takes a third off the longest tails, and tells whether any was longer than `least`.
    pub fn shorten_tails(&mut self, least: usize) -> bool {
        let longest = self.jobs.shown.iter().map(|failure| failure.tail_lines).max().unwrap_or(0);
        let keep = (longest * 2 / 3).max(least);
        for failure in self.jobs.shown.iter_mut().filter(|failure| failure.tail_lines > keep) {
            failure.tail = Vec::from_iter(failure.tail.split('\n').skip(failure.tail_lines - keep)).join("\n");
            failure.tail_lines = keep;
        }
        longest > keep
    }
}

impl Failure {
    fn new((job, attempt): RedJob, repeats: &[RedJob], facts: RoundFacts) -> Self {
        let mut transcript = (facts.transcript)(attempt.id).unwrap_or_default();
        let is_quoted = |line: &String| transcript.excerpt.iter().any(|quoted| quoted.text.trim() == line.trim());
        if transcript.tail.iter().all(|line| line.trim().is_empty() || is_quoted(line)) {
            transcript.tail.clear();
        }
        let mut cases =
            Few::new(attempt.report.failed_cases.iter().map(|failed| CaseView::new(&failed.case, facts)), 15);
        cases.more = attempt.report.totals.map_or(0, |totals| totals.failed as usize).saturating_sub(cases.shown.len());
        let mut excerpt = Vec::new();
        for (index, line) in transcript.excerpt.iter().enumerate() {
            excerpt.extend((index > 0 && line.line > transcript.excerpt[index - 1].line + 2).then(|| "⋯".into()));
            excerpt.push(clip(&line.text, LONGEST_LOG_LINE));
        }
        let repeat = |(job, attempt): &RedJob| Repeat { name: job.card.name.clone(), url: facts.link_to(attempt) };
        Self {
            name: job.card.name.clone(),
            icon: job_icon(attempt.state),
            note: clip(attempt.note.as_deref().unwrap_or_default(), 200),
            url: facts.link_to(attempt),
            is_repeat: false,
            repeats: Few::new(repeats.iter().map(repeat), MOST_FAILURES),
            cases,
            excerpt: excerpt.join("\n"),
            tail: Vec::from_iter(transcript.tail.iter().map(|line| clip(line, LONGEST_LOG_LINE))).join("\n"),
            tail_lines: transcript.tail.len(),
            is_reproducer_too_long: transcript.reproducer.as_ref().is_some_and(|text| text.len() > LONGEST_REPRODUCER),
            reproducer: transcript.reproducer.filter(|text| text.len() <= LONGEST_REPRODUCER),
            in_place: transcript
                .in_place
                .filter(|text| attempt.kept_bytes.is_some() && text.len() <= LONGEST_REPRODUCER),
        }
    }
}

impl CaseView {
    fn new(case: &Case, facts: RoundFacts) -> Self {
        let message =
            case.message.as_deref().map(|message| clip(&Vec::from_iter(message.split_whitespace()).join(" "), 200));
        Self {
            case: Case { name: clip(&case.name, 200), message, ..case.clone() },
            within: case.id().within().map(|program| clip(program, 100)),
            history_url: facts.link_to_case(&case.name),
        }
    }
}
