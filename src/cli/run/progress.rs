//! Tells on standard error how a run goes: a line for each step of preparing and for each result,
//! and on a terminal a bar of what runs.

use std::collections::HashMap;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::model::{Attempt, AttemptId, Round, RoundJob};
use crate::view::{self, RerunSide};

/// A step of preparing, in the columns of the results that follow.
pub fn tell(doing: &str, what: &str) {
    eprintln!("{doing:<9} {}", what.replace(char::is_control, " "));
}

pub struct Progress {
    /// Draws nothing when standard error is no terminal.
    bar: ProgressBar,
    told: HashMap<AttemptId, String>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {pos}/{len} jobs, {elapsed}  {wide_msg}")
            .expect("the template is fixed");
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(120));
        Self { bar, told: HashMap::new() }
    }

    pub fn show(&mut self, round: &Round) {
        for job in &round.jobs {
            let mut attempts = Vec::from_iter(job.attempts.iter().chain(&job.samples));
            attempts.sort_by_key(|attempt| attempt.id);
            for attempt in attempts.into_iter().filter(|attempt| attempt.state.has_ended() || attempt.note.is_some()) {
                let line = line_of(job, attempt);
                if self.told.insert(attempt.id, line.clone()).as_ref() != Some(&line) {
                    self.bar.suspend(|| eprintln!("{line}"));
                }
            }
        }
        let running = round.jobs.iter().filter(|job| job.state().holds_a_slot());
        self.bar.set_message(Vec::from_iter(running.map(|job| job.card.name.as_str())).join(", "));
        self.bar.set_length(round.jobs.len() as u64);
        self.bar.set_position(round.jobs.iter().filter(|job| crate::policy::is_final(job)).count() as u64);
    }
}

fn line_of(job: &RoundJob, attempt: &Attempt) -> String {
    let is_so_far = |other: &&Attempt| other.id <= attempt.id;
    let title = attempt.rerun.as_ref().map(|rerun| view::rerun_title(rerun, RerunSide::of(attempt)));
    let which = match (title, view::tries(job).filter(is_so_far).count()) {
        (Some(title), _) if attempt.is_sample() => {
            format!(" (sample {}, a {title})", job.samples.iter().filter(is_so_far).count())
        }
        (Some(title), _) => format!(" ({title})"),
        (None, 0 | 1) => String::new(),
        (None, number) => format!(" (attempt {number})"),
    };
    let note = attempt.note.as_ref().map_or(String::new(), |note| format!(": {note}"));
    format!("{:<9} {}{which}{note}", attempt.state.shown(), job.card.name).replace(char::is_control, " ")
}
