//! A trial is a job without its steps, code, secrets and devices. This says what it keeps, and what its end means.

use std::time::Duration;

use super::finding::{Fault, Finding, Note, works};
use crate::config::{ExecutorKind, ExecutorSettings, Globs, Job, Retry, Step};
use crate::executor::{Collected, Exit};
use crate::model::{Alias, JobName};

/// Slurm grants no less.
const SHORTEST: Duration = Duration::from_secs(60);
/// Where no scheduler sees the limit, it only ends a trial that `doctor` has lost sight of.
const LONGEST: Duration = Duration::from_secs(600);
/// Short enough for a gap in a busy cluster's schedule.
const BRIEF_MINUTES: u64 = 2;
const MOST_NAMES: usize = 4;

/// Stands for all the jobs that are placed and prepared alike.
pub struct Trial {
    pub job: Job,
    pub alias: Alias,
    pub names: Vec<JobName>,
    /// What must be equal for two jobs to share it.
    likeness: Job,
    setup: Setup,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Setup {
    /// It needs only the machine, so its failure is a fault.
    Independent,
    /// It may use the checkout, a secret or something else that a trial lacks.
    Dependent,
    /// The job leases a device, so its own setup might disturb one that another job holds.
    LeftOut,
}

/// How a trial went.
pub enum Outcome {
    Ended {
        exit: Exit,
        collected: Box<Collected>,
        last_lines: String,
    },
    Refused(String),
    Unreached(String),
    /// It was still queued, with the executor's reason, and was cancelled.
    Waited(Option<String>),
    /// It still ran, and was cancelled.
    Unfinished,
}

/// One trial for each distinct way in which these jobs are placed and prepared.
pub fn distinct<'a>(jobs: impl Iterator<Item = (&'a Alias, &'a Job)>, executor: &ExecutorSettings) -> Vec<Trial> {
    let mut trials: Vec<Trial> = Vec::new();
    for trial in jobs.map(|(alias, job)| Trial::of(job, alias, executor)) {
        match trials.iter_mut().find(|known| known.is_like(&trial)) {
            Some(known) if known.names.contains(&trial.job.name) => {}
            Some(known) => known.names.extend(trial.names),
            None => trials.push(trial),
        }
    }
    trials
}

impl Trial {
    fn of(real: &Job, alias: &Alias, executor: &ExecutorSettings) -> Self {
        let is_slurm = matches!(executor.kind, ExecutorKind::Slurm(_));
        let job = Job {
            setup: real.setup.clone().filter(|_| real.device.is_none()),
            timeout: if is_slurm { real.timeout.max(SHORTEST) } else { LONGEST },
            ..emptied(real)
        };
        let setups = executor.host().and_then(|host| host.setup.as_deref()).into_iter().chain(job.setup.as_deref());
        let setups = Vec::from_iter(setups).join("\n");
        let setup = if job.setup != real.setup {
            Setup::LeftOut
        } else if may_need_more(&setups, real, alias) {
            Setup::Dependent
        } else {
            Setup::Independent
        };
        let mut likeness = Job { name: "".into(), ..job.clone() };
        likeness.env.retain(|name, _| setups.contains(name) || name.contains("MODULE") || name.starts_with("LMOD"));
        Self { names: vec![job.name.clone()], alias: alias.clone(), job, likeness, setup }
    }

    fn is_like(&self, other: &Self) -> bool {
        // Jenkins' parameters are named after the repository.
        let has_same_parameters = self.job.jenkins.is_none() || self.alias == other.alias;
        self.likeness == other.likeness && self.setup == other.setup && has_same_parameters
    }

    /// The same with a time limit that lets it pass the queue, whatever its `args` say.
    pub fn brief(&self) -> Job {
        let mut job = Job { timeout: Duration::from_secs(60 * BRIEF_MINUTES), ..self.job.clone() };
        job.slurm.args.push(format!("--time={BRIEF_MINUTES}"));
        job
    }

    fn titled(&self, text: &str) -> String {
        let shown = Vec::from_iter(self.names.iter().take(MOST_NAMES).map(JobName::as_str)).join(", ");
        match self.names.len().saturating_sub(MOST_NAMES) {
            0 => format!("{shown}: {text}"),
            more => format!("{shown} and {more} more: {text}"),
        }
    }

    pub fn works(&self, what: &str) -> Finding {
        works(self.titled(what))
    }

    pub fn untried(&self, why: &str) -> Finding {
        Ok(Note::NotTried(self.titled(why)))
    }

    pub fn fault(&self, what: &str) -> Finding {
        Err(Fault::plain(self.titled(what)))
    }

    /// `why_stopped` ends a sentence about a trial that was cancelled.
    pub fn finding(&self, outcome: Outcome, why_stopped: &str) -> Finding {
        match outcome {
            Outcome::Ended { exit, collected, last_lines } => self.ended(exit, &collected, &last_lines),
            Outcome::Refused(why) => self.fault(&why),
            Outcome::Unreached(why) => self.untried(&format!("the executor takes no trial now ({why})")),
            Outcome::Waited(reason) => {
                let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
                self.untried(&format!("its request is taken, but the trial was still queued{reason} {why_stopped}"))
            }
            Outcome::Unfinished => self.untried(&format!("the trial started, but had not ended {why_stopped}")),
        }
    }

    fn ended(&self, exit: Exit, collected: &Collected, last_lines: &str) -> Finding {
        let place = collected.environment.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
        let failed = format!("a trial failed{place} in `{}`", collected.last_step.as_deref().unwrap_or("setup"));
        match (exit, self.setup) {
            (Exit::Success, Setup::LeftOut) => {
                self.works(&format!("a trial ran{place}; its own setup was not run, since it may use a device"))
            }
            (Exit::Success, _) => self.works(&format!("a trial ran{place}")),
            (Exit::Lost(why), _) => self.fault(&why),
            (Exit::UnhealthyNode { node, output }, _) => {
                self.fault(&format!("{node} fails its health check: {output}"))
            }
            (Exit::TimedOut, _) => self.untried(&format!("the trial started{place}, but its setup ran out of time")),
            (Exit::Failure { .. }, Setup::Independent) => Err(Fault::new(
                self.titled(&format!("{failed}:\n{last_lines}")),
                "correct `setup` or `modules`; in a sandbox, what they read outside the system's folders needs `binds`",
            )),
            (Exit::Failure { .. }, Setup::Dependent) => self.untried(&format!(
                "{failed}, perhaps only because it has no checkout, dependencies or secrets:\n{last_lines}"
            )),
            (Exit::Failure { .. }, Setup::LeftOut) => self.untried(&format!(
                "{failed}, perhaps only because its own setup was not run, since it may use a device:\n{last_lines}"
            )),
        }
    }
}

/// The job with one step that does nothing, and with only what says where it runs and how it is prepared.
fn emptied(job: &Job) -> Job {
    Job {
        steps: vec![Step { name: "trial".into(), run: ":".into() }],
        matrix: Default::default(),
        results: Vec::new(),
        fail_on: None,
        disabled_tests: Vec::new(),
        logs: Globs::default(),
        artifacts: Globs::default(),
        cache: Vec::new(),
        fingerprint: Vec::new(),
        secrets: Vec::new(),
        device: None,
        needs: Vec::new(),
        paths: Globs::default(),
        paths_ignore: Globs::default(),
        required: true,
        on: Vec::new(),
        schedule: None,
        retry: Retry { after: Duration::ZERO, times: 0 },
        controls: false,
        submodules: false,
        dependencies: Vec::new(),
        labels: None,
        history: false,
        checkout: true,
        queue_timeout: None,
        ..job.clone()
    }
}

/// A guess from the shell's text, which errs towards yes, since a doubt is no fault.
fn may_need_more(setup: &str, job: &Job, alias: &Alias) -> bool {
    let aliases = job.dependencies.iter().map(|dependency| &dependency.alias).chain([alias]);
    let variables = aliases.map(|alias| format!("{alias}_")).chain(job.secrets.iter().cloned());
    let others = ["AUTOTESTER_", "PULLREQUESTNUM", "PR_LABELS", "PWD", "pwd", "git ", "make", "cd "].map(String::from);
    // A module's name looks like a relative path.
    let commands = setup.split(['\n', ';', '&']).filter(|command| !command.trim_start().starts_with("module load "));
    let words = commands.flat_map(|command| {
        command
            .trim_start()
            .trim_start_matches(". ")
            .split(|letter: char| letter.is_whitespace() || "=:\"'<>".contains(letter))
    });
    let mut relative_paths = words.filter(|word| word.contains(['/', '.']) && !word.starts_with(['/', '$', '~']));
    variables.chain(others).any(|word| setup.contains(&word)) || relative_paths.next().is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::script::tests::job;

    #[test]
    fn a_setup_that_names_only_the_machine_is_independent() {
        let job = Job { secrets: vec!["LICENSE".into()], ..job(&[]) };
        let is_dependent = |setup| may_need_more(setup, &job, &"KERNELS".into());
        for setup in [". /opt/env.sh", "module use $HOME/m; module load gcc/12.1", "export PATH=/opt/bin:$PATH"] {
            assert!(!is_dependent(setup), "{setup}");
        }
        for setup in [". ci/env.sh", "spack env activate .", "module use $PWD/m", "login $LICENSE", "ls $KERNELS_PATH"]
        {
            assert!(is_dependent(setup), "{setup}");
        }
    }
}
