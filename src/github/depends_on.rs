//! Finds what a pull request's description says that it depends on. Nothing here does I/O.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, OffsetIter, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::model::{PullNumber, RepoName};

/// Each try searches the rest of its line, and anyone can write a line with thousands of keys.
const MOST_KEYS_TRIED: usize = 10;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a pattern of our own")
}

static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bdepends[-_‑ ]*on\b\s*(?<colon>:)?"));

/// A pull request's URL, `OWNER/NAME#NUMBER`, or something that people may mean as one: any other URL, or `#NUMBER`.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xi-u)
          (?:https?://)? [\w.:-]+ / (?<url_repo>[\w.-]+/[\w.-]+) /pull/ (?<url_number>\d+) \b (?:[/?\#][\w/?\#=&%-]*)?
        | (?<repo>[\w.-]+/[\w.-]+) \# (?<number>\d+) \b
        | https?:// [!-~]* [\w/]
        | [\w.-]* \# \d+ \b",
    )
});

/// What may stand between the key and its first address.
static LEAD_IN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*(?:(?:prs?|pull requests?)\W*)?$"));
/// The end of a text after which a list goes on.
static LIST_GOES_ON: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:^|[,;&+]|\band)\s*$"));
/// How people fill in a template's line that does not apply.
static NOTHING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*(?:none|nothing|n/?a)?\W*$"));

/// The pull request that one of [`dependencies`]' results names, if it was understood.
pub fn pull_named_by(address: &str) -> Option<(RepoName, PullNumber)> {
    let parts = ADDRESS.captures(address).filter(|parts| parts[0].len() == address.len())?;
    let repo = parts.name("url_repo").or(parts.name("repo"))?;
    let number = parts.name("url_number").or(parts.name("number"))?;
    Some((repo.as_str().into(), PullNumber(number.as_str().parse().ok()?)))
}

/// Each address that the description declares, as it was written, and each pull request once. A declaration
/// without an address gives its whole text, so that it can be shown as not understood.
pub(super) fn dependencies(description: &str) -> Vec<String> {
    let mut declared = Vec::new();
    let mut list_goes_on = false;
    for Line { text, is_list_item } in &said_lines(description) {
        let value = match declaration(text) {
            Some(value) => value,
            None if list_goes_on && starts_with_pull(text) => text,
            None if list_goes_on && *is_list_item && !addresses(text).is_empty() => text,
            None => {
                list_goes_on = false;
                continue;
            }
        };
        let found = addresses(value);
        if found.is_empty() && !NOTHING.is_match(value) {
            declared.push(value.trim().to_owned());
        }
        declared.extend(found.into_iter().map(str::to_owned));
        list_goes_on |= LIST_GOES_ON.is_match(value);
    }
    let mut seen = BTreeSet::new();
    declared.retain(|address| seen.insert(pull_named_by(address).ok_or_else(|| address.clone())));
    declared
}

/// What follows the key, if the line declares a dependency. The key must open the line and have its colon. Either
/// of those is enough when a pull request follows at once, and neither makes "It depends on the compiler" count.
fn declaration(line: &str) -> Option<&str> {
    KEY.captures_iter(line).take(MOST_KEYS_TRIED).find_map(|key| {
        let whole = key.get(0)?;
        let value = &line[whole.end()..];
        let opens_line = !line[..whole.start()].contains(char::is_alphanumeric);
        let has_colon = key.name("colon").is_some();
        let counts = match (opens_line, has_colon) {
            (true, true) => true,
            (true, false) => value.is_empty() || starts_with_pull(value),
            (false, true) => starts_with_pull(value),
            (false, false) => false,
        };
        counts.then_some(value)
    })
}

fn starts_with_pull(text: &str) -> bool {
    let Some(address) = ADDRESS.find(text) else { return false };
    let is_other_url = address.as_str().contains("://") && pull_named_by(address.as_str()).is_none();
    !is_other_url && LEAD_IN.is_match(&text[..address.start()])
}

/// Every pull request in the text, and the other addresses that stand where one should. So the `#3` of
/// "example/core#7, which fixes #3" is left out.
fn addresses(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut previous_end = 0;
    for address in ADDRESS.find_iter(text) {
        let gap = &text[previous_end..address.start()];
        if pull_named_by(address.as_str()).is_some() || LIST_GOES_ON.is_match(gap) {
            found.push(address.as_str());
        }
        previous_end = address.end();
    }
    found
}

/// A line as a reader sees it: without its markup, and with each link's address in place of its text.
#[derive(Default)]
struct Line {
    text: String,
    is_list_item: bool,
}

/// The lines that are not blank, without what is in a code block, quoted, struck out or in an HTML comment.
fn said_lines(markdown: &str) -> Vec<Line> {
    let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut events = Parser::new_ext(markdown, options).into_offset_iter();
    let mut lines = Lines::default();
    while let Some((event, range)) = events.next() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => skip_to_end(&mut events, TagEnd::CodeBlock, &range),
            Event::Start(Tag::Strikethrough) => skip_to_end(&mut events, TagEnd::Strikethrough, &range),
            Event::Start(Tag::BlockQuote(kind)) => {
                skip_to_end(&mut events, TagEnd::BlockQuote(kind), &range);
                // Markdown draws a line that directly follows a quote into it, though its author wrote no `>`.
                let unmarked = markdown[range].lines().filter(|line| !line.trim_start().starts_with('>'));
                lines.end_line();
                unmarked.for_each(|line| lines.push(&format!("{line}\n")));
            }
            Event::Start(Tag::Link { dest_url, .. }) => {
                let declares = KEY.find(&markdown[range.clone()]).map_or("", |key| key.as_str());
                lines.push(&format!("{declares} {dest_url} "));
                skip_to_end(&mut events, TagEnd::Link, &range);
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => lines.push(&html_as_text(&markdown[range])),
            Event::Start(Tag::Item) => {
                lines.end_line();
                lines.current.is_list_item = true;
            }
            Event::Text(text) => lines.push(&text),
            Event::Code(code) => lines.push(code_as_text(&code)),
            Event::SoftBreak
            | Event::HardBreak
            | Event::Start(Tag::Paragraph | Tag::Heading { .. })
            | Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item | TagEnd::HtmlBlock) => lines.end_line(),
            _ => {}
        }
    }
    lines.end_line();
    lines.ended
}

/// Passes over the element that spans `element`, and all that is nested in it.
fn skip_to_end(events: &mut OffsetIter, end: TagEnd, element: &Range<usize>) {
    for (event, range) in events {
        if event == Event::End(end) && range == *element {
            return;
        }
    }
}

#[derive(Default)]
struct Lines {
    ended: Vec<Line>,
    current: Line,
}

impl Lines {
    fn push(&mut self, text: &str) {
        for part in text.split_inclusive('\n') {
            self.current.text.push_str(part.trim_end_matches(['\r', '\n']));
            if part.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if !self.current.text.trim().is_empty() {
            self.ended.push(std::mem::take(&mut self.current));
        }
    }
}

/// An address in backticks counts. A whole declaration in them is an example, and the key alone is only a word.
fn code_as_text(code: &str) -> &str {
    match KEY.find(code) {
        None => code,
        Some(key) if key.len() == code.len() => code.trim_end_matches(':'),
        Some(_) => "code",
    }
}

fn html_as_text(html: &str) -> String {
    static TALK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?is)<!--.*?(?:-->|$)|<pre\b.*?(?:</pre>|$)|<blockquote\b.*?(?:</blockquote>|$)|<code\b.*?</code>")
    });
    static LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?is)<a\s[^>]*?href="([^"]*)"[^>]*>(?:.*?</a>)?"#));
    static BREAK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)<(?:br|p|li)\b[^>]*>"));
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)</?[a-z][a-z0-9]*(?:\s[^>]*)?/?>"));
    let text = TALK.replace_all(html, "");
    let text = LINK.replace_all(&text, " $1 ");
    let text = BREAK.replace_all(&text, "\n");
    TAG.replace_all(&text, "").into_owned()
}
