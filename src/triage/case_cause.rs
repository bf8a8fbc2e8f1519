//! Says why one case of a result file failed, with the signature that the log gives to the same failure.

use std::sync::LazyLock;

use regex::Regex;

use super::harness::Output;
use super::markers::Ending;
use super::text::fixed_text;
use super::{Rules, scan, signature, source_files, text};
use crate::model::{Case, Cause, CauseKind, Masker, Nesting, Signature};

const DETAIL_LINES: usize = 6;

/// GoogleTest and Catch2 give a failed check's place a line of its own.
static PLACE: LazyLock<Regex> = LazyLock::new(|| fixed_text(r"^\s*(\S+\.\S+):(\d+)(?:: Failure|: FAILED:)?$"));

/// What the rules find in the case's message, or else the case itself.
pub fn of_case(case: &Case, rules: &Rules, masker: &Masker) -> Cause {
    let (ending, printed) = ending_and_output(case);
    let output = match (&case.nesting, ending) {
        (Nesting::Plain, _) => Output::default(),
        (Nesting::Program, None) => Output::of_program(&case.name),
        (_, ending) => Output::of_case(&case.name, ending),
    };
    let tally = scan::scan(printed.as_bytes(), output, rules, masker).expect("reading from memory cannot fail").tally;
    if tally.has_cause()
        && let Some(cause) = tally.finish().0.into_iter().next()
    {
        return Cause { count: 1, log_line: None, ..cause };
    }
    failed(&masker.mask(&text::without_checkout(&case.name)), printed, masker)
}

/// What a log that hides a CTest test's output says of that test, when this case inside it is why it failed.
pub fn echo_of_case(case: &Case, masker: &Masker) -> Option<Signature> {
    let Nesting::Inside(program) = &case.nesting else { return None };
    let kind = match ending_and_output(case).0 {
        Some(Ending::Crashed(_)) => CauseKind::Crash,
        Some(Ending::TimedOut) => CauseKind::Timeout,
        Some(Ending::Failed | Ending::Unknown) | None => CauseKind::Test,
    };
    (**program != case.name).then(|| signature::of(kind, &masker.mask(program)))
}

fn ending_and_output(case: &Case) -> (Option<Ending>, &str) {
    let message = case.message.as_deref().unwrap_or_default();
    let (first, rest) = message.split_once('\n').unwrap_or((message, ""));
    match Ending::stated_in(first).filter(|_| !case.nesting.is_plain()) {
        Some(ending) => (Some(ending), rest),
        None => (None, message),
    }
}

/// With the first failed check, or else the first line.
fn failed(name: &str, printed: &str, masker: &Masker) -> Cause {
    let lines: Vec<_> = printed.lines().map(|line| text::shown(line.as_bytes(), masker)).collect();
    let check = lines.iter().enumerate().filter_map(|(nth, line)| Some((nth, PLACE.captures(line)?)));
    // Catch2 first gives the place of the case, above a dotted line.
    let mut check = check.filter(|(nth, _)| !lines.get(nth + 1).is_some_and(|next| next.starts_with("....")));
    let check = check.next();
    let (start, count) = check.as_ref().map_or((0, 1), |(nth, _)| (nth + 1, DETAIL_LINES));
    let detail = lines[start..].iter().skip_while(|line| line.is_empty()).take(count);
    let detail = detail.take_while(|line| !line.is_empty() && !PLACE.is_match(line));
    let words: Vec<_> = detail.flat_map(|line| line.split_whitespace()).collect();
    let message =
        if words.is_empty() { format!("{name} failed") } else { format!("{name} failed: {}", words.join(" ")) };
    Cause {
        kind: CauseKind::Test,
        message: text::shorten(&message),
        count: 1,
        file: check.as_ref().map(|(_, place)| source_files::tidy(&place[1])),
        line: check.and_then(|(_, place)| place[2].parse().ok()),
        signature: signature::of(CauseKind::Test, name),
        log_line: None,
    }
}
