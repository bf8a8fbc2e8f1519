//! What the bot answers to a command, or to a button on the dashboard.

use super::facts::Names;
use super::prose::{Prose, code, prose, strong};
use crate::model::{
    Answer, ButtonKind, COMMAND_PREFIX, Label, Login, MOST_COMMAND_BYTES, MOST_OUTSIDER_RETESTS, PressAnswer, Refusal,
    Sha, clip,
};

/// The answer to `help` goes on with the table of commands, which is in the template.
pub fn answer_text(answer: &Answer, head: &Sha, names: &Names) -> Prose {
    match answer {
        Answer::Accepted => prose!["Accepted. The status comment shows what follows."],
        Answer::Help => prose!["Commands go at the start of a line, in a new comment or a review."],
        Answer::Refused(refusal) => why_refused(refusal, head, &names.wip),
    }
}

/// Its label, and what it does.
pub fn button_text(kind: ButtonKind) -> (&'static str, &'static str) {
    match kind {
        ButtonKind::Retest => ("Retest", "Run the jobs that have no fresh pass"),
        ButtonKind::RetestAll => ("Retest all", "Run every job again"),
        ButtonKind::Cancel => ("Cancel", "Stop this pull request's jobs"),
    }
}

/// For a press that no round shows yet. It was made for `head`, and has no answer until GitHub has been read.
pub fn press_text(answer: Option<&PressAnswer>, head: &Sha, wip: &Label) -> Prose {
    match answer {
        None => prose!["Your request is noted, and will be judged as soon as GitHub can be read."],
        Some(PressAnswer::Accepted) => prose!["Your request is accepted. Its round has not started yet."],
        Some(PressAnswer::NotAllowed) => prose![
            "That is for those who may write to the repository, or whom the tester's settings trust. \
             The author of an open pull request may do it too, once its head has been inspected."
        ],
        Some(PressAnswer::HeadMoved) => {
            prose![code(head.short()), " is no longer the head of this pull request, so nothing was done."]
        }
        Some(PressAnswer::Refused(refusal)) => why_refused(refusal, head, wip),
    }
}

/// What is kept as the reason of a device that was drained on the dashboard.
pub fn drain_reason(by: &Login, why: &str) -> String {
    if why.is_empty() { format!("Drained by {by}") } else { format!("Drained by {by}: {why}") }
}

fn why_refused(refusal: &Refusal, head: &Sha, wip: &Label) -> Prose {
    let typed = |text: &str| code(clip(text, 100));
    match refusal {
        Refusal::Unknown(word) => {
            prose!["There is no command ", typed(word), ". ", code(format!("{COMMAND_PREFIX} help")), " lists them."]
        }
        Refusal::Usage(form) => prose!["That command is written ", typed(form), "."],
        Refusal::NotAFullSha => prose![
            "An inspection needs the full SHA, since a short one can be forged. \
             If you have read the present head, that is ",
            code(head),
            "."
        ],
        Refusal::NotTheHead(commit) => prose![
            code(commit.short()),
            " is not the head of this pull request, so nothing was granted. The head is now ",
            code(head),
            "."
        ],
        Refusal::Edited => prose!["A command in an edited comment does not count. Please post it again."],
        Refusal::Retargeted => prose!["The target branch changed after that inspection, so it does not count."],
        Refusal::Closed => prose!["This pull request is closed."],
        Refusal::Uninspected => {
            prose!["This head has not been inspected. The status comment has the command that grants it."]
        }
        Refusal::Held => {
            prose!["Nothing runs on a draft, with ", code(wip), ", or on a target branch that is not tested."]
        }
        Refusal::NothingRuns => prose!["Nothing is running, so there is nothing to cancel."],
        Refusal::NoSuchJob(pattern) => prose!["No job that this command can run matches ", typed(pattern), "."],
        Refusal::CannotRun => prose!["Nothing can run while there is a conflict or the job file is broken."],
        Refusal::TooLong => {
            prose![
                "The commands in one comment may have at most ",
                MOST_COMMAND_BYTES,
                " bytes, so none of these counts."
            ]
        }
        Refusal::NotAnOverrider => {
            prose!["An override is only for those whom the tester's settings list under ", code("overriders"), "."]
        }
        Refusal::OverrideTooEarly => prose![
            "The head or the target may have changed since you looked, so that override does not count. If you mean ",
            code(head.short()),
            " as the status comment shows it, please post it again."
        ],
        Refusal::NothingToOverride(pattern) => prose![
            "No required job that matches ",
            typed(pattern),
            " has failed, is in error or waits. One that runs must first end, or be cancelled."
        ],
        Refusal::RetestsSpent => retests_spent_text(),
        Refusal::NoJobFile => prose![
            "There is no job file to try: whoever runs the tester keeps this repository's jobs, \
             so a pull request cannot change them."
        ],
    }
}

pub(super) fn retests_spent_text() -> Prose {
    prose![
        "The author has had the ",
        MOST_OUTSIDER_RETESTS,
        " retests of this head that someone from outside the team gets; a maintainer can ask for more."
    ]
}

/// An answer is not shown under the review that it answers, so it says which that is.
pub fn review_salutation(by: Option<&Login>) -> Prose {
    match by {
        Some(by) => strong(format!("To the command in {by}'s review:")),
        None => strong("To the command in a review:"),
    }
}
