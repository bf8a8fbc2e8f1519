//! Applies one rule to one line and its neighbours, and words the cause that it finds.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::blocks::Spot;
use super::rule::{Pattern, Rule};
use super::text::fixed_text;
use super::{signature, source_files, text};
use crate::model::{Cause, CauseKind, Masker, Signature};

/// How far a test's output is followed.
pub const LONGEST_OUTPUT: usize = 200;

pub static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| fixed_text(r"\$[a-z_]+"));
/// A part of a template that is left out unless each of its placeholders has a value.
static OPTIONAL: LazyLock<Regex> = LazyLock::new(|| fixed_text(r"\$\[([^\]]*)\]"));

/// Each project has its own macro for checking a device's calls, and most print their place in one of these ways.
static CHECKED_AT: LazyLock<[Pattern; 2]> = LazyLock::new(|| {
    let file = r"[\w./+-]+\.(?:[ch](?:c|h|pp|xx)?|cuh?|hip|[fF]\d*)";
    let file_first = format!(r#"(?<file>{file})["']?(?:[:( ]|,? (?:at )?line:? )(?<line>\d+)\b"#);
    let line_first = format!(r#"line (?<line>\d+) (?:of|in) (?:file )?["']?(?<file>{file})\b"#);
    [file_first, line_first].map(|source| Pattern::unchecked(&source))
});

#[derive(Clone)]
pub struct SightedCause {
    pub cause: Cause,
    /// How many lines above and below belong to the failed test that the line reports.
    pub output: (usize, usize),
    /// The signature of the failed case, where the rule's group `case` names it.
    pub case: Option<Signature>,
    pub is_printed_by_test: bool,
}

impl SightedCause {
    pub fn plain(cause: Cause) -> Self {
        Self { cause, output: (0, 0), case: None, is_printed_by_test: false }
    }
}

/// The named groups that a rule's patterns captured. Of two with one name, the first counts.
#[derive(Default)]
struct Fields<'r>(Vec<(&'r str, String)>);

impl<'r> Fields<'r> {
    fn capture(&mut self, pattern: &'r Pattern, text: &str) -> Option<()> {
        let found = pattern.regex().captures(text.as_bytes())?;
        for name in pattern.regex().capture_names().flatten() {
            if let Some(value) = found.name(name) {
                let value = String::from_utf8_lossy(value.as_bytes());
                self.0.push((name, value.split_whitespace().collect::<Vec<_>>().join(" ")));
            }
        }
        Some(())
    }

    /// Returns how many lines above and below are a test's output.
    fn capture_neighbours(&mut self, rule: &'r Rule, spot: &Spot, masker: &Masker) -> Option<(usize, usize)> {
        let up = rule.from.as_ref().map(|from| reach(from, spot.above(), masker));
        let down = rule.until.as_ref().map(|until| reach(until, spot.below(), masker));
        if let Some(above) = &rule.above {
            let lines: Vec<_> = spot.above().take(up.unwrap_or(rule.lines)).collect();
            self.capture(above, &passage(lines.into_iter().rev(), masker))?;
        }
        if !rule.below.is_empty() {
            let text = passage(spot.below().take(down.unwrap_or(rule.lines)), masker);
            rule.below.iter().try_for_each(|below| self.capture(below, &text))?;
        }
        Some((up.unwrap_or(0), down.unwrap_or(0)))
    }

    /// Unless the place is the project's already, takes it from the nearest frame of a stack that is.
    fn capture_frame(&mut self, rule: &'r Rule, spot: &Spot, masker: &Masker) {
        if self.get("file").is_some_and(source_files::is_own) {
            return;
        }
        let own_frame = |pattern: &'r Pattern, raw| {
            let mut frame = Fields::default();
            frame.capture(pattern, passage(std::iter::once(raw), masker).trim_end())?;
            frame.get("file").is_some_and(source_files::is_own).then_some(frame)
        };
        let down = rule.until.as_ref().map_or(rule.lines, |until| reach(until, spot.below(), masker));
        let below = || {
            rule.frame_below.as_ref().and_then(|frame| spot.below().take(down).find_map(|raw| own_frame(frame, raw)))
        };
        let above = || {
            rule.frame_above
                .as_ref()
                .and_then(|frame| spot.above().take(rule.lines).find_map(|raw| own_frame(frame, raw)))
        };
        if let Some(frame) = below().or_else(above) {
            self.0.retain(|(name, _)| !matches!(*name, "file" | "line"));
            self.0.extend(frame.0);
        }
    }

    fn file(&self) -> Option<String> {
        self.get("file").map(source_files::tidy)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, value)| *known == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }
}

/// `line` is the spot's, clean and unlabelled, and `pattern` matches it. The neighbours may still refuse.
pub fn sight(
    (rule, pattern): (&Rule, &Pattern),
    kind: CauseKind,
    line: &[u8],
    spot: &Spot,
    masker: &Masker,
) -> Option<SightedCause> {
    let line = text::readable(line, masker);
    let mut fields = Fields::default();
    fields.capture(pattern, &line)?;
    let output = fields.capture_neighbours(rule, spot, masker)?;
    if rule.frame_above.is_some() || rule.frame_below.is_some() {
        fields.capture_frame(rule, spot, masker);
    }

    let said = fields.get("message").unwrap_or(line.trim());
    let message = expand(rule.message.as_deref().unwrap_or("$message"), |name| match name {
        "message" => said.to_owned(),
        _ => fields.get(name).unwrap_or_default().to_owned(),
    });
    let group = expand(rule.group.as_deref().unwrap_or("$file $message"), |name| match name {
        "message" => signature::steady_message(kind, said),
        "file" => signature::steady_file(&fields.file().unwrap_or_default()).to_owned(),
        _ => fields.get(name).unwrap_or_default().to_owned(),
    });
    // Where a device's trouble was noticed does not tell it from another, so this comes after the group.
    if kind == CauseKind::Device {
        CHECKED_AT.iter().find_map(|pattern| fields.capture(pattern, &line));
    }
    let cause = Cause {
        kind,
        // A template's last field may be missing.
        message: text::shorten(message.trim_end_matches([':', ' '])),
        count: 1,
        file: fields.file().as_deref().map(text::shorten),
        line: fields.get("line").and_then(|line| line.parse().ok()),
        signature: signature::of(kind, &group),
        log_line: None,
    };
    let case = fields.get("case").map(|case| signature::of(CauseKind::Test, case));
    Some(SightedCause { output, case, ..SightedCause::plain(cause) })
}

/// Whether the lines around the spot are as the rule wants them.
pub fn neighbours_agree(rule: &Rule, spot: &Spot, masker: &Masker) -> bool {
    Fields::default().capture_neighbours(rule, spot, masker).is_some()
}

/// How many lines come before the first that matches.
pub fn distance<'a>(pattern: &Pattern, lines: impl Iterator<Item = &'a [u8]>, masker: &Masker) -> Option<usize> {
    lines.take(LONGEST_OUTPUT).position(|raw| pattern.regex().is_match(text::unlabelled(&text::clean(raw, masker))))
}

/// Like [`distance`], but a log that starts or ends first, as one case's output does, is read to there.
fn reach<'a>(pattern: &Pattern, lines: impl Iterator<Item = &'a [u8]> + Clone, masker: &Masker) -> usize {
    distance(pattern, lines.clone(), masker).unwrap_or_else(|| lines.take(LONGEST_OUTPUT).count())
}

fn passage<'a>(lines: impl Iterator<Item = &'a [u8]>, masker: &Masker) -> String {
    let mut joined = Vec::new();
    for raw in lines {
        joined.extend_from_slice(text::unlabelled(&text::clean(raw, masker)));
        joined.push(b'\n');
    }
    text::readable(&joined, masker)
}

fn expand(template: &str, value: impl Fn(&str) -> String) -> String {
    let template = OPTIONAL.replace_all(template, |part: &Captures| {
        let is_known = PLACEHOLDER.find_iter(&part[1]).all(|name| !value(&name.as_str()[1..]).is_empty());
        if is_known { part[1].to_owned() } else { String::new() }
    });
    PLACEHOLDER.replace_all(&template, |found: &Captures| value(&found[0][1..])).into_owned()
}
