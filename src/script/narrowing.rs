//! Changes a failed step so that it goes straight to the failure. A step that cannot be seen through stays whole.

use super::attempt::{RERUN_STEP, naming_of};
use super::filters;
use super::last_command::hides_commands;
use super::plain_step::{self, Command, Joint};
use super::quoting::{export, quote};
use crate::config::{Job, Step};
use crate::model::{AttemptReport, CaseId};

/// More would make a long filter, and show no more.
const MOST_CASES: usize = 10;

/// Programs that run the rest of their words as a command.
const LAUNCHERS: [&str; 7] = ["env", "mpiexec", "mpirun", "nice", "srun", "timeout", "xvfb-run"];

/// With one of these CTest does more than run the tests that it is asked for.
const CTEST_MODES: [&str; 5] = ["--", "-S", "--script", "--build-and-test", "--rerun-failed"];

/// What failed in an attempt.
#[derive(Default)]
pub struct Failure<'a> {
    /// Absent if only the results failed.
    pub step: Option<&'a str>,
    pub cases: Vec<CaseId>,
    /// What the build tool was making.
    pub target: Option<&'a str>,
}

impl<'a> Failure<'a> {
    pub fn of(report: &'a AttemptReport) -> Self {
        Self {
            step: report.failed_step.as_ref().map(|step| step.name.as_str()),
            cases: report.failed_cases.iter().take(MOST_CASES).map(|failed| failed.case.id()).collect(),
            target: report.failed_target.as_deref(),
        }
    }

    /// The index of the step that failed, or of the last if only cases did. Absent if it was none of the job's steps.
    pub fn step_index(&self, job: &Job) -> Option<usize> {
        match self.step {
            Some(name) => job.steps.iter().position(|step| step.name == name),
            None => job.steps.len().checked_sub(1).filter(|_| !self.cases.is_empty()),
        }
    }

    /// The job with only the steps that lead to the failure, in a workspace where nothing is built yet.
    pub fn way_there(&self, job: &Job) -> Job {
        let Some(index) = self.step_index(job) else { return job.clone() };
        let Step { name, run } = &job.steps[index];
        let mut steps = job.steps[..index].to_vec();
        let rerun = self.rerun(job).zip(before_tests(run));
        let kept = rerun.as_ref().map_or(run.as_str(), |(_, before)| before);
        if !kept.trim().is_empty() {
            steps.push(Step { name: name.clone(), run: self.narrowed(kept) });
        }
        steps.extend(rerun.map(|(run, _)| Step { name: RERUN_STEP.to_owned(), run }));
        Job { steps, ..job.clone() }
    }

    /// The job's `rerun.run` for the failed cases, after the variables that it names, or all if it names none.
    pub fn rerun(&self, job: &Job) -> Option<String> {
        let run = &job.rerun.as_ref().filter(|_| !self.cases.is_empty())?.run;
        let named = naming_of(&self.cases, |variable| run.contains(variable));
        Some(if named.is_empty() { naming_of(&self.cases, |_| true) } else { named } + run)
    }

    /// The step for just the failed cases or target.
    pub fn narrowed(&self, step: &str) -> String {
        let commands = plain_step::commands(step).unwrap_or_default();
        let mut text = step.to_owned();
        let mut insertions = Vec::from_iter(self.target.and_then(|target| choice_of_target(&commands, target)));
        insertions.extend(commands.iter().filter_map(|command| self.choice_of_cases(command)));
        insertions.sort();
        for (at, words) in insertions.iter().rev() {
            text.insert_str(*at, &format!(" {words}"));
        }
        let are_inside = commands.iter().any(is_plain_ctest) && self.cases.iter().all(|case| case.within().is_some());
        let inner_filter = filters::gtest(&self.cases).filter(|_| are_inside);
        export(inner_filter.map(|filter| ("GTEST_FILTER", filter))) + &text
    }

    /// Words for the end of a command that runs tests. Of two equal options, both programs obey the last.
    fn choice_of_cases(&self, command: &Command) -> Option<(usize, String)> {
        let is_plain = |case: &CaseId| case.nesting.is_plain();
        let words = if self.cases.is_empty() {
            return None;
        } else if is_plain_ctest(command) && !self.cases.iter().any(is_plain) {
            // The cases may be those of another command of the step.
            let leniency = if command.mentions(&["--no-tests=error"]) { " --no-tests=ignore" } else { "" };
            format!("-R {}{leniency}", quote(filters::ctest(&self.cases)))
        } else if is_gtest(command) && self.cases.iter().all(is_plain) {
            format!("--gtest_filter={}", quote(filters::gtest(&self.cases)?))
        } else {
            return None;
        };
        Some((command.words.last()?.end, words))
    }
}

/// The step up to its last run of tests, or else up to its last command. Absent if that may build something too.
fn before_tests(step: &str) -> Option<String> {
    let commands = plain_step::commands(step)?;
    let tests = commands.iter().rposition(|command| is_plain_ctest(command) || is_gtest(command));
    let up_to_tests = &commands[..=tests.or(commands.len().checked_sub(1))?];
    let pipeline = &up_to_tests[up_to_tests.iter().rposition(|command| command.joint != Joint::Pipe)?..];
    let end = if pipeline[0].joint == Joint::And { ":" } else { "" };
    (!pipeline.iter().any(hides_commands)).then(|| format!("{}{end}", &step[..pipeline[0].start]))
}

fn is_plain_ctest(command: &Command) -> bool {
    let is_launcher = command.program().is_some_and(|program| LAUNCHERS.contains(&program.as_str()));
    let runs_ctest = command.program().as_deref() == Some("ctest") || is_launcher && command.mentions(&["ctest"]);
    runs_ctest && !command.mentions(&CTEST_MODES)
}

fn is_gtest(command: &Command) -> bool {
    command.texts().any(|word| word.trim_start_matches(['"', '\'']).starts_with("--gtest_"))
}

/// Words that make the step's one build command build only the target. Absent if it chooses its own.
fn choice_of_target(commands: &[Command], target: &str) -> Option<(usize, String)> {
    let builds = |command: &&Command| match command.program().as_deref() {
        Some("cmake") => command.texts().nth(1) == Some("--build"),
        program => matches!(program, Some("make" | "gmake" | "ninja")),
    };
    let [command] = Vec::from_iter(commands.iter().filter(builds))[..] else { return None };
    if command.program()? == "cmake" {
        let has_own = command.texts().any(|word| word == "-t" || word.starts_with("--target"));
        // What follows `--` is the build tool's.
        let last_of_cmake = command.words.iter().take_while(|word| word.text != "--").last()?;
        return (!has_own).then(|| (last_of_cmake.end, format!("--target {}", quote(target))));
    }
    let is_option = |(before, word): (&str, &str)| {
        let is_value = match before {
            "-C" | "-f" => true,
            "-j" | "-k" | "-l" => !word.starts_with(char::is_alphabetic),
            _ => false,
        };
        is_value || word.starts_with('-') || word.contains('=')
    };
    let has_no_goal = command.texts().zip(command.texts().skip(1)).all(is_option);
    has_no_goal.then_some((command.words.last()?.end, quote(target)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::RerunCommand;
    use crate::model::Nesting;
    use crate::script::tests::job;

    fn of_case(nesting: Nesting) -> Failure<'static> {
        Failure { step: Some("s1"), cases: vec![CaseId { name: "A.b".into(), nesting }], target: None }
    }

    /// Each step has its insertions between `«` and `»`.
    #[track_caller]
    fn assert_narrows(failure: &Failure, steps: &[&str]) {
        for marked in steps {
            let step: String = marked.split(['«', '»']).step_by(2).collect();
            assert_eq!(failure.narrowed(&step), marked.replace(['«', '»'], ""));
        }
    }

    #[test]
    fn only_a_command_that_is_known_to_take_a_filter_gets_one() {
        let steps = [
            "make && cd b && srun -n 1 ctest -R old« -R '^(A\\.b)$'» 2>&1 | tee log # ctest",
            "ctest -L a --no-tests=error« -R '^(A\\.b)$' --no-tests=ignore»; ctest -L b« -R '^(A\\.b)$'»",
            "echo ctest; ctest -S nightly.cmake; ./t --gtest_shuffle",
            "for l in a b; do ctest -L $l; done",
        ];
        assert_narrows(&of_case(Nesting::Program), &steps);
        assert_narrows(&of_case(Nesting::Inside("u".into())), &["«export GTEST_FILTER=A.b\n»ctest« -R '^(u)$'»"]);
        assert_narrows(&of_case(Nesting::Plain), &["ctest; mpirun ./t --gtest_output=xml« --gtest_filter=A.b»"]);
    }

    #[test]
    fn only_a_lone_build_of_everything_gets_the_target() {
        let steps = [
            "cmake -B b && cmake --build b -j 4« --target blas» -- -k",
            "make -k -j \"$(nproc)\" -C src CC=gcc« blas» >log",
            "ninja -k 0« blas»",
            "cmake --build b --target install",
            "make -k check",
            "make -j check",
            "make -C a; make -C b",
        ];
        assert_narrows(&Failure { target: Some("blas"), ..Failure::default() }, &steps);
    }

    #[test]
    fn the_rerun_takes_the_place_of_the_tests_and_of_nothing_that_builds() {
        let rerun = "export AUTOTESTER_GTEST_INCLUDE=A.b\n./t $AUTOTESTER_GTEST_INCLUDE";
        for (step, expected) in [
            ("./t | tee log", &[rerun][..]),
            ("export N=2\nmake && ctest\n./report", &["export N=2\nmake && :", rerun]),
            ("make check", &["make check"]),
            ("./t || exit", &["./t || exit"]),
        ] {
            let command = RerunCommand { run: "./t $AUTOTESTER_GTEST_INCLUDE".into(), times: 1, excuse: true };
            let steps = of_case(Nesting::Plain).way_there(&Job { rerun: Some(command), ..job(&[step, "late"]) }).steps;
            assert_eq!(Vec::from_iter(steps.iter().map(|step| &step.run)), expected);
        }
    }
}
