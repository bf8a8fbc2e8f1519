//! Says why one case of a result file failed, with the signature that the log gives to the same failure.

use std::sync::LazyLock;

use regex::Regex;

use super::harness::Output;
use super::markers::Ending;
use super::text::fixed_text;
use super::{Rules, scan, signature, source_files, text};
use crate::model::{Case, Cause, CauseKind, Masker, Nesting};

const DETAIL_LINES: usize = 6;

/// GoogleTest and Catch2 give a failed check's place a line of its own.
static PLACE: LazyLock<Regex> = LazyLock::new(|| fixed_text(r"^\s*(\S+\.\S+):(\d+)(?:: Failure|: FAILED:)?$"));

/// What the rules find in the case's message, or else the case itself.
pub fn of_case(case: &Case, rules: &Rules, masker: &Masker) -> Cause {
    let message = case.message.as_deref().unwrap_or_default();
    let (first, rest) = message.split_once('\n').unwrap_or((message, ""));
    let ending = Ending::stated_in(first);
    let printed = if ending.is_some() { rest } else { message };
    let output = match case.nesting {
        Nesting::Inside(_) => Output::of_case(&case.name, ending),
        _ if ending.is_some() => Output::of_case(&case.name, ending),
        Nesting::Program => Output::of_program(&case.name),
        Nesting::Plain => Output::default(),
    };
    let tally = scan::scan(printed.as_bytes(), output, rules, masker).expect("reading from memory cannot fail").tally;
    if tally.has_cause()
        && let Some(cause) = tally.finish().0.into_iter().next()
    {
        return Cause { count: 1, log_line: None, ..cause };
    }
    failed(&masker.mask(&text::without_checkout(&case.name)), printed, masker)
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
