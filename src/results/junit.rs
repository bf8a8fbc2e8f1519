//! JUnit XML in its many dialects. Only cases count, since the totals in headers lie.

use std::error::Error;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::contents::{Cases, Results};
use super::error::ResultsError;
use crate::model::{Case, CaseStatus};

/// Tools nest suites a few deep; the limit keeps a file from exhausting the stack.
const MAX_DEPTH: usize = 64;

/// The values of a case's `status` that mean failure, even without a `<failure>`.
const FAILED_STATES: [&str; 10] =
    ["fail", "failed", "failure", "error", "errored", "timeout", "timedout", "crashed", "aborted", "broken"];

type Fault = Box<dyn Error>;

pub(super) fn read(text: &str) -> Result<Results, ResultsError> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut report = JunitReader { reader, cases: Cases::default(), class_lengths: Vec::new() };
    match report.roots().map_err(|fault| fault.downcast::<ResultsError>()) {
        Ok(()) => Ok(Results { class_lengths: report.class_lengths, ..report.cases.into() }),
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
        Ok(())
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
        self.push(&class, &name, status, message)
    }

    fn push(&mut self, class: &str, name: &str, status: CaseStatus, message: &str) -> Result<(), Fault> {
        let full_name = Case::full_name(class, name);
        self.cases.push(&full_name, status, message)?;
        // CTest gives a test's whole name as its class too, which leaves no class to take off.
        let after_class = full_name.strip_prefix(class).filter(|_| !class.is_empty());
        let bare = after_class.and_then(|rest| rest.strip_prefix("::").or(rest.strip_prefix(['.', ':'])));
        self.class_lengths.push(bare.map_or(0, |bare| full_name.len() - bare.len()));
        Ok(())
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
