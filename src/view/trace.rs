//! The search for a cause's commit in words.

use super::prose::{Piece, Prose, code, joined, prose, sentences, strong};
use crate::model::{Branch, Certainty, CommitRange, Landing, Likeness, SearchLimit, SearchOutcome, Trace};
use crate::policy::Breakage;

/// Absent where there is neither a range nor a search to tell of.
pub fn trace_text(Trace { ranges, outcome }: &Trace) -> Option<Prose> {
    let came = came_with(ranges);
    let text = match outcome {
        SearchOutcome::NotSearched => came?,
        SearchOutcome::Running => sentences([came, Some(prose!["The commit is being searched for."])]),
        SearchOutcome::Culprit(landing, certainty) => sentences([Some(culprit_text(landing, *certainty)), came]),
        SearchOutcome::Narrowed(narrowed, limit) => {
            let why = match limit {
                SearchLimit::Skips => "commits there fail otherwise, and were skipped",
                SearchLimit::Tools => "the two ends ran with different fingerprints",
                SearchLimit::Time => "the search ran out of time",
            };
            sentences([came_with(narrowed).or(came), Some(prose!["No commit is named, since ", why, "."])])
        }
        SearchOutcome::OldPassFails(commit, likeness) => prose![
            "No commit is named: the job once passed at ",
            code(commit.short()),
            ", and now fails there too. So the machines changed",
            match likeness {
                Likeness::Same => ", unless it fails only now and then.",
                Likeness::Near => ", unless that pass was owed to luck, a pull request or other dependency commits.",
            }
        ],
        SearchOutcome::Older(commit) => {
            prose!["No commit is named: it fails at ", code(commit.short()), " too, and no earlier pass is known."]
        }
        SearchOutcome::Flaky => prose!["No commit is named, since its tests both pass and fail on unchanged code."],
        SearchOutcome::NotReproduced => prose!["No commit is named, since it did not fail like this again."],
    };
    Some(text)
}

fn came_with(ranges: &[CommitRange]) -> Option<Prose> {
    let range = |CommitRange { dependency, good, bad }: &CommitRange| {
        let alias = dependency.as_ref().map(|alias| prose![code(alias), " "]);
        prose![alias, code(format!("{}..{}", good.short(), bad.short()))]
    };
    (!ranges.is_empty()).then(|| prose!["It came with ", joined(ranges.iter().map(range), " or "), "."])
}

fn culprit_text(landing: &Landing, certainty: Certainty) -> Prose {
    let (title, caveat) = match certainty {
        Certainty::Shown => ("Culprit:", None),
        Certainty::Likely => {
            ("Likely culprit:", Some(prose![" It is only likely, since a flaky test could look the same."]))
        }
    };
    prose![
        strong(title),
        " ",
        code(landing.commit.short()),
        landing.dependency.as_ref().map(|alias| prose![" of ", code(alias)]),
        landing.subject.as_ref().filter(|it| !it.is_empty()).map(|subject| prose![" (", code(subject), ")"]),
        landing.pull.map(|pull| prose![", from ", Piece::Pull(pull)]),
        ". The job fails with it, and passes now at ",
        code(landing.before.short()),
        " before it.",
        caveat
    ]
}

/// What the culprit's own pull request is told first.
pub fn culprit_notice(branch: &Branch, breakage: &Breakage) -> Prose {
    let is_likely = |trace: Trace| matches!(trace.outcome, SearchOutcome::Culprit(_, Certainty::Likely));
    prose![
        "❌ This pull request ",
        breakage.trace().is_some_and(is_likely).then(|| prose!["likely "]),
        "broke ",
        code(&breakage.complaint().witness),
        " on ",
        code(branch),
        ".",
        breakage.is_mended().then(|| prose![" That has been mended since."])
    ]
}
