//! Bytes to text: a whole document within the limit, or the clean lines of a log of any size.

use std::borrow::Cow;
use std::io::{self, BufRead, Cursor, Read};
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::Reader;
use quick_xml::events::Event;
use regex::Regex;

use super::error::ResultsError;
use super::limits::{MAX_FILE, MAX_MESSAGE, MAX_OBJECTS};
use crate::model::millis_of;

/// As Jenkins and GitHub Actions put it before each line.
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[?[0-9]{4}-[0-9-]{5}T[0-9:.]+Z\]? "));

pub(super) fn document(input: impl Read) -> Result<String, ResultsError> {
    decode(bytes_of(input)?, UTF_8)
}

/// In the encoding that its declaration names.
pub(super) fn xml_document(input: impl Read) -> Result<String, ResultsError> {
    let bytes = bytes_of(input)?;
    let encoding = match Reader::from_reader(&bytes[..]).read_event() {
        Ok(Event::Decl(declaration)) if !bytes.is_ascii() && declaration.encoding().is_some() => {
            let unknown = || ResultsError::Malformed("its XML declaration names an unknown encoding".into());
            // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
            declaration.encoder().ok_or_else(unknown)?.output_encoding()
        }
        _ => UTF_8,
    };
    decode(bytes, encoding)
}

fn bytes_of(input: impl Read) -> Result<Vec<u8>, ResultsError> {
    let mut bytes = Vec::new();
    if input.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE {
        return Err(ResultsError::TooLarge);
    }
    Ok(bytes)
}

fn decode(bytes: Vec<u8>, encoding: &'static Encoding) -> Result<String, ResultsError> {
    // The usual file needs no decoding, and so no second copy in memory.
    match encoding.decode(&bytes).0 {
        Cow::Borrowed(text) if text.len() == bytes.len() => Ok(String::from_utf8(bytes).map_err(io::Error::other)?),
        text => Ok(text.into_owned()),
    }
}

/// An object of three bytes takes far more than that once it is read, so their number has a limit too.
pub(super) fn json_document(input: impl Read) -> Result<String, ResultsError> {
    let text = document(input)?;
    if memchr::memchr_iter(b'{', text.as_bytes()).count() > MAX_OBJECTS {
        return Err(ResultsError::Malformed(format!("over the limit of {MAX_OBJECTS} JSON objects")));
    }
    Ok(text)
}

/// Lines that end in LF, CRLF or CR, without colours or timestamps, and cut at [`MAX_MESSAGE`].
pub(super) struct Lines<'a> {
    input: Box<dyn BufRead + 'a>,
    bytes: Vec<u8>,
    text: String,
    number: u64,
    /// The byte that ended the last line, if any did.
    ending: Option<u8>,
}

impl<'a> Lines<'a> {
    pub fn new(mut input: impl BufRead + 'a) -> Result<Self, ResultsError> {
        let input: Box<dyn BufRead> = match Encoding::for_bom(input.fill_buf()?) {
            Some(_) => Box::new(Cursor::new(document(input)?)),
            None => Box::new(input),
        };
        Ok(Self { input, bytes: Vec::new(), text: String::new(), number: 0, ending: None })
    }

    pub fn next(&mut self) -> io::Result<Option<&str>> {
        if self.ending == Some(b'\r') && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        self.bytes.clear();
        self.ending = None;
        self.number += 1;
        while self.ending.is_none() {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                break;
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let length = end.unwrap_or(buffer.len());
            self.bytes.extend(&buffer[..length.min(MAX_MESSAGE - self.bytes.len())]);
            self.ending = end.map(|end| buffer[end]);
            self.input.consume(length + usize::from(end.is_some()));
        }
        let mut text = UTF_8.decode_without_bom_handling(&self.bytes).0;
        if text.contains('\x1b') {
            text = Cow::Owned(anstream::adapter::strip_str(&text).to_string());
        }
        self.text.clear();
        self.text.push_str(&text[TIMESTAMP.find(&text).map_or(0, |stamp| stamp.end())..]);
        Ok(Some(&self.text))
    }

    /// Whether the input stopped in the middle of the last line.
    pub fn is_cut(&self) -> bool {
        self.ending.is_none()
    }

    /// An error in the last line.
    pub fn malformed(&self, cause: &str) -> ResultsError {
        ResultsError::Malformed(format!("line {}: {cause}", self.number))
    }
}

/// From a number of seconds.
pub(super) fn millis(seconds: &str) -> Option<u32> {
    millis_of(seconds.trim().parse().ok()?)
}

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}
