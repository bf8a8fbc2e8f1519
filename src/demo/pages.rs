//! The demo's pages, which stand where GitHub's would: the story, each pull request as it is now, and the code.

use anyhow::{Context, Result};
use handlebars::Handlebars;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::step::Conversation;
use super::story::Project;
use super::{Intercept, Reply, Request};

pub(super) struct Pages {
    pub project: Project,
    /// What every page shows, with the steps of the story.
    pub facts: Value,
}

impl Pages {
    pub fn story(&self) -> Result<String> {
        self.page(Value::Null)
    }

    /// Git, the API and the sign-in are left to the stand-in.
    pub fn answer(&self, request: &Request) -> Intercept {
        if !request.is_git || request.path.contains(".git/") || request.path.starts_with("/login/") {
            return Intercept::Proceed;
        }
        let (status, shown) = match self.find(&percent_decode_str(&request.path).decode_utf8_lossy()) {
            Some(shown) => (200, shown),
            None => (404, json!({ "heading": "The stand-in for GitHub has no such page" })),
        };
        Intercept::Instead(match self.page(shown) {
            Ok(page) => Reply::raw(status, page).with_header("content-type", "text/html; charset=utf-8"),
            Err(error) => Reply::raw(500, format!("{error:#}")),
        })
    }

    /// What is shown in place of the story, which itself is null.
    fn find(&self, path: &str) -> Option<Value> {
        if path == "/" {
            return Some(Value::Null);
        }
        let [_, owner, name, kind, rest] = path.splitn(5, '/').collect::<Vec<_>>()[..] else { return None };
        let Project { kernels, vecmath } = &self.project;
        let repo = [kernels, vecmath].into_iter().find(|repo| repo.name() == format!("{owner}/{name}"))?;
        let text = match kind {
            "pull" => {
                let conversation = Conversation::observe(&repo.pull(rest.parse().ok()?)?, None);
                return Some(json!({ "heading": "The pull request as it is now", "conversation": conversation }));
            }
            "blob" => repo.show(&rest.replacen('/', ":", 1))?,
            "commit" | "compare" => repo.show(rest)?,
            _ => return None,
        };
        let lines = Vec::from_iter(text.lines().zip(1..).map(|(text, n)| json!({ "number": n, "text": text })));
        Some(json!({ "heading": format!("{owner}/{name}: {rest}"), "lines": lines }))
    }

    fn page(&self, shown: Value) -> Result<String> {
        let mut facts = self.facts.clone();
        facts["shown"] = shown;
        fill(include_str!("../../templates/demo/page.html.hbs"), &facts)
    }
}

pub(super) fn fill(template: &str, facts: &Value) -> Result<String> {
    let mut handlebars = Handlebars::new();
    // An indented partial would indent the lines of a reproducer too.
    handlebars.set_prevent_indent(true);
    handlebars.render_template(template, facts).context("cannot fill in a template of the demo")
}
