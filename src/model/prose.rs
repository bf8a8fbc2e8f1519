//! Tells what a person says in a comment or a description from what they only quote or hide.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// The lines that start outside any code and any HTML comment, as GitHub reads the Markdown.
pub fn spoken_lines(markdown: &str) -> impl Iterator<Item = &str> {
    let mut unspoken = Vec::new();
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) | Event::Code(_) | Event::InlineHtml(_) => unspoken.push(range),
            // Such a block runs to the next blank line, so it takes in the text under a pasted picture.
            Event::Start(Tag::HtmlBlock) => unspoken.extend(html_comments(markdown, range)),
            _ => {}
        }
    }
    let mut end = 0;
    markdown.split_inclusive('\n').filter_map(move |line| {
        let start = end;
        end += line.len();
        let around = unspoken.get(unspoken.partition_point(|range| range.end <= start));
        around.is_none_or(|range| start < range.start).then(|| line.trim_end())
    })
}

fn html_comments(markdown: &str, block: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = block.start;
    markdown[block].split_inclusive("-->").filter_map(move |part| {
        start += part.len();
        Some(start - part.len() + part.find("<!--")?..start)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_quoted_or_hidden_is_not_said() {
        let is_said = |markdown: &str| spoken_lines(markdown).any(|line| line == "do it");
        for markdown in [
            "```sh\ndo it\n```",
            "````\n```\ndo it\n````",
            "~~~\r\ndo it",
            "a `span\ndo it\nof code`",
            "so <!--\ndo it\n-->",
            "<!-- A template:\n\ndo it\n\n-->",
            "<details><!-- a -->\n<!--\ndo it\n-->",
        ] {
            assert!(!is_said(markdown), "{markdown}");
        }
        for markdown in [
            "Thanks!\r\ndo it\r\n",
            "```\nlog\n```\n```a```\ndo it",
            "> quoted\ndo it",
            "    indented\ndo it",
            "<img src=a.png>\ndo it",
            "<!-- a -->\ndo it",
            "a comment starts with `<!--`\ndo it",
            "- ```\n  a list ends its own block\n\ndo it",
        ] {
            assert!(is_said(markdown), "{markdown}");
        }
    }
}
