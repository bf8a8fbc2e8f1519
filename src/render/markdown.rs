//! Keeps other people's text as text in GitHub's Markdown: no markup, mention, backlink or marker.

use serde::Serialize;

use crate::view::{Piece, Prose};

/// Prose in which all that needed escaping is escaped. A template shows it with `{{prose value}}`.
#[derive(Clone, Debug, Serialize)]
pub struct Markdown {
    markdown: String,
}

impl From<Prose> for Markdown {
    fn from(prose: Prose) -> Self {
        let pieces = prose.pieces().iter().enumerate().map(|(index, piece)| match piece {
            Piece::Own(words) => (*words).into(),
            Piece::Text(words) => text(words),
            Piece::Strong(words) => format!("**{}**", text(words)),
            Piece::Code(words) => code(words),
            Piece::Cell(words) => cell(words),
            Piece::Block(lines) if index == 0 => block(lines, "text"),
            Piece::Block(lines) => format!("\n\n{}", block(lines, "text")),
            Piece::Link { code: words, url: address } => format!("[{}]({})", code(words), url(address)),
            Piece::Pull(number) => format!("#{number}"),
        });
        Self { markdown: pieces.collect() }
    }
}

/// Invisible, and enough to keep GitHub from seeing a mention, a reference or one of our markers.
const JOINER: char = '\u{2060}';

fn defuse_markers(text: &str) -> String {
    text.replace("<!-- autotester:", &format!("<!--{JOINER} autotester:"))
}

/// Control characters, and those that turn the direction of the text around it.
fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn one_line(text: &str) -> String {
    defuse_markers(text).replace(is_unprintable, " ").trim().into()
}

/// For running text. Entities work within HTML too, where backslashes do not.
pub fn text(text: &str) -> String {
    let line = one_line(text);
    let mut out = String::with_capacity(line.len());
    for (at, c) in line.char_indices() {
        let before = &line[..at];
        let after = &line[at + c.len_utf8()..];
        let follows =
            |word: &str| before.get(at.saturating_sub(word.len())..).is_some_and(|end| end.eq_ignore_ascii_case(word));
        // The value may start a line, where these begin a list or a rule.
        let begins_a_block = matches!(c, '-' | '+' | '=') && at == 0
            || matches!(c, '.' | ')')
                && at > 0
                && before.bytes().all(|byte| byte.is_ascii_digit())
                && !after.starts_with(char::is_numeric);
        let is_within_word = before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        if c == '.' && (follows("www") || follows("github")) {
            out.push(JOINER);
        }
        if "<>&#\\`*[]|~$".contains(c) || c == '_' && !is_within_word || begins_a_block {
            out.push_str(&format!("&#{};", u32::from(c)));
        } else {
            out.push(c);
        }
        if matches!(c, '#' | '@') || c == ':' && after.starts_with("//") || c == '-' && follows("gh") {
            out.push(JOINER);
        }
    }
    out
}

fn backticks(text: &str, least: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest_run + 1))
}

/// A code span.
pub fn code(text: &str) -> String {
    let line = one_line(text);
    let ticks = backticks(&line, 1);
    let padding = if line.is_empty() || line.starts_with('`') || line.ends_with('`') { " " } else { "" };
    format!("{ticks}{padding}{line}{padding}{ticks}")
}

/// A code span in a table.
pub fn cell(text: &str) -> String {
    code(&text.replace('|', "¦"))
}

/// A code span within HTML, as in a `<summary>`, where Markdown is not read.
pub fn html_code(text: &str) -> String {
    format!("<code>{}</code>", one_line(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

/// A fenced block. It must start its line.
pub fn block(text: &str, language: &str) -> String {
    let text = defuse_markers(text).replace(|c| is_unprintable(c) && !matches!(c, '\n' | '\t'), " ");
    let fence = backticks(&text, 3);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

/// A link's destination; anything but a web address leads nowhere.
pub fn url(text: &str) -> String {
    let address = url::Url::parse(text).ok().filter(|address| matches!(address.scheme(), "http" | "https"));
    let encode = |c: char| if "()|<>\\ `".contains(c) { format!("%{:02X}", c as u8) } else { c.into() };
    address.map_or("#".into(), |address| address.as_str().chars().map(encode).collect())
}

/// The whole lines that fit, so that no code span is left open. An open block runs to the end, and stays text.
pub fn cut(text: &str, most: usize) -> &str {
    let end = text.as_bytes()[..most.min(text.len())].iter().rposition(|&byte| byte == b'\n');
    &text[..end.unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    fn hostile() -> impl Strategy<Value = String> {
        let pieces = "`|``|```|~~~|\n|\n\n|\r|    |</details>|<img src=x>|<!-- autotester:status -->|@team|#12|GH-3|**|_|[a](b)|![|\\|&amp;|> |- |1. |===|https://github.com/a/b/pull/1|a|é|$";
        prop::collection::vec(prop::sample::select(pieces.split('|').chain(["|"]).collect::<Vec<_>>()), 0..12)
            .prop_map(|pieces| pieces.concat())
    }

    /// The markup in a document, and its text outside code.
    fn read(markdown: &str) -> (Vec<String>, String) {
        let mut markup = Vec::new();
        let mut prose = String::new();
        let mut in_block = false;
        for event in
            Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH)
        {
            match event {
                Event::Start(Tag::CodeBlock(_)) => in_block = true,
                Event::End(_) => in_block = false,
                Event::Text(text) if !in_block => prose.push_str(&text),
                Event::Text(_) | Event::Code(_) | Event::Start(Tag::Paragraph) => {}
                other => markup.push(format!("{other:?}")),
            }
        }
        (markup, prose)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn text_shows_as_typed_and_calls_nobody(input in hostile()) {
            let (markup, prose) = read(&text(&input));
            prop_assert_eq!(markup, Vec::<String>::new());
            prop_assert_eq!(prose.replace(JOINER, ""), one_line(&input).replace(JOINER, ""));
            for live in ["@team", "#12", "GH-3", "https://", "<!-- autotester:"] {
                prop_assert!(!prose.contains(live), "{live} in {prose}");
            }
        }

        #[test]
        fn nothing_leaves_a_span_or_a_block(input in hostile()) {
            for markdown in [format!("a {} z", code(&input)), format!("a\n{}\n\nz", block(&input, "text"))] {
                let (markup, prose) = read(&markdown);
                prop_assert_eq!(markup, Vec::<String>::new());
                prop_assert_eq!(prose.replace(' ', ""), "az");
                prop_assert!(!markdown.contains("<!-- autotester:"));
            }
        }

        #[test]
        fn nothing_leaves_a_summary(input in hostile()) {
            let html = html_code(&input);
            prop_assert_eq!((html.matches('<').count(), html.lines().count()), (2, 1));
        }
    }

    #[test]
    fn only_web_addresses_become_links() {
        assert_eq!(url("https://ci.example.org/job/a (b)/7/"), "https://ci.example.org/job/a%20%28b%29/7/");
        assert_eq!(url("javascript:alert(1)"), "#");
    }
}
