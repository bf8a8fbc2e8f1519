//! Reads the commands in a comment or a review.

use crate::model::{COMMAND_PREFIX, MARKER_PREFIX, Refusal, RequestKind, Sha, spoken_lines};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Inspect(Sha),
    Request(RequestKind),
    Cancel,
    Help,
}

/// More than this in one comment are not a person's typing.
const MOST_COMMANDS: usize = 10;

/// The commands at the start of a line. Those in a code block or an HTML comment are only talk, and
/// the bot's own comments hold none, even when it shares its account with a person.
pub fn commands(body: &str) -> Vec<Result<Command, Refusal>> {
    if body.starts_with(MARKER_PREFIX) {
        return Vec::new();
    }
    let lines = spoken_lines(body).filter(|line| line.starts_with(COMMAND_PREFIX));
    let lines = lines.map(|line| Vec::from_iter(line.split_whitespace())).filter(|words| words[0] == COMMAND_PREFIX);
    lines.take(MOST_COMMANDS).map(|words| parse(&words[1..])).collect()
}

fn parse(words: &[&str]) -> Result<Command, Refusal> {
    // People put globs in backticks to keep Markdown off their stars.
    let words: Vec<_> = words.iter().map(|word| word.trim_matches('`')).collect();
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
