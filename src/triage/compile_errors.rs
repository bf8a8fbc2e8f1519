//! Makes one cause of one mistake in C or C++, whichever compiler reports it and however often.
//!
//! An error inside a library is moved to the project's line that led there. Compilers word an error differently
//! and edits shift its line, but all of them quote that line, so the quotation makes the signature.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::blocks::Spot;
use super::rule::Rule;
use super::text::fixed_text;
use super::{signature, source_files, text};
use crate::model::{Cause, CauseKind, Masker, Signature};

const MOST_NOTE_LINES: usize = 120;
/// Between two notes stand quotations, and in a parallel build a few lines of other jobs.
const WIDEST_GAP: usize = 8;
const MOST_REMEMBERED: usize = 1000;

/// The next error or warning, where the notes of this one end.
static DIAGNOSTIC: LazyLock<Regex> =
    LazyLock::new(|| fixed_text(r"(?:^| )(?:error|warning)(?: #[0-9D-]+)?: |^[0-9]+ (?:error|warning)s? |^FAILED: "));
/// gcc, above the error. A line names the function that it lies in.
static REQUIRED: LazyLock<Regex> = LazyLock::new(|| {
    fixed_text(concat!(
        r"^\s*(?<file>[^\s:]+):(?<line>\d+):\d+:   (?:recursively )?(?:required|in \S+ expansion of)(?<within>.*)",
        r"|^\s+inlined from (?<inlined>.*) at (?<in_file>[^\s:]+):(?<in_line>\d+):\d+[,:]$",
    ))
});
static CONTEXT: LazyLock<Regex> = LazyLock::new(|| {
    fixed_text(
        r"(?:^|: )(?:In (?:instantiation of|substitution of|(?:\w+ )*(?:function|\w+structor))|At global scope)(.*)",
    )
});
/// clang and nvcc, below the error. A line names the function that it calls.
static REQUESTED: LazyLock<Regex> = LazyLock::new(|| {
    fixed_text(concat!(
        r"^\s*(?<file>[^\s:]+):(?<line>\d+):\d+: note: (?<calls>in instantiation of.*|in call to.*|in implicit.*|while .*|called from here)",
        r"|instantiation of (?<inlined>.*) at line (?<in_line>\d+) of (?<in_file>\S+)",
    ))
});
static MACRO: LazyLock<Regex> = LazyLock::new(|| {
    fixed_text(
        r"^\s*(?<file>[^\s:]+):(?<line>\d+):\d+: note: (?:(?<used>in expansion of)|expanded from) macro \W(?<name>\w+)",
    )
});
static INCLUDED: LazyLock<Regex> =
    LazyLock::new(|| fixed_text(r"^\s*(?:In file included )?from (?<file>[^\s:]+):(?<line>\d+)(?::\d+)?[:,]$"));
static NUMBERED_QUOTE: LazyLock<Regex> = LazyLock::new(|| fixed_text(r"^ *\d+ \| (.*)"));
static CARET: LazyLock<Regex> = LazyLock::new(|| fixed_text(r"^[\s~]*\^[\s~^]*$"));
static OPERAND: LazyLock<Regex> =
    LazyLock::new(|| fixed_text(r"(?:operand types are |to binary expression \()(?:'|‘)(?:const )?(?:\w+::)*(\w+)"));
static STATIC_ASSERTION: LazyLock<Regex> = LazyLock::new(|| fixed_text(r"^static[ _]assert(?:ion)? failed"));
static WARNING_FLAG: LazyLock<Regex> = LazyLock::new(|| fixed_text(r"\[-Werror(?:=|,-W)([\w+-]+?)=?\]"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| fixed_text(r#"['‘"]([^'’"]*)"#));
static CALLED: LazyLock<Regex> = LazyLock::new(|| fixed_text(r"(\w+)(?:\[\])?(?:\(|\s*$)"));

#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    file: String,
    line: u32,
}

impl Place {
    fn in_note(note: &regex::Captures) -> Option<Self> {
        let file = note.name("file").or(note.name("in_file"))?.as_str();
        let line = note.name("line").or(note.name("in_line"))?.as_str().parse().ok()?;
        Some(Self { file: source_files::tidy(file), line })
    }

    fn is_own(&self) -> bool {
        source_files::is_own(&self.file)
    }
}

/// A line on the way to an error, and the compiler's words for what it calls.
struct Frame {
    place: Place,
    calls: String,
    /// Where gcc reports inside an intrinsic what clang reports at its call, the line that both quote.
    quotation: Option<String>,
}

/// The lines that belong to one error, the nearest first.
struct Notes {
    above: Vec<String>,
    below: Vec<String>,
}

impl Notes {
    fn around(spot: &Spot, masker: &Masker) -> Self {
        Self { above: Self::read(spot.above(), masker), below: Self::read(spot.below(), masker) }
    }

    fn read<'a>(lines: impl Iterator<Item = &'a [u8]>, masker: &Masker) -> Vec<String> {
        let mut notes = Vec::new();
        let mut gap = 0;
        for raw in lines.take(MOST_NOTE_LINES) {
            let line = text::readable(text::unlabelled(&text::clean(raw, masker)), masker);
            let is_note =
                ["note: ", "note #", " from ", "required ", "instantiation "].iter().any(|word| line.contains(word));
            gap = if is_note { 0 } else { gap + 1 };
            if gap > WIDEST_GAP || DIAGNOSTIC.is_match(&line) && !NUMBERED_QUOTE.is_match(&line) {
                break;
            }
            notes.push(line);
        }
        notes
    }

    /// The innermost first.
    fn frames(&self) -> Vec<Frame> {
        let mut frames = Vec::new();
        if let Some(start) = self.above.iter().position(|line| CONTEXT.is_match(line)) {
            let mut calls = self.above[start].as_str();
            for note in self.above[..start].iter().rev().filter_map(|line| REQUIRED.captures(line)) {
                frames.extend(Place::in_note(&note).map(|place| Frame {
                    place,
                    calls: calls.to_owned(),
                    quotation: None,
                }));
                calls = note.name("within").or(note.name("inlined")).map_or("", |within| within.as_str());
            }
        }
        for (nth, line) in self.below.iter().enumerate() {
            let Some(note) = REQUESTED.captures(line) else { continue };
            let calls = note.name("calls").or(note.name("inlined")).map_or("", |calls| calls.as_str());
            let quotation = self.quotation(nth + 1).filter(|_| calls == "called from here").map(str::to_owned);
            frames.extend(Place::in_note(&note).map(|place| Frame { place, calls: calls.to_owned(), quotation }));
        }
        frames
    }

    /// The source line that the compiler quotes from the `nth` line below on.
    fn quotation(&self, nth: usize) -> Option<&str> {
        let line = self.below.get(nth)?;
        let numbered = NUMBERED_QUOTE.captures(line).and_then(|quote| quote.get(1)).map(|quote| quote.as_str());
        numbered.or(self.below.get(nth + 1).filter(|next| CARET.is_match(next)).map(|_| line.as_str()))
    }

    /// gcc does not quote a line again that it has just quoted for a note.
    fn own_quotation(&self, place: &Place) -> Option<&str> {
        let number = format!("{} | ", place.line);
        self.quotation(0).or_else(|| self.above.iter().take(3).find_map(|line| line.trim_start().strip_prefix(&number)))
    }

    /// For an error in a macro's body, gcc names the body and clang the macro's use. A wrong name is the body's
    /// mistake, and anything else more likely the use's. Returns that place, if it is not the one named, with its
    /// quotation.
    fn in_macro(&self, named: &Place, wrong_name: Option<&str>) -> Option<(Place, Option<&str>)> {
        let notes =
            self.below.iter().enumerate().take_while(|(_, line)| !line.contains("note: ") || line.contains(" macro "));
        let mut notes = notes.filter_map(|(nth, line)| {
            let note = MACRO.captures(line)?;
            Some((Place::in_note(&note).filter(Place::is_own)?, self.quotation(nth + 1), note.name("used").is_some()))
        });
        let found = match wrong_name.filter(|_| named.is_own()) {
            Some(name) if self.quotation(0)?.contains(name) => None,
            Some(name) => notes.find(|(_, quotation, _)| quotation.is_some_and(|quotation| quotation.contains(name))),
            None => notes.filter(|(_, _, is_use)| *is_use).last(),
        };
        found.map(|(place, quotation, _)| (place, quotation))
    }

    /// The project's line that includes the header. gcc lists the innermost first, and clang last.
    fn including(&self) -> Option<Place> {
        let lines = self.above.iter().skip_while(|line| CONTEXT.is_match(line));
        let mut places: Vec<_> = lines.map_while(|line| Place::in_note(&INCLUDED.captures(line)?)).collect();
        if self.above.iter().take(2).any(|line| line.trim_start().starts_with("from ")) {
            places.reverse();
        }
        places.into_iter().find(Place::is_own)
    }
}

/// What a later error can share with the first of its mistake.
#[derive(PartialEq, Eq, Hash)]
enum Likeness {
    Place(Place),
    /// The file and the words, as at each call of a function that has changed.
    Wording(Signature),
}

/// The errors of one log.
#[derive(Default)]
pub struct CompileErrors {
    first: HashMap<Likeness, Signature>,
    /// The latest that has a place in the project.
    latest: Option<Signature>,
}

impl CompileErrors {
    /// Corrects the place and the signature that `rule` gave to the error at `spot`.
    pub fn trace(&mut self, cause: &mut Cause, rule: &Rule, spot: &Spot, masker: &Masker) {
        let (Some(file), Some(line)) = (cause.file.clone(), cause.line) else { return };
        let named = Place { file, line };
        let notes = Notes::around(spot, masker);
        // Such a rule knows each compiler's words for the error, and its signature ends in the name that is wrong.
        let is_known_form = rule.group.is_some();
        let place = if let Some(place) = self.trace_template(cause, &named, &notes.frames()) {
            place
        } else {
            let wrong_name = cause.signature.0.rsplit(' ').next().filter(|_| is_known_form);
            let (place, quotation) =
                notes.in_macro(&named, wrong_name).unwrap_or((named.clone(), notes.own_quotation(&named)));
            if !place.is_own() {
                return self.trace_library(cause, place, &notes);
            }
            let [from, to] = [&named, &place].map(|place| signature::steady_file(&place.file));
            cause.signature = Signature(cause.signature.0.replacen(from, to, 1));
            cause.signature = self.signature_of_own(cause, &place, quotation, is_known_form);
            place
        };
        self.latest = Some(cause.signature.clone());
        move_to(cause, place);
    }

    /// The mistake behind an error in a library's template, or behind any static assertion, is in the line that
    /// uses it. gcc does not quote that line, so the signature has what the line calls. The message of any error in a
    /// template gains the line at which it all started.
    fn trace_template(&mut self, cause: &mut Cause, named: &Place, frames: &[Frame]) -> Option<Place> {
        let is_absolute = |place: &Place| place.file.starts_with('/');
        let own_are_relative = frames.iter().any(|frame| frame.place.is_own() && !is_absolute(&frame.place));
        let is_own = |place: &Place| place.is_own() && !(own_are_relative && is_absolute(place));
        let is_static_assertion = STATIC_ASSERTION.is_match(&cause.message);
        let mut own_frames = frames.iter().filter(|frame| is_own(&frame.place) && frame.place != *named);
        let moved = own_frames.next().filter(|_| is_static_assertion || !is_own(named));
        let outermost = frames.iter().rfind(|frame| is_own(&frame.place)).map(|frame| &frame.place);
        if let Some(Place { file, line }) = outermost.filter(|&from| from != moved.map_or(named, |frame| &frame.place))
        {
            cause.message = text::shorten(&format!("{}, from {file}:{line}", cause.message));
        }
        let Frame { place, calls, quotation } = moved?;
        let what = match OPERAND.captures(&cause.message) {
            Some(operand) => operand[1].to_owned(),
            None if is_static_assertion => cause.signature.0.clone(),
            None if cause.message.starts_with("no matching ") => called(&cause.message),
            None => String::new(),
        };
        let call = quotation.clone().unwrap_or_else(|| format!("in {} {what}", called(calls)));
        let signature = signature_at(place, &call);
        cause.signature = self.first_like([Likeness::Place(place.clone())], signature);
        Some(place.clone())
    }

    /// Compilers say how they got into a library only when that differs from the last time, so an error there
    /// that says nothing of it goes on from the one before. The preprocessor's errors stand alone.
    fn trace_library(&self, cause: &mut Cause, place: Place, notes: &Notes) {
        let is_directive = notes.quotation(0).is_some_and(|quotation| quotation.trim_start().starts_with('#'));
        if let Some(latest) = self.latest.as_ref().filter(|_| !is_directive) {
            cause.signature = latest.clone();
        }
        move_to(cause, notes.including().unwrap_or(place));
    }

    fn signature_of_own(
        &mut self,
        cause: &Cause,
        place: &Place,
        quotation: Option<&str>,
        is_known_form: bool,
    ) -> Signature {
        let worded = cause.signature.clone();
        let [at_place, wording] = [Likeness::Place(place.clone()), Likeness::Wording(worded.clone())];
        match (quotation, WARNING_FLAG.captures(&cause.message).filter(|_| !is_known_form)) {
            (Some(_), _) if is_known_form => self.first_like([wording, at_place], worded),
            (Some(quotation), None) => self.first_like([at_place, wording], signature_at(place, quotation)),
            // Each line that earns a warning is a mistake of its own.
            (Some(quotation), Some(_)) => self.first_like([at_place], signature_at(place, quotation)),
            (None, _) if self.first.contains_key(&at_place) => self.first_like([at_place], worded),
            (None, Some(flag)) => signature_at(place, &format!("{} {}", &flag[1], quoted(&cause.message))),
            (None, None) => worded,
        }
    }

    /// The signature of the first error that was alike in one of these ways, which may be this one.
    fn first_like<const N: usize>(&mut self, ways: [Likeness; N], own: Signature) -> Signature {
        let first = ways.iter().find_map(|way| self.first.get(way)).cloned().unwrap_or(own);
        if self.first.len() < MOST_REMEMBERED {
            self.first.extend(ways.map(|way| (way, first.clone())));
        }
        first
    }
}

fn move_to(cause: &mut Cause, place: Place) {
    cause.file = Some(text::shorten(&place.file));
    cause.line = Some(place.line);
}

fn signature_at(place: &Place, what: &str) -> Signature {
    signature::of(CauseKind::Compile, &format!("{} {what}", signature::steady_file(&place.file)))
}

fn quoted(text: &str) -> &str {
    QUOTED.captures(text).and_then(|quote| quote.get(1)).map_or("", |quote| quote.as_str())
}

/// The bare name in `'void std::sort(It, It) [with It = int*]'` or `'std::sort<int *>'`.
fn called(words: &str) -> String {
    let mut depth = 0_usize;
    let outside_brackets = quoted(words).chars().filter(|&c| {
        let was = depth;
        depth = (depth + usize::from(c == '<')).saturating_sub(usize::from(c == '>'));
        was == 0 && depth == 0
    });
    let plain: String = outside_brackets.collect();
    CALLED.captures(&plain).map_or(String::new(), |name| name[1].to_owned())
}
