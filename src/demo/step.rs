//! A pull request as the stand-in shows it after one step of the story, for the terminal and for the page.

use std::fmt;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde::Serialize;

use super::{Hub, HubPull};

const STATUSES: [&str; 3] = ["Pre-Test Inspection", "Pull Request AutoTester", "Pre-Merge Inspection"];

#[derive(Serialize)]
pub struct Step {
    number: usize,
    heading: &'static str,
    story: &'static str,
    pub(super) conversation: Conversation,
}

/// What GitHub's page of a pull request would show.
#[derive(Serialize)]
pub(super) struct Conversation {
    pull: u64,
    state: &'static str,
    title: String,
    author: String,
    head: String,
    pub labels: Vec<String>,
    comments: Vec<Comment>,
    pub statuses: Vec<Status>,
    /// The status comment's Markdown.
    #[serde(skip)]
    pub report: String,
}

#[derive(Serialize)]
struct Comment {
    author: String,
    html: String,
    is_edited: bool,
}

#[derive(Serialize)]
pub(super) struct Status {
    context: String,
    pub state: String,
    description: String,
    url: Option<String>,
}

impl Step {
    pub(super) fn observe(number: usize, heading: &'static str, story: &'static str, pull: &HubPull) -> Self {
        Self { number, heading, story, conversation: Conversation::observe(pull, Some(number)) }
    }
}

impl Conversation {
    /// For a step of the story, or for a page of its own.
    pub fn observe(pull: &HubPull, step: Option<usize>) -> Self {
        let issue = pull.issue();
        let mut statuses = pull.statuses();
        let comments = issue.comments.iter().map(|comment| Comment {
            author: comment.author.clone(),
            html: html(&comment.body, step),
            is_edited: comment.updated_at > comment.created_at,
        });
        let statuses = STATUSES.iter().filter_map(|context| statuses.remove(*context)).map(|status| Status {
            context: status.context,
            state: status.state,
            description: status.description,
            url: status.url,
        });
        let report = issue.comments.iter().find(|comment| comment.author == Hub::BOT);
        Self {
            pull: issue.number,
            state: if pull.merge_commit().is_some() { "Merged" } else { "Open" },
            head: pull.head()[..7].into(),
            comments: comments.collect(),
            statuses: statuses.collect(),
            report: report.map(|comment| comment.body.clone()).unwrap_or_default(),
            title: issue.title,
            author: issue.author,
            labels: issue.labels,
        }
    }

    /// The report's verdict, next step, causes and blame, without markup.
    fn gist(&self) -> impl Iterator<Item = String> {
        let open = self.report.lines().take_while(|line| !line.starts_with('|') && !line.starts_with("<details"));
        let mut is_code = false;
        open.filter_map(move |line| {
            if line.starts_with("```") {
                is_code = !is_code;
                None
            } else if is_code {
                Some(format!("    {line}"))
            } else {
                line.starts_with(['#', '*', '>']).then(|| plain(line))
            }
        })
    }
}

/// The story's page may outlive the stand-in, so its links that would lead to GitHub stay within the step.
fn html(markdown: &str, step: Option<usize>) -> String {
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).map(|mut event| {
        if let Event::Start(Tag::Link { dest_url, .. }) = &mut event
            && dest_url.contains("/example/")
            && let Some(step) = step
        {
            *dest_url = format!("#step-{step}").into();
        }
        event
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

fn plain(markdown: &str) -> String {
    let words = Parser::new(markdown).filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.into_string()),
        _ => None,
    });
    String::from_iter(words).replace(" Control's log", "")
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}. {}\n   {}", self.number, self.heading, self.story)?;
        self.conversation.gist().try_for_each(|line| writeln!(out, "   │ {line}"))?;
        for Status { context, state, description, .. } in &self.conversation.statuses {
            writeln!(out, "   {state:8} {context}: {description}")?;
        }
        self.conversation.labels.iter().try_for_each(|label| writeln!(out, "   label    {label}"))
    }
}
