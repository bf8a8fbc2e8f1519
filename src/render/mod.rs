//! Views to Markdown, through the Handlebars files in `templates/`.
//!
//! `{{value}}` is escaped as text, so a template cannot let users' text through by forgetting.

mod cause;
mod failure;
mod markdown;
mod overrides;
mod pull;
mod round;
mod table;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, Result};
use handlebars::{Handlebars, Helper, HelperResult, JsonRender, Output, RenderContext};
use serde::Serialize;

pub use overrides::Overrides;
pub use pull::{IssueView, Names, NoticeView, PullFacts, PullView, ReplyView};
pub use round::{RoundFacts, RoundView};

use crate::model::STATUS_MARKER;

/// GitHub takes 65,535 bytes in a check run's summary, and nominally as many characters in a comment.
pub const MOST_BYTES: usize = 65_000;

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../templates/", $name, ".md.hbs")))),*] };
}

const BUILT_IN: [(&str, &str); 14] = built_in!(
    "causes",
    "check",
    "comment",
    "details",
    "failure",
    "issue",
    "matrix",
    "next",
    "notice",
    "remarks",
    "reply",
    "review_reply",
    "trigger",
    "verdict"
);

/// A helper: from a value and an option to Markdown.
type Form = fn(&str, &str) -> String;

pub struct Templates(Handlebars<'static>);

/// A view that can give up detail, the least important first.
trait Shrink {
    /// False when there is nothing left to give up.
    fn shrink(&mut self) -> bool;
}

impl Templates {
    /// The built-in templates, each replaced by the file of its name in `overrides` if there is one.
    pub fn load(overrides: Option<&Path>) -> Result<Self> {
        let mut registry = Handlebars::new();
        registry.set_strict_mode(true);
        registry.register_escape_fn(markdown::text);
        let forms: [(_, Form); 5] = [
            ("code", |text, _| markdown::code(text)),
            ("cell", |text, _| markdown::code(&text.replace('|', "¦"))),
            ("html_code", |text, _| markdown::html_code(text)),
            ("url", |text, _| markdown::url(text)),
            ("block", markdown::block),
        ];
        for (name, form) in forms {
            let helper = move |call: &Helper,
                               _: &Handlebars,
                               _: &handlebars::Context,
                               _: &mut RenderContext,
                               out: &mut dyn Output|
                  -> HelperResult {
                let [text, option] =
                    [0, 1].map(|index| call.param(index).map(|param| param.value().render()).unwrap_or_default());
                Ok(out.write(&form(&text, &option))?)
            };
            registry.register_helper(name, Box::new(helper));
        }
        let files = BUILT_IN.map(|(name, _)| format!("{name}.md.hbs"));
        let own = Overrides::find(overrides, &files)?;
        for ((name, built_in), file) in BUILT_IN.into_iter().zip(files) {
            let path = || overrides.unwrap_or(Path::new("")).join(&file).display().to_string();
            registry.register_template_string(name, own.read(&file, built_in)?).with_context(path)?;
        }
        Ok(Self(registry))
    }

    pub fn comment(&self, view: PullView) -> String {
        format!("{STATUS_MARKER}\n{}", self.fitted("comment", view))
    }

    pub fn check_summary(&self, view: PullView) -> String {
        self.fitted("check", view)
    }

    pub fn issue(&self, view: IssueView) -> String {
        self.fitted("issue", view)
    }

    pub fn notice(&self, view: &NoticeView) -> String {
        self.render("notice", view)
    }

    pub fn reply(&self, view: &ReplyView) -> String {
        self.render(if view.review.is_some() { "review_reply" } else { "reply" }, view)
    }

    /// An operator's template that fails on some view must not leave an old verdict standing.
    fn render(&self, name: &str, view: &impl Serialize) -> String {
        let text = self.0.render(name, view).unwrap_or_else(|error| {
            tracing::error!("template {name} failed, so the built-in ones stand in: {error}");
            let built_in = Self::load(None).and_then(|templates| Ok(templates.0.render(name, view)?));
            built_in
                .unwrap_or_else(|error| format!("The report cannot be shown: {}", markdown::code(&error.to_string())))
        });
        text.trim().to_owned()
    }

    fn fitted(&self, name: &str, mut view: impl Serialize + Shrink) -> String {
        // Room for the marker that goes in front.
        const ROOM: usize = MOST_BYTES - 500;
        loop {
            let text = self.render(name, &view);
            if text.len() <= ROOM {
                return text;
            } else if !view.shrink() {
                return markdown::cut(&text, ROOM).into();
            }
        }
    }
}

/// The first items of a list, and how many are left out.
#[derive(Clone, Debug, Serialize)]
struct Few<T> {
    shown: Vec<T>,
    more: usize,
}

impl<T> Few<T> {
    fn new(items: impl IntoIterator<Item = T>, most: usize) -> Self {
        let mut items = items.into_iter();
        Self { shown: items.by_ref().take(most).collect(), more: items.count() }
    }

    /// Leaves out a third of the items beyond `least`, and tells whether there were any.
    fn trim(&mut self, least: usize) -> bool {
        let spare = self.shown.len().saturating_sub(least).div_ceil(3);
        self.shown.truncate(self.shown.len() - spare);
        self.more += spare;
        spare > 0
    }
}

/// The name by which a template tells an enum's variant: the one that it is stored under.
fn variant(value: &impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(name)) => name,
        Ok(serde_json::Value::Object(fields)) => fields.into_iter().next().map(|(name, _)| name).unwrap_or_default(),
        _ => String::new(),
    }
}
