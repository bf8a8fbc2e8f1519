//! The script that runs an attempt's steps, inside the sandbox if there is one.
//!
//! It exits 0 when all passed and 3 when a step did not, which leaves every other status to mean that the
//! script itself did not run. On descriptor 18 it writes notes: pairs of key and value, each ended by NUL.

use std::collections::BTreeMap;

use super::context::describes_the_round;
use super::filters;
use super::last_command::LastCommand;
use super::pieces::Pieces;
use super::quoting::{export, quote, quote_all};
use super::stages::{Stage, Stages};
use crate::config::Job;
use crate::model::{CaseId, Rerun, RerunWork};

const START: Pieces = Pieces(include_str!("attempt_start.sh"));
const RERUN: Pieces = Pieces(include_str!("rerun.sh"));

/// Beside the checkout: the variables and functions with which the last step began.
pub const SAVED_ENVIRONMENT: &str = "environment.sh";

/// Beside the checkout of a job with `rerun`: the folder with what a rerun needs to go on from a step.
pub const RESUMPTION: &str = "steps";

/// The name under which `rerun.run` runs.
pub const RERUN_STEP: &str = "rerun";

/// Where an attempt runs, in the paths of that host.
pub struct Placement<'a> {
    /// Holds `src` and `deps`.
    pub work: &'a str,
    pub cache: &'a str,
    pub executor_setup: Option<&'a str>,
}

/// Runs the job, or else the work of `rerun`.
pub fn attempt(
    job: &Job,
    rerun: Option<&Rerun>,
    variables: &BTreeMap<String, String>,
    placement: &Placement,
) -> String {
    let stages = Stages::new(job, variables, placement.executor_setup);
    let is_resumable = job.rerun.is_some() || rerun.is_some();
    let values = [
        ("WORK", &*quote(placement.work)),
        ("SECRET_NAMES", &quote_all(&job.secrets)),
        ("SAVED", SAVED_ENVIRONMENT),
        ("CACHE", &quote(placement.cache)),
    ];
    let mut script = START.filled("start", &values);
    if is_resumable {
        script += &RERUN.filled("define_mark", &[("FOLDER", RESUMPTION)]);
    }
    script += &stages.preamble;
    script += include_str!("saving.sh");
    script += include_str!("attempt.sh");
    if is_resumable {
        script += include_str!("resuming.sh");
    }
    let calls = Calls { job, stages: &stages, work: placement.work, is_resumable };
    script += &match rerun {
        None => calls.preparation() + &calls.steps_after(0),
        Some(rerun) => calls.rerun(rerun, variables),
    };
    script + "exit 0\n"
}

/// The file in [`RESUMPTION`] with the environment that the step at this position left.
pub fn environment_after(position: usize) -> String {
    format!("after-{position}.sh")
}

/// Writes the lines that run stages.
struct Calls<'a> {
    job: &'a Job,
    stages: &'a Stages,
    work: &'a str,
    is_resumable: bool,
}

impl Calls<'_> {
    fn preparation(&self) -> String {
        let mut text: String = self.stages.preparation.iter().map(run).collect();
        if !text.is_empty() {
            text += "note_modules\n";
        }
        text.extend(self.job.fingerprint.iter().map(|command| format!("note_fingerprint {}\n", quote(command))));
        text
    }

    fn steps_after(&self, done: usize) -> String {
        let filters: String = self.stages.before_each_step.iter().map(run).collect();
        let later = self.stages.steps.iter().zip(1..).skip(done);
        later.map(|(step, position)| filters.clone() + &self.step(step, position)).collect()
    }

    fn step(&self, step: &Stage, position: usize) -> String {
        if !self.is_resumable {
            return run(step);
        }
        format!("enter_step {position}\n{}leave_step\n", run(&self.watched(step)))
    }

    /// The step with what tells a rerun how it ended. Each of its lines keeps its number.
    fn watched(&self, step: &Stage) -> Stage {
        let inline = |piece: String| piece.replace('\n', " ");
        let mut text = step.text.clone();
        if let Some(LastCommand { start, programs }) = LastCommand::of(&text) {
            let file = format!("{}/{RESUMPTION}/last-command", self.work);
            let arguments = quote_all([file].into_iter().chain(programs));
            text.insert_str(start, &inline(RERUN.filled("mark", &[("ARGUMENTS", &arguments)])));
        }
        Stage { name: step.name.clone(), text: inline(RERUN.text("keep_on_failure")) + &text }
    }

    fn rerun(&self, rerun: &Rerun, variables: &BTreeMap<String, String>) -> String {
        let position = rerun.step;
        let lease = variables.iter().filter(|(name, _)| !describes_the_round(name));
        let lease = quote_all(lease.map(|(name, value)| format!("{name}={value}")));
        let restore = |file: String| RERUN.filled("restore", &[("FILE", &file), ("VARIABLES", &lease)]);
        let step = position.checked_sub(1).and_then(|index| self.stages.steps.get(index));
        match (&rerun.work, step, &self.job.rerun) {
            (RerunWork::Cases(cases), Some(_), Some(command)) => {
                restore(environment_after(position)) + &self.sample(&command.run, cases)
            }
            (RerunWork::Step, Some(step), _) => restore(format!("before-{position}.sh")) + &self.step(step, position),
            (RerunWork::LaterSteps { .. }, Some(_), _) => {
                restore(environment_after(position)) + &self.steps_after(position)
            }
            _ => format!("echo 'the job has no step {position}, or no rerun'; exit 1\n"),
        }
    }

    /// It changes none of the saved environments.
    fn sample(&self, command: &str, cases: &[CaseId]) -> String {
        let naming = Stage::unnamed(naming_of(cases, |_| true)).call(" 18>&-");
        let sample = self.watched(&Stage::named(RERUN_STEP, command)).call(" 18>&-");
        format!("note step {RERUN_STEP}\n{naming}\nenter_step\n{sample}\n")
    }
}

/// Shell that names the cases for `rerun.run`, in those of the variables that are wanted.
pub fn naming_of(cases: &[CaseId], is_wanted: impl Fn(&str) -> bool) -> String {
    let mut text = export(filters::variables(cases).into_iter().filter(|(name, _)| is_wanted(name)));
    if is_wanted("AUTOTESTER_CASES_FILE") {
        let lines = filters::listed_names(cases).into_iter().map(|name| name.replace(['\n', '\r'], " "));
        text += &RERUN.filled("cases_file", &[("NAMES", &quote_all(lines))]);
    }
    text
}

fn run(stage: &Stage) -> String {
    let begin: String = stage.name.iter().map(|name| format!("begin {}\n", quote(name))).collect();
    format!("{begin}{}\n", stage.call(" 18>&-"))
}
