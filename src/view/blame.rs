//! A cause in words: what kind it is, whose fault, and on what evidence.

use super::cases::{bar_text, counts_text};
use super::prose::{Piece, Prose, code, joined, prose, sentences, strong, text};
use super::trace::trace_text;
use crate::model::{
    Blame, BlamedCause, CauseKind, ControlRun, DependencyMove, Drift, Flakiness, FlakyCase, OnTarget, Plan, Purpose,
    RerunEvidence, Subject, Unsettled, clip, without_credentials,
};

/// `blame` is absent for a cause that is shown by itself, apart from its round.
pub fn cause_title(kind: CauseKind, blame: Option<&Blame>) -> &'static str {
    if blame == Some(&Blame::Infrastructure) {
        return "Machine failure";
    }
    match kind {
        CauseKind::Configure => "Configure error",
        CauseKind::Compile => "Compile error",
        CauseKind::Link => "Link error",
        CauseKind::Test => "Failed test",
        CauseKind::Assertion => "Failed assertion",
        CauseKind::Sanitizer => "Sanitizer report",
        CauseKind::Crash => "Crash",
        CauseKind::Timeout => "Timeout",
        CauseKind::Resource => "Out of resources",
        CauseKind::Device => "Device error",
        CauseKind::Network => "Network error",
        CauseKind::Other => "Failure",
    }
}

pub struct BlameText<'a> {
    /// Whose fault it is, in a few words.
    fault: String,
    /// What the sentence about the fault goes on to say.
    qualifier: Option<&'static str>,
    /// Whole sentences.
    evidence: Prose,
    /// The run on the target that the blame rests on.
    pub control: Option<&'a ControlRun>,
}

impl<'a> BlameText<'a> {
    /// For a cause of the round that has this plan.
    pub fn new(blamed: &'a BlamedCause, plan: &Plan) -> Self {
        let reruns = blamed.reruns.as_ref();
        let mut words = Self::of_blame(&blamed.blame, reruns, plan);
        let is_likely = blamed.certainty.is_likely() && words.control.is_some();
        if is_likely {
            words.fault.insert_str(0, "likely ");
        }
        words.evidence = sentences([
            Some(words.evidence),
            reruns.map(|reruns| counts_in_job(reruns, blamed, plan)),
            is_likely.then(|| why_only_likely(reruns)),
            reruns.and_then(|reruns| reruns.bar).map(bar_text),
        ]);
        words
    }

    /// With what the whole runs of the job show. That is left out where the cases' counts say it better.
    fn of_blame(blame: &'a Blame, reruns: Option<&RerunEvidence>, plan: &Plan) -> Self {
        let target = code(&plan.target);
        let findings = reruns.map_or(&[][..], |reruns| &reruns.cases);
        let is_compared = findings.iter().any(|finding| finding.target != OnTarget::NotRun);
        let unless_compared = |evidence| if is_compared { Prose::default() } else { evidence };
        let words = |fault: &str, evidence, control| Self { fault: fault.into(), qualifier: None, evidence, control };
        match blame {
            Blame::Change { control } => {
                let outcome = if control.passed { " passes on " } else { " does not have this error on " };
                let commit = code(control.commit.short());
                let evidence = prose!["Without it, ", code(&control.job), outcome, target, " at ", commit, "."];
                let has_others = matches!(&plan.subject, Subject::Group(members) if members.len() > 1);
                let fault = if has_others { "this pull request or one ahead of it" } else { "this pull request" };
                words(fault, unless_compared(evidence), Some(control))
            }
            // A scheduled round is its own control, which proves nothing more.
            Blame::Target { control } if plan.purpose() == Purpose::Schedule => Self {
                qualifier: Some("or the machines that it is tested on"),
                ..words("the branch itself", Prose::default(), Some(control))
            },
            Blame::Target { control } => {
                let evidence = prose![fails_alike(control, target), ", at ", code(control.commit.short()), "."];
                words("the target branch", unless_compared(evidence), Some(control))
            }
            Blame::Dependency { control, moved } => {
                let evidence = prose![
                    fails_alike(control, target),
                    ", and passes there with the dependency commits of its last pass. The fault came with ",
                    joined(moved.iter().map(range), " or "),
                    "."
                ];
                words("a dependency", evidence, Some(control))
            }
            Blame::Flaky { evidence } => words("flaky", unless_compared(why_flaky(*evidence, target)), None),
            Blame::Infrastructure => Self {
                qualifier: Some("not the author"),
                ..words("the test machines", prose!["The job was tried twice."], None)
            },
            Blame::Unknown { why: Unsettled::Reruns } if !findings.is_empty() => {
                words("unknown", Prose::default(), None)
            }
            Blame::Unknown { why: Unsettled::ControlNotAsked }
                if matches!(plan.subject, Subject::Control | Subject::Schedule(_)) =>
            {
                words("not an open pull request", prose!["This is a run of ", target, " by itself."], None)
            }
            Blame::Unknown { why: Unsettled::ControlNotAsked } if matches!(plan.subject, Subject::Batch(_)) => {
                let evidence = prose!["A batch gets no control. Smaller batches find the pull request that breaks it."];
                words("unknown", evidence, None)
            }
            Blame::Unknown { why } => {
                let fault = if *why == Unsettled::ControlPending { "not known yet" } else { "unknown" };
                words(fault, why_unknown(why, target), None)
            }
        }
    }

    /// The whole of it, with the fault in bold.
    pub fn paragraph(&self) -> Prose {
        let fault = match self.qualifier {
            Some(qualifier) => prose![strong(format!("Fault: {},", self.fault)), " ", qualifier, "."],
            None => strong(format!("Fault: {}.", self.fault)),
        };
        sentences([Some(fault), Some(self.evidence.clone())])
    }

    /// What follows "Fault:", up to the full stop.
    pub fn fault(&self) -> Prose {
        prose![text(&self.fault), self.qualifier.map(|qualifier| prose![", ", qualifier])]
    }

    pub fn evidence(&self) -> &Prose {
        &self.evidence
    }
}

/// The counts are one job's, which is named where the cause has several.
fn counts_in_job(reruns: &RerunEvidence, blamed: &BlamedCause, plan: &Plan) -> Prose {
    let is_one_of_several = blamed.jobs.len() > 1 && !reruns.cases.is_empty();
    prose![is_one_of_several.then(|| prose!["In ", code(&reruns.job), ", "]), counts_text(&reruns.cases, plan)]
}

fn why_only_likely(reruns: Option<&RerunEvidence>) -> Prose {
    if reruns.iter().flat_map(|reruns| &reruns.cases).any(|finding| finding.own.runs() > 1) {
        prose!["Those are too few runs to rule out chance."]
    } else {
        prose!["That is one sample, and a flaky test could look the same."]
    }
}

fn fails_alike(control: &ControlRun, target: Prose) -> Prose {
    prose![code(&control.job), " fails the same way on ", target, " by itself"]
}

fn range(moved: &DependencyMove) -> Prose {
    let range = match comparison_url(moved) {
        Some(url) => Piece::Link { code: short_range(moved), url },
        None => Piece::Code(short_range(moved)),
    };
    prose![code(&moved.alias), " ", range]
}

pub fn short_range(moved: &DependencyMove) -> String {
    format!("{}..{}", moved.good.short(), moved.bad.short())
}

/// The page that lists the commits of the range, if the dependency is on the web.
pub fn comparison_url(DependencyMove { url, good, bad, .. }: &DependencyMove) -> Option<String> {
    url.starts_with("https://")
        .then(|| format!("{}/compare/{good}...{bad}", without_credentials(url).trim_end_matches(".git")))
}

fn why_flaky(evidence: Flakiness, target: Prose) -> Prose {
    match evidence {
        Flakiness::PassedBefore => prose!["The job has passed with exactly these inputs."],
        Flakiness::OnTarget => {
            prose!["On ", target, " by itself, the same inputs have both passed and failed like this."]
        }
        Flakiness::KnownCases => prose!["These tests have both passed and failed on unchanged code."],
        Flakiness::Counted => prose!["Run again, these tests both pass and fail on unchanged code."],
    }
}

fn why_unknown(why: &Unsettled, target: Prose) -> Prose {
    match why {
        Unsettled::ControlPending => prose!["The same job is to be tried on ", target, " by itself."],
        Unsettled::ControlsOff => prose!["Control runs are off for this job."],
        Unsettled::ControlNotAsked => {
            prose!["The job was not tried on ", target, " by itself, and will not be for this round."]
        }
        // A control that failed without a cause has no message.
        Unsettled::ControlFailedOtherwise(message) if message.is_empty() => {
            prose![target, " by itself fails too, and stops before it could show this."]
        }
        Unsettled::ControlFailedOtherwise(message) => {
            prose![target, " by itself fails too, and stops before it could show this: ", code(clip(message, 300))]
        }
        Unsettled::ShownByAnotherJob(job) => prose![
            code(job),
            " fails the same way on ",
            target,
            " by itself, though this job has not been seen to. So it may be a flake of the target."
        ],
        Unsettled::Reruns => prose!["The failed tests were run again, and that did not settle it."],
        Unsettled::ControlDidNotRun => prose!["The control on ", target, " by itself could not be run."],
    }
}

/// The search for its commit. Then which of its tests are known to be flaky, and what has changed since the job last
/// passed: `most` of each.
pub fn cause_remarks(blamed: &BlamedCause, most: usize) -> Vec<Prose> {
    let flaky = blamed.flaky_cases.iter().take(most).map(|FlakyCase { name, failures, runs }| {
        prose![code(name), " is known to be flaky: it failed ", *failures, " of ", *runs, " runs."]
    });
    let drift = blamed.drift.iter().take(most).map(|Drift { what, before, after }| {
        let change = prose![" went from ", code(clip(before, 200)), " to ", code(clip(after, 200))];
        prose!["Since the job last passed, ", code(clip(what, 100)), change, "."]
    });
    let mut trace = blamed.trace.clone();
    if let (Some(trace), Blame::Dependency { .. }) = (&mut trace, &blamed.blame) {
        // The blame has given them already.
        trace.ranges.clear();
    }
    trace.as_ref().and_then(trace_text).into_iter().chain(flaky).chain(drift).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_to_a_dependency_has_no_credentials() {
        let [good, bad] = ["1", "2"].map(|digit| digit.repeat(40));
        for credentials in ["ci:password", "a-token"] {
            let url = format!("https://{credentials}@example.org/blas.git");
            let moved =
                DependencyMove { alias: "BLAS".into(), url, good: good.parse().unwrap(), bad: bad.parse().unwrap() };
            assert_eq!(comparison_url(&moved), Some(format!("https://example.org/blas/compare/{good}...{bad}")));
        }
    }
}
