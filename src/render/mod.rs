//! Lays out what `view` says as Markdown, through the Handlebars files in `templates/`.
//!
//! `{{value}}` is escaped as text, so a template cannot let users' text through by forgetting.
//!
//! Operators keep copies of the templates, so a field of a view here keeps its name and its words for good.

mod breakage;
mod cause;
mod commands;
mod failure;
mod few;
mod issue;
mod markdown;
mod notice;
mod overrides;
mod pull;
mod reply;
mod round;
mod state_words;
mod table;
mod templates;
#[cfg(test)]
mod tests;

pub use breakage::BreakageView;
pub use issue::IssueView;
pub use notice::NoticeView;
pub use overrides::Overrides;
pub use pull::PullView;
pub use reply::ReplyView;
pub use templates::Templates;

pub use crate::view::{NO_LONGER_TESTED, NO_LONGER_TESTED_DETAIL, Names, PullFacts, RoundFacts, reservations};
