//! Reads the commands in a comment or a review.

use crate::model::{COMMAND_PREFIX, OVERLONG_COMMANDS, Refusal, RequestKind, Sha, command_lines};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Inspect(Sha),
    Request(RequestKind),
    Override { pattern: String, reason: String },
    Cancel,
    Help,
}

/// The commands in a text, each as it was understood.
pub fn commands(body: &str) -> Vec<Result<Command, Refusal>> {
    if body == OVERLONG_COMMANDS {
        return vec![Err(Refusal::TooLong)];
    }
    command_lines(body).into_iter().map(|line| parse(&Vec::from_iter(line.split_whitespace().skip(1)))).collect()
}

/// Whether any of them is an override, well formed or not.
pub fn has_override(body: &str) -> bool {
    command_lines(body).iter().any(|line| line.split_whitespace().nth(1).map(bare) == Some("override"))
}

/// People put globs in backticks to keep Markdown off their stars.
fn bare(word: &str) -> &str {
    word.trim_matches('`')
}

fn parse(typed: &[&str]) -> Result<Command, Refusal> {
    let words: Vec<_> = typed.iter().map(|word| bare(word)).collect();
    let usage = |form: &str| Err(Refusal::Usage(format!("{COMMAND_PREFIX} {form}")));
    match words[..] {
        [] | ["help", ..] => Ok(Command::Help),
        ["inspect", sha] => sha.parse().map(Command::Inspect).map_err(|_| Refusal::NotAFullSha),
        ["inspect", ..] => usage("inspect FULL_SHA"),
        ["try-jobs", ref rest @ ..] => match rest.join(" ").parse() {
            Ok(head) => Ok(Command::Request(RequestKind::TryJobs(head))),
            Err(_) => usage("try-jobs FULL_SHA"),
        },
        ["retest"] => Ok(Command::Request(RequestKind::Retest)),
        ["retest", "all"] => Ok(Command::Request(RequestKind::RetestAll)),
        ["retest", jobs] => Ok(Command::Request(RequestKind::RetestMatching(jobs.into()))),
        ["retest", ..] => usage("retest [all | JOB_GLOB]"),
        ["run", jobs, ref cases @ ..] => Ok(Command::Request(RequestKind::Run {
            jobs: jobs.into(),
            cases: cases.iter().map(|&case| case.into()).collect(),
        })),
        ["run"] => usage("run JOB_GLOB [CASE...]"),
        ["override", jobs, _, ..] => Ok(Command::Override { pattern: jobs.into(), reason: typed[2..].join(" ") }),
        ["override", ..] => usage("override JOB_GLOB REASON"),
        ["cancel"] => Ok(Command::Cancel),
        ["cancel", ..] => usage("cancel"),
        [other, ..] => Err(Refusal::Unknown(other.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_line_that_starts_with_the_prefix() {
        let run = RequestKind::Run { jobs: "gcc-*".into(), cases: vec!["a".into(), "$(b)".into()] };
        assert_eq!(
            commands("Thanks!\r\n/autotest retest\r\n/autotest  run `gcc-*` a $(b) \r\n/autotest retset"),
            [
                Ok(Command::Request(RequestKind::Retest)),
                Ok(Command::Request(run)),
                Err(Refusal::Unknown("retset".into()))
            ]
        );
    }

    #[test]
    fn talk_about_a_command_is_no_command() {
        for body in [
            "> /autotest cancel",
            "type /autotest cancel",
            "/autotester cancel",
            "    /autotest cancel",
            "```sh\n/autotest cancel\n```",
            "````\n```\n/autotest cancel\n````",
            "so <!--\n/autotest cancel\n-->",
            "<!-- autotester:reply 1 -->\n/autotest cancel",
        ] {
            assert_eq!(commands(body), [], "{body}");
        }
        assert_eq!(commands("```\nlog\n```\n```a```\n/autotest cancel"), [Ok(Command::Cancel)]);
    }

    #[test]
    fn a_short_sha_is_refused() {
        assert_eq!(commands("/autotest inspect abc1234"), [Err(Refusal::NotAFullSha)]);
    }
}
