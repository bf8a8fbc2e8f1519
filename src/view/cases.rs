//! Test cases in words: what their reruns counted, and how a pull request changes the suite.

use indexmap::IndexMap;

use super::prose::{Prose, code, joined, listed, prose, strong, text};
use crate::model::{
    CaseFinding, CaseId, Conclusion, Counts, Doubt, ExcuseBar, OnTarget, Plan, Purpose, SomeCases, SuiteChange, clip,
};

const MOST_CASES_NAMED: usize = 20;

/// An inner case comes with its CTest test.
fn case_name(case: &CaseId) -> Prose {
    prose![code(clip(&case.name, 200)), case.within().map(|program| prose![" in ", code(clip(program, 100))])]
}

/// Whole sentences with the counts on both sides. Cases with the same counts share one.
pub fn counts_text(findings: &[CaseFinding], plan: &Plan) -> Prose {
    let (named, others) = findings.split_at(findings.len().min(MOST_CASES_NAMED));
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for finding in named {
        groups.entry(counts_of(finding, plan)).or_default().push(case_name(&finding.case));
    }
    let sentences = groups.into_iter().map(|(counts, names)| {
        let each = (names.len() > 1).then(|| prose![" each"]);
        prose![joined(names, ", "), each, counts]
    });
    let more = (!others.is_empty()).then(|| prose!["Cases that are not named here: ", others.len(), "."]);
    joined(sentences.chain(more), " ")
}

/// All that follows a case's name.
fn counts_of(finding: &CaseFinding, plan: &Plan) -> Prose {
    let target = code(&plan.target);
    let tip = code(plan.code().map_or(&plan.tip, |code| &code.base.commit).short());
    let there = match finding.target {
        OnTarget::NotRun => Prose::default(),
        OnTarget::LacksCase => prose![" here, and does not exist on ", target, " at ", tip],
        OnTarget::Tip(counts) => prose![" here, and ", share(counts), " on ", target, " at ", tip],
        OnTarget::Lately(counts) => prose![" here, and ", share(counts), " recent runs on ", target],
    };
    let doubt = match finding.conclusion {
        Conclusion::Change | Conclusion::LikelyChange | Conclusion::Target | Conclusion::Flaky => None,
        Conclusion::Unknown(doubt) => doubt_text(doubt, plan),
    };
    let runs = if finding.own.runs() == 1 { " run" } else { " runs" };
    prose![" failed ", share(finding.own), runs, there, ".", doubt]
}

fn share(counts: Counts) -> Prose {
    text(format!("{} of {}", counts.failures, counts.runs()))
}

fn doubt_text(doubt: Doubt, plan: &Plan) -> Option<Prose> {
    let target = code(&plan.target);
    let has_one_side = matches!(plan.purpose(), Purpose::Local | Purpose::Schedule | Purpose::Control);
    match doubt {
        Doubt::Counts => Some(prose![" That could be chance, and does not show a flake of ", target, " either."]),
        Doubt::RerunFailed => Some(prose![" A rerun hung, could not run, wrote no results or left the case out."]),
        Doubt::NoTarget if has_one_side => None,
        Doubt::NoTarget => Some(prose![" No build of this job on ", target, " has run it."]),
    }
}

pub(super) fn bar_text(bar: ExcuseBar) -> Prose {
    match bar {
        ExcuseBar::TurnedOff => prose!["The job fails all the same, since it has ", code("excuse: false"), "."],
        ExcuseBar::CutShort => {
            prose!["That is not excused: the failure may have cut other tests off, and no rerun got to their end."]
        }
        ExcuseBar::OtherFailure => prose!["That is not excused, since something else failed in the job too."],
    }
}

/// It starts with a warning where the suite has shrunk.
pub fn suite_note(change: &SuiteChange, plan: &Plan) -> Prose {
    let tests = |count: u64| format!("{count} {}", if count == 1 { "test" } else { "tests" });
    let loss = |verb: &str, SomeCases { count, first }: &SomeCases| {
        let unnamed = count.saturating_sub(first.len() as u64);
        let more = (unnamed > 0).then(|| prose![" and ", text(unnamed), " more"]);
        let names = prose![" (", joined(first.iter().map(case_name), ", "), more, ")"];
        (*count > 0).then(|| prose![strong(format!("{verb} {}", tests(*count))), names])
    };
    let losses = [loss("drops", &change.dropped), loss("newly skips", &change.newly_skipped)];
    let has_shrunk = losses.iter().any(Option::is_some);
    let gain = (change.added > 0).then(|| prose!["adds ", text(tests(change.added))]);
    let is_other_commit = plan.code().is_some_and(|code| code.base.commit != change.baseline);
    prose![
        has_shrunk.then(|| prose!["⚠️ "]),
        "Against ",
        code(&plan.target),
        " at ",
        code(change.baseline.short()),
        ", this pull request ",
        joined(losses.into_iter().chain([gain]).flatten(), " and "),
        " in ",
        listed(&change.jobs, 4, |job| code(job)),
        ".",
        is_other_commit
            .then(|| prose![" This round is on another commit of the target, which may account for some of that."])
    ]
}
