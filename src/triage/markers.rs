//! Reads the lines with which GoogleTest, CTest and Meson say that a test starts or ends.

/// Every marker holds one of these.
pub const WORDS: [&str; 19] = [
    "[ RUN ",
    "OK ]",
    "FAILED  ]",
    "SKIPPED ]",
    "  Start",
    "  Passed",
    "*Failed",
    "*Timeout",
    "*Exception",
    "*Not Run",
    "*Skipped",
    "Test command:",
    "% tests passed",
    " FAIL  ",
    " ERROR  ",
    "TIMEOUT",
    "Summary of Failures",
    "Full log written",
    "==> step",
];

/// Whether a raw line surely says that a test starts or has passed. A log may have millions of those, so this is
/// quick, and knows only their plainest form.
pub fn is_routine(raw: &[u8]) -> bool {
    let before_time =
        |line| <[u8]>::strip_suffix(line, b" sec\n").and_then(|rest| rest.get(..rest.len().checked_sub(8)?));
    // Colour codes may come first.
    let holds = |marker: &[u8; 12]| raw.windows(marker.len()).take(16).any(|part| part == marker);
    holds(b"[ RUN      ]")
        || holds(b"[       OK ]")
        || before_time(raw).is_some_and(|rest| rest.ends_with(b".   Passed"))
}

/// How a test that did not pass came to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Failed,
    /// With the harness's word for how, such as `SegFault`.
    Crashed(String),
    TimedOut,
    /// It crashed or timed out.
    Unknown,
}

impl Ending {
    /// The first line of the message of a case that never ended, or of a CTest test that did not end well.
    pub fn stated_in(line: &str) -> Option<Self> {
        match line {
            "timed out" | "Timeout" => Some(Self::TimedOut),
            "crashed: Failed" => Some(Self::Failed),
            "crashed or timed out" => Some(Self::Unknown),
            _ => {
                line.strip_prefix("crashed: ").or(line.strip_prefix("Exception: ")).map(|how| Self::Crashed(how.into()))
            }
        }
    }
}

/// CTest's number for a test, which `ctest -V` puts before each line of its output.
pub type TestNumber = u32;

pub enum Marker<'a> {
    CaseStarts(&'a str),
    CasePassed,
    CaseFailed,
    ProgramStarts(TestNumber, &'a str),
    /// CTest shows all output as it comes.
    Verbose,
    ProgramPassed(TestNumber),
    /// Its output may follow. Meson's tests have no number.
    ProgramFailed(Option<TestNumber>, &'a str, Ending),
    /// The harness or the job's step has ended.
    RunEnds,
}

impl<'a> Marker<'a> {
    pub fn of(line: &'a str) -> Option<Self> {
        let line = line.trim_start();
        let ends_run = || {
            ["Summary of Failures:", "Full log written to ", "==> step: "].iter().any(|start| line.starts_with(start))
                || line.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with("% tests passed")
        };
        Self::of_googletest(line)
            .or_else(|| Self::of_ctest(line))
            .or_else(|| Self::of_meson(line))
            .or_else(|| ends_run().then_some(Self::RunEnds))
    }

    /// A case that prints no final LF pushes its marker along the line.
    fn of_googletest(line: &'a str) -> Option<Self> {
        line.match_indices('[').find_map(|(at, _)| match line[at..].split_at_checked("[ RUN      ] ".len())? {
            // Other harnesses borrow the marker, and not the name's form.
            ("[ RUN      ] ", name) if !name.contains(' ') => Some(Self::CaseStarts(name)),
            ("[       OK ] " | "[  SKIPPED ] ", _) => Some(Self::CasePassed),
            ("[  FAILED  ] ", _) => Some(Self::CaseFailed),
            _ => None,
        })
    }

    fn of_ctest(line: &'a str) -> Option<Self> {
        let numbered = |text: &'a str| {
            let (number, rest) = text.split_once(':')?;
            Some((number.trim_start().parse().ok()?, rest.trim_start()))
        };
        if let Some(rest) = line.strip_prefix("Start ") {
            return numbered(rest).map(|(number, name)| Self::ProgramStarts(number, name));
        }
        if line.starts_with("Test command: ") {
            return Some(Self::Verbose);
        }
        let (_, rest) = line.split_once('#').filter(|(before, _)| before.trim_end().ends_with("Test"))?;
        let (number, rest) = numbered(rest.strip_suffix(" sec")?)?;
        let rest = rest.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | ' '));
        if rest.ends_with(" Passed") || rest.ends_with("***Skipped") || rest.ends_with("(Disabled)") {
            return Some(Self::ProgramPassed(number));
        }
        let (before, after) = rest.rsplit_once("***")?;
        // `name ....Subprocess aborted***Exception:` or `name ....***Exception: SegFault`
        let (name, how) = before.rsplit_once(" .").unwrap_or((before, ""));
        let ending = match after.strip_prefix("Exception:") {
            Some(signal) => Ending::Crashed([how.trim_start_matches('.'), signal.trim()].concat()),
            None if after.starts_with("Timeout") => Ending::TimedOut,
            None => Ending::Failed,
        };
        Some(Self::ProgramFailed(Some(number), name.trim_end(), ending))
    }

    /// `3/4 name FAIL 0.04s killed by signal 11 SIGSEGV`
    fn of_meson(line: &'a str) -> Option<Self> {
        let (count, rest) = line.split_once(' ')?;
        count.split_once('/')?.1.parse::<u32>().ok()?;
        if let Some((name, _)) = rest.split_once(" TIMEOUT ") {
            return Some(Self::ProgramFailed(None, name.trim(), Ending::TimedOut));
        }
        let (name, why) = rest.split_once(" FAIL ").or_else(|| rest.split_once(" ERROR "))?;
        let signal = why.split_once("killed by ").map(|(_, signal)| Ending::Crashed(signal.to_owned()));
        Some(Self::ProgramFailed(None, name.trim(), signal.unwrap_or(Ending::Failed)))
    }
}
