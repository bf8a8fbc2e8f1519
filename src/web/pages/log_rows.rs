//! A log's lines as HTML, in their colours and with the searched text marked.

use std::fmt::Write;
use std::ops::Range;

use crate::web::log::{Pen, Span, text_of};
use crate::web::templates::escape;

/// In one line.
const MOST_MARKS: usize = 50;

/// The text may run across several spans.
pub fn html(spans: &[Span], searched: &str) -> String {
    let line = text_of(spans);
    let found = line.match_indices(searched).take_while(|_| !searched.is_empty());
    let marks = Vec::from_iter(found.take(MOST_MARKS).map(|(at, _)| at..at + searched.len()));
    let mut html = String::new();
    let mut start = 0;
    for Span { pen: Pen { colour, is_bold }, text } in spans {
        let marked = with_marks(&line, start..start + text.len(), &marks);
        start += text.len();
        let _ = match (*colour, is_bold) {
            ("", false) => write!(html, "{marked}"),
            (_, false) => write!(html, r#"<span class="{colour}">{marked}</span>"#),
            (_, true) => write!(html, r#"<b class="{colour}">{marked}</b>"#),
        };
    }
    html
}

/// A line of which nothing is known but its text.
pub fn plain_html(text: &str, searched: &str) -> String {
    html(&[Span { text: text.into(), ..Span::default() }], searched)
}

fn with_marks(line: &str, part: Range<usize>, marks: &[Range<usize>]) -> String {
    let mut html = String::new();
    let mut written_to = part.start;
    let within = marks.iter().map(|mark| mark.start.max(part.start)..mark.end.min(part.end));
    for mark in within.filter(|mark| !mark.is_empty()) {
        let _ = write!(html, "{}<mark>{}</mark>", escape(&line[written_to..mark.start]), escape(&line[mark.clone()]));
        written_to = mark.end;
    }
    html + &escape(&line[written_to..part.end])
}
