//! How a CTest test that failed came to its end.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// The JUnit of CTest 3.25 does not say.
    #[default]
    Unknown,
    /// By its exit status.
    Failed,
    Timeout,
    /// With CTest's word for the signal.
    Crash(String),
    /// In CTest's words, such as that its output matched a regular expression.
    Other(String),
}

impl Ending {
    /// From the words on CTest's console, or from the `message` in its JUnit.
    pub fn parse(words: &str) -> Self {
        if let Some((before, after)) = words.split_once("Exception:") {
            return Self::Crash(format!("{}{after}", before.trim_end_matches('*')).trim().to_owned());
        }
        match words.trim() {
            "" => Self::Unknown,
            "Failed" => Self::Failed,
            "SEGFAULT" => Self::Crash("SegFault".into()),
            "ILLEGAL" => Self::Crash("Illegal".into()),
            "INTERRUPT" => Self::Crash("Interrupt".into()),
            "NUMERICAL" => Self::Crash("Numerical".into()),
            signal if ["Subprocess ", "Child ", "Bus error", "SIG"].iter().any(|start| signal.starts_with(start)) => {
                Self::Crash(signal.into())
            }
            timeout if timeout.starts_with("Timeout") => Self::Timeout,
            other => Self::Other(other.into()),
        }
    }

    /// Whether a failed case inside the test is enough to explain it.
    pub(super) fn follows_from_a_failed_case(&self) -> bool {
        match self {
            Self::Unknown | Self::Failed => true,
            Self::Timeout | Self::Crash(_) => false,
            Self::Other(words) => words.contains("Required regular expression") || words.contains("FAIL"),
        }
    }

    /// What became of the inner case that was running.
    pub(super) fn of_unfinished_case(&self) -> String {
        match self {
            Self::Unknown => "crashed or timed out".into(),
            Self::Timeout => "timed out".into(),
            Self::Crash(signal) => format!("crashed: {signal}"),
            Self::Failed | Self::Other(_) => "crashed: Failed".into(),
        }
    }

    /// The test's `output`, under what the console says of an ending that is not the ordinary one.
    pub fn heading(&self, output: &str) -> String {
        match self {
            Self::Failed if output.trim().is_empty() => "Failed".into(),
            Self::Unknown | Self::Failed => output.into(),
            Self::Timeout => format!("Timeout\n{output}"),
            Self::Crash(signal) => format!("Exception: {signal}\n{output}"),
            Self::Other(words) => format!("{words}\n{output}"),
        }
    }
}
