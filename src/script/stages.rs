//! The pieces that an attempt's script and its reproducer share: how a step runs, and which ones do.

use std::collections::BTreeMap;

use super::pieces::Pieces;
use super::quoting::{export, here_document, quote, quote_all};
use crate::config::Job;
use crate::model::STEP_MARKER;

const SHELL: Pieces = Pieces(include_str!("stages.sh"));
const DISABLED_FILTERS: Pieces = Pieces(include_str!("disabled_filters.sh"));

/// A piece of shell that runs as a step. One without a name leaves no mark in the log.
#[derive(Clone)]
pub struct Stage {
    pub name: Option<String>,
    pub text: String,
}

impl Stage {
    pub fn named(name: &str, text: &str) -> Self {
        Self { name: Some(name.to_owned()), text: text.to_owned() }
    }

    pub fn unnamed(text: impl Into<String>) -> Self {
        Self { name: None, text: text.into() }
    }

    /// The call of `step`, without a line end.
    pub fn call(&self, redirections: &str) -> String {
        let text = self.text.trim_end_matches('\n');
        let input =
            if text.contains(['\n', '\'']) { here_document("END", text) } else { format!("<<<{}", quote(text)) };
        let name = self.name.iter().map(|name| format!(" {}", quote(name))).collect::<String>();
        format!("step{name}{redirections} {input}")
    }
}

/// A job as shell. It starts in the checkout, with `$work` naming the folder above.
pub struct Stages {
    /// Variables and functions, ready for the first stage. Those defined before it reach the steps too.
    pub preamble: String,
    /// Setup, modules and the job's `env`.
    pub preparation: Vec<Stage>,
    /// Makes the filters of disabled tests anew, since any step may generate their lists.
    pub before_each_step: Option<Stage>,
    pub steps: Vec<Stage>,
}

impl Stages {
    /// `$AUTOTESTER_EXPORTS`, and for a job with caches `$AUTOTESTER_CACHE`, must be exported before the preamble.
    pub fn new(job: &Job, variables: &BTreeMap<String, String>, executor_setup: Option<&str>) -> Self {
        let setups = executor_setup.into_iter().chain(job.setup.as_deref());
        let mut preparation: Vec<_> = setups.map(|text| Stage::named("setup", text)).collect();
        if !job.modules.is_empty() {
            let load = SHELL.filled("load_modules", &[("MODULES", &quote_all(&job.modules))]);
            preparation.push(Stage::named("modules", &load));
        }

        let mut preamble = export(variables) + &places(job);
        let env = export(job.env.iter().filter(|(name, _)| !variables.contains_key(*name)));
        if preparation.is_empty() || env.is_empty() {
            preamble += &env;
        } else {
            // Setup may read the job's values, but neither it nor a module overrides them.
            preamble += &SHELL.filled("job_env", &[("EXPORT", env.trim_end())]);
            preparation.push(Stage::unnamed("job_env"));
        }

        let steps = Vec::from_iter(job.steps.iter().map(|step| Stage::named(&step.name, &step.run)));
        let texts = preparation.iter().chain(&steps).map(|stage| &stage.text);
        if texts.chain(job.rerun.iter().map(|rerun| &rerun.run)).any(|text| text.contains("module ")) {
            preamble += &SHELL.text("find_module");
        }
        let mut before_each_step = None;
        if !job.disabled_tests.is_empty() {
            preamble += &DISABLED_FILTERS.text("disabled_filters");
            let lists = quote_all(&job.disabled_tests);
            before_each_step = Some(Stage::unnamed(format!("autotester_disabled_filters {lists}")));
        }
        preamble += &SHELL.filled("step", &[("MARKER", STEP_MARKER)]);
        Self { preamble, preparation, before_each_step, steps }
    }
}

/// The variables that name folders.
fn places(job: &Job) -> String {
    let path = |alias| SHELL.filled("dependency_path", &[("ALIAS", &quote(alias))]);
    let mut text: String = job.dependencies.iter().map(|dependency| path(dependency.alias.as_str())).collect();
    if job.cache.iter().any(|name| name == "ccache") {
        text += &SHELL.text("ccache");
    }
    text
}
