//! Follows a test harness through a log, to know which test printed a line and which case never ended.
//!
//! A *program* is a test of CTest or Meson. A *case* is a GoogleTest case, inside a program or on its own.

use std::collections::BTreeMap;
use std::mem;

use super::markers::{Ending, Marker, TestNumber};
use super::rule::Rank;
use super::tally::Tally;
use super::{signature, text};
use crate::model::{Cause, CauseKind, Masker, Signature};

const MOST_STARTED: usize = 4096;
const MOST_SHOWN: usize = 32;
const MOST_NAMED: usize = 5;

struct Test {
    /// Not yet masked.
    name: String,
    first_line: u64,
    /// The first causes in its output.
    shown: Vec<(CauseKind, Signature)>,
}

impl Test {
    fn new(name: &str, first_line: u64) -> Self {
        Self { name: name.to_owned(), first_line, shown: Vec::new() }
    }

    fn name(&self, masker: &Masker) -> String {
        text::shown(self.name.as_bytes(), masker)
    }

    fn show(&mut self, cause: (CauseKind, Signature)) {
        if self.shown.len() < MOST_SHOWN && !self.shown.contains(&cause) {
            self.shown.push(cause);
        }
    }

    fn shows_fault(&self) -> bool {
        self.shown.iter().any(|(kind, _)| *kind != CauseKind::Test)
    }

    /// The cause that says no more than how the test ended.
    fn cause_of(&self, ending: &Ending, masker: &Masker) -> Cause {
        let name = self.name(masker);
        let (kind, message) = match ending {
            Ending::Failed => (CauseKind::Crash, format!("{name} ended its program")),
            Ending::Crashed(how) => (CauseKind::Crash, format!("{name} crashed: {}", masker.mask(how))),
            Ending::Unknown => (CauseKind::Crash, format!("{name} crashed or timed out")),
            Ending::TimedOut => (CauseKind::Timeout, format!("{name} timed out")),
        };
        let signature = signature::of(kind, &name);
        let message = text::shorten(&message);
        Cause { kind, message, count: 1, file: None, line: None, signature, log_line: Some(self.first_line) }
    }
}

/// Who prints a stretch of the log.
#[derive(Default)]
pub struct Output {
    program: Option<Test>,
    case: Option<Test>,
    /// Known in advance where the output follows the result.
    ending: Option<Ending>,
}

impl Output {
    pub fn of_program(name: &str) -> Self {
        Self { program: Some(Test::new(name, 0)), ..Self::default() }
    }

    pub fn of_case(name: &str, ending: Option<Ending>) -> Self {
        Self { program: None, case: Some(Test::new(name, 0)), ending }
    }

    /// Whether a test printed `line`, and not the harness about that test.
    pub fn is_printed_by_test(&self, line: u64) -> bool {
        self.case.as_ref().or(self.program.as_ref()).is_some_and(|test| test.first_line < line)
    }

    /// Names the test in a cause that ended it. A bare signal tells two faults apart only by that name.
    pub fn name_in(&self, cause: &mut Cause, rank: Rank, masker: &Masker) {
        match (cause.kind, &self.case, &self.program) {
            (CauseKind::Crash, Some(test), _) | (CauseKind::Crash, None, Some(test)) => {
                let named = test.cause_of(&Ending::Crashed(cause.message.clone()), masker);
                cause.message = named.message;
                if rank == Rank::Symptom {
                    cause.signature = named.signature;
                }
            }
            (CauseKind::Assertion | CauseKind::Sanitizer, Some(case), _) => {
                cause.message = text::shorten(&format!("{}, in {}", cause.message, case.name(masker)));
            }
            _ => {}
        }
    }

    pub fn show(&mut self, cause: &Cause) {
        if let Some(test) = self.case.as_mut().or(self.program.as_mut()) {
            test.show((cause.kind, cause.signature.clone()));
        }
    }

    fn fail_case(&mut self) {
        if let (Some(case), Some(program)) = (self.case.take(), &mut self.program) {
            case.shown.into_iter().for_each(|cause| program.show(cause));
        }
    }

    /// Blames the case that never ended, and takes the program's result for an echo of what its output shows.
    fn close(mut self, tally: &mut Tally, masker: &Masker) {
        let Some(ending) = self.ending.take() else { return };
        if let Some(case) = &mut self.case {
            let cause = case.cause_of(&ending, masker);
            let own = (cause.kind, cause.signature.clone());
            if ending == Ending::TimedOut || !case.shows_fault() {
                tally.add_unfinished(&cause);
                case.show(own);
            } else if !case.shown.contains(&own) {
                tally.explain(cause.signature);
            }
        }
        let has_named_case = self.case.is_some();
        self.fail_case();
        let Some(program) = self.program else { return };
        let name = program.name(masker);
        let [failed, crashed, timed_out] =
            [CauseKind::Test, CauseKind::Crash, CauseKind::Timeout].map(|kind| signature::of(kind, &name));
        let shows = |wanted: &Signature| program.shown.iter().any(|(_, shown)| shown == wanted);
        if program.shown.iter().any(|(_, shown)| *shown != failed) {
            tally.explain(failed);
        }
        match ending {
            Ending::Crashed(_) if program.shows_fault() && !shows(&crashed) => tally.explain(crashed),
            Ending::TimedOut if has_named_case && !shows(&timed_out) => tally.explain(timed_out),
            _ => {}
        }
    }

    /// What a program printed before it passed is no cause.
    fn pass(self, tally: &mut Tally) {
        let Some(program) = self.program else { return };
        for (_, signature) in &program.shown {
            tally.forget(signature, program.first_line);
        }
    }
}

#[derive(Default)]
pub struct Harness {
    /// The programs that CTest has started, and that have not ended.
    started: BTreeMap<TestNumber, Output>,
    /// Who prints the lines that have no such number.
    current: Output,
    is_verbose: bool,
    /// `ctest -V --output-on-failure` shows a failed program's output a second time.
    is_repeating: bool,
}

impl Harness {
    /// For a log that is one test's output.
    pub fn within(output: Output) -> Self {
        Self { current: output, ..Self::default() }
    }

    /// Who printed a clean line; nobody, if it only repeats an earlier one.
    pub fn output(&mut self, line: &[u8]) -> Option<&mut Output> {
        let number = if self.is_verbose { text::test_number(line) } else { None };
        number.and_then(|number| self.started.get_mut(&number)).or((!self.is_repeating).then_some(&mut self.current))
    }

    /// Whether, of several [routine](super::markers::is_routine) lines in a row, only the last matters.
    pub fn is_idle(&self) -> bool {
        !self.is_verbose && self.current.ending.is_none()
    }

    /// Takes the log's `number`th line.
    pub fn follow(&mut self, raw: &[u8], number: u64, tally: &mut Tally, masker: &Masker) {
        let line = &*text::clean(raw, masker);
        let own = String::from_utf8_lossy(text::unlabelled(line));
        let Some(marker) = Marker::of(&own) else { return };
        match marker {
            Marker::CaseStarts(name) => {
                self.output(line).into_iter().for_each(|output| output.case = Some(Test::new(name, number)));
                tally.start_afresh(number);
            }
            Marker::CasePassed => self.output(line).into_iter().for_each(|output| output.case = None),
            Marker::CaseFailed => self.output(line).into_iter().for_each(Output::fail_case),
            Marker::ProgramStarts(test, name) => {
                self.close(tally, masker);
                if self.started.len() < MOST_STARTED {
                    self.started.insert(test, Output { program: Some(Test::new(name, number)), ..Output::default() });
                }
                tally.start_afresh(number);
            }
            Marker::Verbose => self.is_verbose |= text::test_number(line).is_some(),
            Marker::ProgramPassed(test) => {
                self.close(tally, masker);
                self.started.remove(&test).into_iter().for_each(|output| output.pass(tally));
            }
            Marker::ProgramFailed(test, name, ending) => {
                self.close(tally, masker);
                let seen = test.and_then(|test| self.started.remove(&test)).filter(|_| self.is_verbose);
                self.is_repeating = seen.is_some();
                let unseen = || Output { program: Some(Test::new(name, number)), ..Output::default() };
                self.current = Output { ending: Some(ending), ..seen.unwrap_or_else(unseen) };
                tally.start_afresh(number);
            }
            Marker::RunEnds => {
                self.close(tally, masker);
                *self = Self::default();
            }
        }
    }

    /// The output that was being read has ended.
    pub fn close(&mut self, tally: &mut Tally, masker: &Masker) {
        self.is_repeating = false;
        mem::take(&mut self.current).close(tally, masker);
    }
}

/// The tests that start in these last lines of a log and do not end, each by its case where that is known.
pub fn still_running<'a>(lines: impl Iterator<Item = &'a [u8]>, masker: &Masker) -> Option<String> {
    let mut harness = Harness::default();
    let mut unused = Tally::default();
    lines.for_each(|raw| harness.follow(raw, 0, &mut unused, masker));
    let alone = harness.current.case.as_ref().filter(|_| harness.current.ending.is_none());
    let started = harness.started.values().filter_map(|output| output.case.as_ref().or(output.program.as_ref()));
    let names: Vec<_> = alone.into_iter().chain(started).take(MOST_NAMED).map(|test| test.name(masker)).collect();
    (!names.is_empty()).then(|| text::shorten(&names.join(", ")))
}
