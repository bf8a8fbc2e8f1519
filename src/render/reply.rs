//! The answer to a command as the templates see it.

use serde::Serialize;

use super::markdown::Markdown;
use super::state_words;
use crate::model::{Answer, Login, Sha};
use crate::view::{self, Names};

#[derive(Clone, Debug, Serialize)]
pub struct ReplyView {
    text: Markdown,
    is_accepted: bool,
    is_help: bool,
    /// Present where the command stood in a review.
    salutation: Option<Markdown>,
    /// `help`, or the reason for a refusal.
    answer: &'static str,
    detail: String,
    head: Sha,
    labels: Names,
}

impl ReplyView {
    /// Absent where a reaction says it all.
    pub fn new(answer: &Answer, head: &Sha, names: &Names) -> Option<Self> {
        (*answer != Answer::Accepted).then(|| Self::to_comment(answer, head, names))
    }

    /// A review can take no reaction, so every command in one is answered in words.
    pub fn to_review(answer: &Answer, head: &Sha, names: &Names, by: Option<&Login>) -> Self {
        Self { salutation: Some(view::review_salutation(by).into()), ..Self::to_comment(answer, head, names) }
    }

    fn to_comment(answer: &Answer, head: &Sha, names: &Names) -> Self {
        let (word, detail) = state_words::answer(answer);
        Self {
            text: view::answer_text(answer, head, names).into(),
            is_accepted: *answer == Answer::Accepted,
            is_help: *answer == Answer::Help,
            salutation: None,
            answer: word,
            detail,
            head: head.clone(),
            labels: names.clone(),
        }
    }

    pub(super) fn template(&self) -> &'static str {
        if self.salutation.is_some() { "review_reply" } else { "reply" }
    }
}
