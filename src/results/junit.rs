//! JUnit XML in its many dialects. Only cases count, since the totals in headers lie.

use std::collections::HashMap;
use std::error::Error;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::contents::{Cases, Results};
use super::error::ResultsError;
use super::input::millis;
use super::programs::Ending;
use crate::model::{Case, CaseStatus, Nesting};

/// Tools nest suites a few deep; the limit keeps a file from exhausting the stack.
const MAX_DEPTH: usize = 64;

/// The values of a case's `status` that mean failure, even without a `<failure>`.
const FAILED_STATES: [&str; 10] =
    ["fail", "failed", "failure", "error", "errored", "timeout", "timedout", "crashed", "aborted", "broken"];

const CTEST_STATES: [&str; 4] = ["run", "fail", "notrun", "disabled"];

type Fault = Box<dyn Error>;

pub(super) fn read(text: &str) -> Result<Results, ResultsError> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut report = JunitReader {
        reader,
        cases: Cases::default(),
        class_lengths: Vec::new(),
        without_ending: Vec::new(),
        first_tries: HashMap::new(),
    };
    match report.roots().map_err(|fault| fault.downcast::<ResultsError>()) {
        Ok(()) => Ok(Results {
            class_lengths: report.class_lengths,
            without_ending: report.without_ending,
            ..report.cases.into()
        }),
        Err(Ok(error)) => Err(*error),
        Err(Err(_)) if !text.trim_end().ends_with('>') && text.contains("<testsuite") => Err(cut_short()),
        Err(Err(fault)) => {
            let read = text.bytes().take(report.reader.buffer_position() as usize);
            let line = 1 + read.filter(|byte| *byte == b'\n').count();
            Err(ResultsError::Malformed(format!("line {line}: not JUnit XML: {fault}")))
        }
    }
}

fn cut_short() -> ResultsError {
    ResultsError::Truncated("the XML ends before its elements are closed".into())
}

struct JunitReader<'a> {
    reader: Reader<&'a [u8]>,
    cases: Cases,
    class_lengths: Vec<usize>,
    without_ending: Vec<usize>,
    /// The places of the cases of ReFrame's first run that did not pass, by their names.
    first_tries: HashMap<String, usize>,
}

impl<'a> JunitReader<'a> {
    fn roots(&mut self) -> Result<(), Fault> {
        let mut any = false;
        loop {
            match self.reader.read_event()? {
                Event::Start(root) if matches!(&*tag(&root), "testsuites" | "testsuite") => self.suite(&root, 0)?,
                Event::Start(root) => return Err(format!("it starts with <{}>, not <testsuite>", tag(&root)).into()),
                Event::Eof if any => return Ok(()),
                Event::Eof => return Err("it has no <testsuite>".into()),
                _ => continue,
            }
            any = true;
        }
    }

    fn suite(&mut self, suite: &BytesStart, depth: usize) -> Result<(), Fault> {
        if depth > MAX_DEPTH {
            return Err("its elements are nested too deeply".into());
        }
        let first = self.cases.list.len();
        while let Some(child) = self.child()? {
            match &*tag(&child) {
                "testcase" => self.case(&child, depth)?,
                // The suite could not be set up, so it may have no cases to fail.
                "failure" | "error" => {
                    let message = self.message(&child)?;
                    self.push("", &attribute(suite, "name")?, CaseStatus::Failed, &message)?;
                }
                _ => self.suite(&child, depth + 1)?,
            }
        }
        if let Some(run) = attribute(suite, "name").unwrap_or_default().strip_prefix("ReFrame run ") {
            self.end_reframe_run(run, first);
        }
        Ok(())
    }

    /// ReFrame writes each retry of its failed cases as a suite, here the cases from `first` on, and the last try
    /// decides. A later run that has other cases too repeats the whole session, and then every failure stands.
    fn end_reframe_run(&mut self, run: &str, first: usize) {
        let cases = &mut self.cases.list;
        if run == "0" {
            let unpassed = cases.iter().enumerate().skip(first).filter(|(_, case)| case.status != CaseStatus::Passed);
            self.first_tries = unpassed.map(|(place, case)| (case.name.clone(), place)).collect();
            return;
        }
        let place_of = |case: &Case| self.first_tries.get(&case.name).copied().filter(|place| *place < first);
        let Some(places) = cases[first..].iter().map(place_of).collect::<Option<Vec<_>>>() else { return };
        for (place, retry) in places.into_iter().zip(cases.split_off(first)) {
            cases[place] = retry;
        }
        self.class_lengths.truncate(first);
        self.cases.insides.retain(|place, _| *place < first);
        self.without_ending.retain(|place| *place < first);
    }

    fn case(&mut self, case: &BytesStart, depth: usize) -> Result<(), Fault> {
        let mut failures = Vec::new();
        let mut skipped = None;
        let mut output = String::new();
        while let Some(child) = self.child()? {
            match &*tag(&child) {
                "failure" | "error" => failures.push(self.message(&child)?),
                "skipped" => skipped = Some(self.message(&child)?),
                "system-out" | "system-err" => output += &self.text()?,
                "testcase" if depth < MAX_DEPTH => self.case(&child, depth + 1)?,
                "testcase" | "testsuite" => self.suite(&child, depth + 1)?,
                // Among them <flakyFailure>, an earlier try of a case that then passed.
                _ => drop(self.text()?),
            }
        }
        let class = attribute(case, "classname")?;
        let name = attribute(case, "name")?;
        let state = attribute(case, "status")?.to_ascii_lowercase();
        let failure = failures.join("\n");
        // GoogleTest's own XML has a `result` too.
        let is_ctest = class == name && CTEST_STATES.contains(&&*state) && attribute(case, "result")?.is_empty();
        let ending = (is_ctest && state == "fail").then(|| Ending::parse(&failure));
        let failure = ending.as_ref().map_or(failure, |ending| ending.heading(&output));
        let (status, message) = match (&*state, skipped.as_deref()) {
            // Catch2 marks a failure that was allowed.
            (_, Some(why)) if why.contains("!mayfail") || why.contains("!shouldfail") => (CaseStatus::Skipped, why),
            _ if !failure.trim().is_empty() => (CaseStatus::Failed, &*failure),
            _ if !failures.is_empty() => (CaseStatus::Failed, &*output),
            (state, _) if FAILED_STATES.contains(&state) => (CaseStatus::Failed, &*output),
            // CTest writes a test that it could not start as skipped, though it counts it as failed.
            ("notrun", Some(why)) if class == name && !is_ctest_skip(why) => (CaseStatus::Failed, why),
            (_, Some(why)) => (CaseStatus::Skipped, why),
            ("notrun" | "disabled" | "skipped", None) => (CaseStatus::Skipped, ""),
            _ => (CaseStatus::Passed, ""),
        };
        let place = self.push(&class, &name, status, message)?;
        self.cases.list[place].millis = millis(&attribute(case, "time")?);
        if is_ctest {
            self.read_ctest_output(place, ending, &output);
        }
        Ok(())
    }

    /// The test has an `ending` if it ran and failed.
    fn read_ctest_output(&mut self, place: usize, ending: Option<Ending>, text: &str) {
        self.cases.list[place].nesting = Nesting::Program;
        if ending == Some(Ending::Unknown) {
            self.without_ending.push(place);
        }
        let mut output = self.cases.new_output();
        for line in text.lines() {
            // That is how CTest writes the start of a colour.
            let line = line.replace("[NON-XML-CHAR-0x1B]", "\x1b");
            output.add_line(&anstream::adapter::strip_str(&line).to_string());
        }
        self.cases.look_inside(place, ending.unwrap_or_default(), output);
    }

    /// Gives the case's place.
    fn push(&mut self, class: &str, name: &str, status: CaseStatus, message: &str) -> Result<usize, Fault> {
        let full_name = Case::full_name(class, name);
        self.cases.push(&full_name, status, message)?;
        // CTest gives a test's whole name as its class too, which leaves no class to take off.
        let after_class = full_name.strip_prefix(class).filter(|_| !class.is_empty());
        let bare = after_class.and_then(|rest| rest.strip_prefix("::").or(rest.strip_prefix(['.', ':'])));
        self.class_lengths.push(bare.map_or(0, |bare| full_name.len() - bare.len()));
        Ok(self.cases.list.len() - 1)
    }

    /// The next element inside the current one.
    fn child(&mut self) -> Result<Option<BytesStart<'a>>, Fault> {
        loop {
            match self.reader.read_event()? {
                Event::Start(child) => return Ok(Some(child)),
                Event::End(_) => return Ok(None),
                Event::Eof => return Err(cut_short().into()),
                _ => {}
            }
        }
    }

    /// An element's `message` and its text, without saying the same twice.
    fn message(&mut self, element: &BytesStart) -> Result<String, Fault> {
        let brief = attribute(element, "message")?;
        let text = self.text()?;
        Ok(if text.contains(brief.trim()) { text } else { format!("{brief}\n{}", text.trim()) })
    }

    /// All the text up to the end of the current element. Entities other than XML's own are errors, never expanded.
    fn text(&mut self) -> Result<String, Fault> {
        let mut text = String::new();
        let mut depth = 0_usize;
        loop {
            match self.reader.read_event()? {
                Event::Text(part) => text += &part,
                Event::CData(part) => text += &part,
                Event::GeneralRef(name) => text += &unescape(&format!("&{};", &*name))?,
                Event::Start(_) => depth += 1,
                Event::End(_) if depth == 0 => return Ok(text.replace("\r\n", "\n")),
                Event::End(_) => depth -= 1,
                Event::Eof => return Err(cut_short().into()),
                _ => {}
            }
        }
    }
}

fn is_ctest_skip(reason: &str) -> bool {
    reason.is_empty() || reason.starts_with("SKIP_") || reason == "Disabled"
}

fn tag(element: &BytesStart) -> String {
    element.local_name().as_ref().to_owned()
}

/// Empty when absent.
fn attribute(element: &BytesStart, name: &str) -> Result<String, Fault> {
    let Some(attribute) = element.try_get_attribute(name)? else { return Ok(String::new()) };
    Ok(unescape(&attribute.value)?.replace("\r\n", "\n"))
}
