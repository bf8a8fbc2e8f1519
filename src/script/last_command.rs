//! Finds the command with which a step ends, where a failure of that command is certain to cut nothing off.

use super::plain_step::{self, Command, Joint};

/// Programs that run a list of commands, and may stop within it.
const RUNS_SEVERAL: [&str; 6] = ["cmake", "gmake", "make", "ninja", "parallel", "xargs"];
const SHELLS: [&str; 5] = ["bash", "dash", "ksh", "sh", "zsh"];

/// A simple command or a pipeline.
#[derive(Debug, PartialEq, Eq)]
pub struct LastCommand {
    /// Where it begins in the step.
    pub start: usize,
    /// Its names that are not paths. Only the running step knows whether they are programs or functions.
    pub programs: Vec<String>,
}

impl LastCommand {
    pub fn of(step: &str) -> Option<Self> {
        let commands = plain_step::commands(step)?;
        let pipeline = &commands[commands.iter().rposition(|command| command.joint != Joint::Pipe)?..];
        let start = pipeline[0].start;
        // A command that is put before it would change these.
        let looks_back = ["$_", "${_}", "PIPESTATUS"].iter().any(|variable| step[start..].contains(variable));
        if looks_back || commands.windows(2).any(may_skip_tests) || pipeline.iter().any(hides_commands) {
            return None;
        }
        let mut programs = pipeline.iter().map(Command::name).collect::<Option<Vec<_>>>()?;
        programs.retain(|name| !name.contains('/'));
        Some(Self { start, programs })
    }
}

/// A failure before `&&` does not end a step. Only after a leading `cd` is that taken to be no test's.
fn may_skip_tests(pair: &[Command]) -> bool {
    let is_leading_cd = pair[0].joint == Joint::Sequence && pair[0].name().as_deref() == Some("cd");
    pair[1].joint == Joint::And && !is_leading_cd
}

/// Any of its words may name the program, as after `srun` or `timeout`.
pub fn hides_commands(command: &Command) -> bool {
    let is_inline_flag = |word: &str| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    command.mentions(&RUNS_SEVERAL) || command.mentions(&SHELLS) && command.texts().any(is_inline_flag)
}

#[cfg(test)]
mod tests {
    use super::LastCommand;

    #[test]
    fn a_plain_step_has_a_last_command() {
        for (before, last, programs) in [
            ("", "ctest", &["ctest"][..]),
            ("ctest -L unit; ", "ctest -L mpi\n", &["ctest"]),
            ("# for i; do\n\nset -ux\ncd 'a;b' && \\\n  ", "A=1 time ctest -R ^a$ # x; y\n\n", &["ctest"]),
            ("cd build &&\n", "ctest -j\"$(nproc)\" \\\n -R 'a\nb' 2>&1 |\n tee \"${OUT:-x;y}\";", &["ctest", "tee"]),
            ("export N=$((2 * 3)) D=\"$(dirname \"$PWD\")\"\n", ">log \"$D\"/tests a#b <<<$'\\';'", &[]),
            ("echo \"a \\\" ; if $$\" \\; b\n", "sh run.sh", &["sh"]),
        ] {
            let programs = programs.iter().map(|&name| name.to_owned()).collect();
            let expected = LastCommand { start: before.len(), programs };
            assert_eq!(LastCommand::of(&format!("{before}{last}")), Some(expected), "{before}{last}");
        }
    }

    #[test]
    fn any_other_step_has_none() {
        for step in [
            "",
            "for l in a b; do ctest -L $l; done",
            "while read l\ndo ctest\ndone",
            "if true; then ctest; fi",
            "ctest || true; ctest",
            "./a && ./b",
            "echo | cd x && ctest",
            "./server & ctest",
            "set +e; ./a; set -e; ./b",
            "trap ./check EXIT; ctest",
            "both() { ./a; ./b; }; both",
            "(./a; ./b)",
            "{ ./a; ./b; }",
            "! ./a; ./b",
            "bash <<END\n./a\n./b\nEND",
            "srun /bin/bash -ec './a; ./b'",
            "make check",
            "ls | xargs -n1 ctest -L",
            "eval \"$TESTS\"",
            "X=$(./a; ./b)",
            "echo `./a`; ./b",
            "echo \"$(echo \"$(x \")\")\"; y)\"",
            "mkdir x; ./a $_",
            "ctest 'open",
            "./a;; ./b",
        ] {
            assert_eq!(LastCommand::of(step), None, "{step}");
        }
    }
}
