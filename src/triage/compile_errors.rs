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

/// How far from an error its notes are looked for.
const NOTE_LINES: usize = 80;
const MOST_REMEMBERED: usize = 1000;

/// The next error or warning, where the notes of this one end.
static DIAGNOSTIC: LazyLock<Regex> =
    LazyLock::new(|| fixed_text(r"\b(?:error|warning)(?: #[\w-]+)?: |^\d+ (?:error|warning)s? |^FAILED: "));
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
}

/// The lines that belong to one error, the nearest first.
struct Notes {
    above: Vec<String>,
    below: Vec<String>,
}

impl Notes {
    fn around(spot: &Spot, masker: &Masker) -> Self {
        let read = |raw| text::readable(text::unlabelled(&text::clean(raw, masker)), masker);
        let belongs = |line: &String| NUMBERED_QUOTE.is_match(line) || !DIAGNOSTIC.is_match(line);
        Self {
            above: spot.above().take(NOTE_LINES).map(read).take_while(belongs).collect(),
            below: spot.below().take(NOTE_LINES).map(read).take_while(belongs).collect(),
        }
    }

    /// The innermost first.
    fn frames(&self) -> Vec<Frame> {
        let mut frames = Vec::new();
        if let Some(start) = self.above.iter().position(|line| CONTEXT.is_match(line)) {
            let mut calls = self.above[start].as_str();
            for note in self.above[..start].iter().rev().filter_map(|line| REQUIRED.captures(line)) {
                frames.extend(Place::in_note(&note).map(|place| Frame { place, calls: calls.to_owned() }));
                calls = note.name("within").or(note.name("inlined")).map_or("", |within| within.as_str());
            }
        }
        for note in self.below.iter().filter_map(|line| REQUESTED.captures(line)) {
            let calls = note.name("calls").or(note.name("inlined")).map_or("", |calls| calls.as_str());
            frames.extend(Place::in_note(&note).map(|place| Frame { place, calls: calls.to_owned() }));
        }
        frames
    }

    /// The source line that the compiler quotes from the `nth` line below on.
    fn quotation(&self, nth: usize) -> Option<&str> {
        let line = self.below.get(nth)?;
        let numbered = NUMBERED_QUOTE.captures(line).and_then(|quote| quote.get(1)).map(|quote| quote.as_str());
        numbered.or(self.below.get(nth + 1).filter(|next| CARET.is_match(next)).map(|_| line.as_str()))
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
    /// Compilers say how they got into a library only when that differs from the last time.
    last_in_library: Option<Signature>,
}

impl CompileErrors {
    /// Corrects the place and the signature that `rule` gave to the error at `spot`.
    pub fn trace(&mut self, cause: &mut Cause, rule: &Rule, spot: &Spot, masker: &Masker) {
        let (Some(file), Some(line)) = (cause.file.clone(), cause.line) else { return };
        let named = Place { file, line };
        let notes = Notes::around(spot, masker);
        let is_static_assertion = cause.message.starts_with("static") && cause.message.contains(" failed");
        let frames = notes.frames();
        let mut own_frames = frames.iter().filter(|frame| frame.place.is_own() && frame.place != named);
        let is_known_form = rule.group.is_some();

        if let Some(frame) = own_frames.next().filter(|_| !named.is_own() || is_static_assertion) {
            let what = match OPERAND.captures(&cause.message) {
                Some(operand) => operand[1].to_owned(),
                None if is_static_assertion => cause.signature.0.clone(),
                None => String::new(),
            };
            let signature = signature_at(&frame.place, &format!("in {} {what}", called(&frame.calls)));
            cause.signature = self.first_like([Likeness::Place(frame.place.clone())], signature);
            self.last_in_library = Some(cause.signature.clone());
            if let Some(Frame { place: Place { file, line }, .. }) = own_frames.next_back() {
                cause.message = text::shorten(&format!("{}, from {file}:{line}", cause.message));
            }
            return move_to(cause, frame.place.clone());
        }

        let wrong_name = cause.signature.0.rsplit(' ').next().filter(|_| is_known_form && !is_static_assertion);
        let (place, quotation) = notes.in_macro(&named, wrong_name).unwrap_or((named.clone(), notes.quotation(0)));
        if !place.is_own() {
            if let Some(signature) = &self.last_in_library {
                cause.signature = signature.clone();
            }
            return move_to(cause, notes.including().unwrap_or(place));
        }
        let worded = Signature(cause.signature.0.replacen(
            signature::steady_file(&named.file),
            signature::steady_file(&place.file),
            1,
        ));
        let flag = WARNING_FLAG.captures(&cause.message);
        let at_place = Likeness::Place(place.clone());
        cause.signature = match (quotation, flag) {
            _ if is_known_form => {
                self.first_like([at_place], worded.clone());
                worded
            }
            (Some(quotation), Some(_)) => self.first_like([at_place], signature_at(&place, quotation)),
            (Some(quotation), None) => {
                self.first_like([at_place, Likeness::Wording(worded)], signature_at(&place, quotation))
            }
            (None, Some(flag)) => signature_at(&place, &format!("{} {}", &flag[1], quoted(&cause.message))),
            (None, None) => worded,
        };
        self.last_in_library = self.last_in_library.take().map(|_| cause.signature.clone());
        move_to(cause, place);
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
