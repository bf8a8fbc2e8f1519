//! The ways in which a terminal or a file format respells a text, and the way back from a place in the plain text.

use std::ops::{BitOr, Range};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::model::line_around;

#[derive(Clone, Copy)]
pub enum Escaping {
    /// Colours and other control codes. GoogleTest leaves out the ESC of those that it puts into XML.
    Terminal,
    /// With the spellings that CTest and pytest have for a control code, and the seams between CDATA sections.
    Xml,
    /// As in JSON, C, the shell and CSV.
    Quoting,
    Url,
}

fn fixed(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is fixed")
}

static TERMINAL: LazyLock<Regex> = LazyLock::new(|| {
    fixed(concat!(
        r"(?:\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]",
        r"|\[[0-9;]+m|\[[mK]|[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f])+",
    ))
});
static XML: LazyLock<Regex> = LazyLock::new(|| {
    fixed(concat!(
        r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#[xX][[:xdigit:]]{1,6});",
        r"|\[NON-XML-CHAR-0x1B\]|#x1B|\]\]>(?:\]\]&gt;)?<!\[CDATA\[",
    ))
});
static QUOTING: LazyLock<Regex> = LazyLock::new(|| {
    fixed(concat!(
        r#"'\\''|'"'"'|""|(?:\\u[[:xdigit:]]{4})+"#,
        r"|\\(?:x[[:xdigit:]]{2}|[0-3][0-7]{2}|[eEnrt]|[ [:punct:]])",
    ))
});
static URL: LazyLock<Regex> = LazyLock::new(|| fixed("%[[:xdigit:]]{2}"));

/// Whether two bytes may be part of a match of the patterns above. Colour codes without their ESC are known by their
/// end. It has no branches, so that the compiler tests many pairs at once.
fn may_be_in_escape(first: u8, second: u8) -> bool {
    let is_control = first.is_ascii_control() & (first != b'\n') & (first != b'\t');
    let is_colour = (first.is_ascii_digit() | (first == b';') | (first == b'[')) & (second == b'm');
    let is_bracketed = (first == b'[') & ((second == b'K') | (second == b'N')) | (first == b']') & (second == b']');
    let is_entity =
        (first == b'&') & (second.is_ascii_lowercase() | (second == b'#')) | (first == b'#') & (second == b'x');
    let is_quoted = (first == b'\\') | (first == b'"') & ((second == b'"') | (second == b'\''));
    let is_in_url = (first == b'%') & second.is_ascii_hexdigit();
    is_control | is_colour | is_bracketed | is_entity | is_quoted | is_in_url
}

/// Runs of whole lines, in order, outside of which the text has no escape of any kind. It must end with a line feed.
pub fn lines_with_escapes(text: &[u8]) -> Vec<Range<usize>> {
    const BLOCK: usize = 128;
    let seconds = text.get(1..).unwrap_or_default();
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (block, (firsts, seconds)) in text.chunks(BLOCK).zip(seconds.chunks(BLOCK)).enumerate() {
        let suspects = || firsts.iter().zip(seconds).map(|(first, second)| may_be_in_escape(*first, *second));
        if !suspects().fold(false, BitOr::bitor) {
            continue;
        }
        for (at, is_suspect) in (block * BLOCK..).zip(suspects()) {
            if !is_suspect || runs.last().is_some_and(|run| run.contains(&at)) {
                continue;
            }
            let line = line_around(text, at);
            match runs.last_mut() {
                Some(run) if run.end == line.start => run.end = line.end,
                _ => runs.push(line),
            }
        }
    }
    runs
}

/// A text with one kind of escaping taken off.
pub struct Decoded {
    pub bytes: Vec<u8>,
    /// Each escape's place in `bytes`, and in the text that it came from.
    escapes: Vec<(Range<usize>, Range<usize>)>,
}

impl Escaping {
    pub const OF_FORMATS: [Self; 3] = [Self::Xml, Self::Quoting, Self::Url];

    /// Absent if the text has no such escape.
    pub fn undo(self, text: &[u8]) -> Option<Decoded> {
        let pattern: &Regex = match self {
            Self::Terminal => &TERMINAL,
            Self::Xml => &XML,
            Self::Quoting => &QUOTING,
            Self::Url => &URL,
        };
        let mut decoded = Decoded { bytes: Vec::new(), escapes: Vec::new() };
        let mut copied_to = 0;
        for escape in pattern.find_iter(text) {
            decoded.bytes.extend_from_slice(&text[copied_to..escape.start()]);
            let start = decoded.bytes.len();
            decoded.bytes.extend(self.meaning(escape.as_bytes()).unwrap_or_default());
            decoded.escapes.push((start..decoded.bytes.len(), escape.range()));
            copied_to = escape.end();
        }
        if decoded.escapes.is_empty() {
            return None;
        }
        decoded.bytes.extend_from_slice(&text[copied_to..]);
        Some(decoded)
    }

    /// What an escape that the pattern has matched stands for, if for anything.
    fn meaning(self, escape: &[u8]) -> Option<Vec<u8>> {
        let escape = || str::from_utf8(escape).ok();
        match self {
            Self::Terminal => None,
            Self::Xml => xml_meaning(escape()?).map(String::into_bytes),
            Self::Quoting => quoted_meaning(escape()?),
            Self::Url => Some(percent_encoding::percent_decode_str(escape()?).collect()),
        }
    }
}

fn xml_meaning(escape: &str) -> Option<String> {
    match escape {
        "[NON-XML-CHAR-0x1B]" | "#x1B" => Some("\x1b".into()),
        "]]><![CDATA[" => None,
        "]]>]]&gt;<![CDATA[" => Some("]]>".into()),
        entity => quick_xml::escape::unescape(&entity.to_ascii_lowercase()).ok().map(Into::into),
    }
}

fn quoted_meaning(escape: &str) -> Option<Vec<u8>> {
    let byte = match escape.as_bytes() {
        [b'\\', b'u', ..] => return serde_json::from_str(&format!("\"{escape}\"")).ok().map(String::into_bytes),
        [b'\\', b'x', ..] => u8::from_str_radix(&escape[2..], 16).ok()?,
        [b'\\', b'0'..=b'3', ..] => u8::from_str_radix(&escape[1..], 8).ok()?,
        [b'\\', b'e' | b'E'] => 0x1b,
        [b'\\', b'n'] => b'\n',
        [b'\\', b'r'] => b'\r',
        [b'\\', b't'] => b'\t',
        [.., itself] => *itself,
        [] => return None,
    };
    Some(vec![byte])
}

impl Decoded {
    /// The part of the original text that spells this part of `bytes`, which is not empty.
    pub fn origin(&self, place: Range<usize>) -> Range<usize> {
        self.origin_of_byte(place.start).start..self.origin_of_byte(place.end - 1).end
    }

    fn origin_of_byte(&self, at: usize) -> Range<usize> {
        let earlier = &self.escapes[..self.escapes.partition_point(|(decoded, _)| decoded.start <= at)];
        let original = match earlier.last() {
            Some((decoded, original)) if decoded.contains(&at) => return original.clone(),
            Some((decoded, original)) => original.end + (at - decoded.end),
            None => at,
        };
        original..original + 1
    }
}
