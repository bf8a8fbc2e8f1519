//! The script that runs an attempt's steps, inside the sandbox if there is one.
//!
//! It exits 0 when all passed and 3 when a step did not, which leaves every other status to mean that the
//! script itself did not run. On descriptor 18 it writes notes: pairs of key and value, each ended by NUL.

use std::collections::BTreeMap;

use super::pieces::Pieces;
use super::quoting::{quote, quote_all};
use super::stages::{Stage, Stages};
use crate::config::Job;

const START: Pieces = Pieces(include_str!("attempt_start.sh"));

/// Beside the checkout: the variables and functions with which the last step began.
pub const SAVED_ENVIRONMENT: &str = "environment.sh";

/// Where an attempt runs, in the paths of that host.
pub struct Placement<'a> {
    /// Holds `src` and `deps`.
    pub work: &'a str,
    pub cache: &'a str,
    pub executor_setup: Option<&'a str>,
}

pub fn attempt(job: &Job, variables: &BTreeMap<String, String>, placement: &Placement) -> String {
    let stages = Stages::new(job, variables, placement.executor_setup);
    let values = [
        ("WORK", &*quote(placement.work)),
        ("SECRET_NAMES", &quote_all(&job.secrets)),
        ("SAVED", SAVED_ENVIRONMENT),
        ("CACHE", &quote(placement.cache)),
    ];
    let mut script = START.filled("start", &values);
    script += &stages.preamble;
    script += include_str!("attempt.sh");
    script.extend(stages.preparation.iter().map(run));
    if !stages.preparation.is_empty() {
        script += "note_modules\n";
    }
    script.extend(job.fingerprint.iter().map(|command| format!("note_fingerprint {}\n", quote(command))));
    script.extend(stages.steps.iter().map(run));
    script + "exit 0\n"
}

fn run(stage: &Stage) -> String {
    let begin: String = stage.name.iter().map(|name| format!("begin {}\n", quote(name))).collect();
    format!("{begin}{}\n", stage.call(" 18>&-"))
}
