//! Loads the templates, and renders views with them.

use std::path::Path;

use anyhow::{Context, Result};
use handlebars::{Handlebars, Helper, HelperResult, JsonRender, Output, RenderContext, RenderErrorReason};
use serde::Serialize;

use super::breakage::BreakageView;
use super::few::Shrink;
use super::issue::IssueView;
use super::markdown;
use super::notice::NoticeView;
use super::overrides::Overrides;
use super::pull::PullView;
use super::reply::ReplyView;
use crate::model::STATUS_MARKER;

/// GitHub takes 65,535 bytes in a check run's summary, and nominally as many characters in a comment.
pub(super) const MOST_BYTES: usize = 65_000;

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../templates/", $name, ".md.hbs")))),*] };
}

const BUILT_IN: [(&str, &str); 17] = built_in!(
    "breakage",
    "causes",
    "check",
    "comment",
    "culprit",
    "details",
    "failure",
    "issue",
    "matrix",
    "next",
    "notice",
    "remarks",
    "reply",
    "review_reply",
    "tracking",
    "trigger",
    "verdict"
);

/// A helper: from a value and an option to Markdown.
type Form = fn(&str, &str) -> String;

const FORMS: [(&str, Form); 5] = [
    ("code", |text, _| markdown::code(text)),
    ("cell", |text, _| markdown::cell(text)),
    ("html_code", |text, _| markdown::html_code(text)),
    ("url", |text, _| markdown::url(text)),
    ("block", markdown::block),
];

/// `{{prose value}}` takes only a [`markdown::Markdown`], so it cannot let a plain string through unescaped.
fn prose(
    call: &Helper,
    _: &Handlebars,
    _: &handlebars::Context,
    _: &mut RenderContext,
    out: &mut dyn Output,
) -> HelperResult {
    let markdown = call.param(0).and_then(|param| param.value().get("markdown")?.as_str());
    Ok(out.write(markdown.ok_or(RenderErrorReason::InvalidParamType("prose"))?)?)
}

pub struct Templates(pub(super) Handlebars<'static>);

impl Templates {
    /// The built-in templates, each replaced by the file of its name in `overrides` if there is one.
    pub fn load(overrides: Option<&Path>) -> Result<Self> {
        let mut registry = Handlebars::new();
        registry.set_strict_mode(true);
        registry.register_escape_fn(markdown::text);
        registry.register_helper("prose", Box::new(prose));
        for (name, form) in FORMS {
            let helper = move |call: &Helper,
                               _: &Handlebars,
                               _: &handlebars::Context,
                               _: &mut RenderContext,
                               out: &mut dyn Output|
                  -> HelperResult {
                let param = |index| call.param(index).map(|param| param.value().render()).unwrap_or_default();
                Ok(out.write(&form(&param(0), &param(1)))?)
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
        self.fitted("tracking", view)
    }

    pub fn culprit(&self, view: &BreakageView) -> String {
        self.render("culprit", view)
    }

    pub fn notice(&self, view: &NoticeView) -> String {
        self.render("notice", view)
    }

    pub fn reply(&self, view: &ReplyView) -> String {
        self.render(view.template(), view)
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
        // This leaves room for the marker that goes in front.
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
