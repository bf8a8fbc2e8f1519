//! Finds the lines of a log that hold a text, as a page shows them: masked, and without colour codes.
//!
//! Showing a line is slow, so few are shown. The text is first sought in big chunks that are not masked. Each line
//! found there counts as it is, unless showing it would change it; then what is shown decides.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::BitOr;
use std::os::unix::fs::FileExt;

use memchr::memmem::Finder;
use memchr::{memchr_iter, memrchr};
use schemars::JsonSchema;
use serde::Serialize;

use super::colours::{LONGEST_TEXT, uncut_text};
use super::plain::without_sequences;
use crate::model::{Attempt, MaskedChunks, Masker, clip, line_around};
use crate::web::Backend;
use crate::web::downloads::open_kept;

/// It fits in a processor's cache, where each pass over it is cheap.
const CHUNK: usize = 256 << 10;

/// How much of the last piece of a huge line is searched again with the next.
const OVERLAP: usize = 16 << 10;

/// About how much of a long line is given on each side of the text.
const CONTEXT: usize = 200;

/// The lines of a log that hold the text `?q=`, in the same case. Secrets are masked first, and so never found.
#[derive(Default, Serialize, JsonSchema)]
pub struct Found {
    /// How many lines hold it, in the whole log.
    pub total: u64,
    /// How many of them come before `matches`.
    pub skipped: u64,
    /// Up to 1,000 of them, from the line `?from=` on.
    pub matches: Vec<Match>,
    /// The `from` of the matches before these.
    pub previous: Option<u64>,
    /// The `from` of the matches after these.
    pub next: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Match {
    /// Counted from 1.
    pub line: u64,
    /// The line, or of one above 4,000 bytes the part around the text.
    pub text: String,
}

/// Counts all the matches, and gives the first `most` from the line `from` on. Absent if there is no log.
pub fn search(backend: &Backend, attempt: &Attempt, text: &str, from: u64, most: usize) -> io::Result<Option<Found>> {
    let Some(file) = open_kept(&backend.settings, attempt, "log") else { return Ok(None) };
    if text.is_empty() || has_controls(text.as_bytes()) || text.contains('\n') {
        return Ok(Some(Found::default()));
    }
    let mut tally = Tally { from, most, earlier: VecDeque::new(), found: Found::default() };
    Seeker::new(text, &backend.masker).read(&file, attempt.state.has_ended(), &mut tally)?;
    Ok(Some(Found { previous: tally.earlier.front().copied(), ..tally.found }))
}

struct Tally {
    from: u64,
    most: usize,
    /// The last `most` matches before `from`.
    earlier: VecDeque<u64>,
    found: Found,
}

impl Tally {
    fn add(&mut self, line: u64, text: impl FnOnce() -> String) {
        self.found.total += 1;
        if line < self.from {
            self.found.skipped += 1;
            self.earlier.push_back(line);
            if self.earlier.len() > self.most {
                self.earlier.pop_front();
            }
        } else if self.found.matches.len() < self.most {
            self.found.matches.push(Match { line, text: text() });
        } else {
            self.found.next.get_or_insert(line);
        }
    }
}

struct Seeker<'a> {
    text: &'a str,
    /// What a matching line holds before it is masked: the longest part of the text that masking cannot have made.
    clue: Finder<'a>,
    masker: &'a Masker,
}

/// The lines of a chunk that hold the clue, without their escape sequences.
#[derive(Default)]
struct Candidates {
    /// All of them in a row, each with a line feed.
    bytes: Vec<u8>,
    /// For each, how many lines of the chunk come before it, and where it ends in `bytes`.
    lines: Vec<(usize, usize)>,
}

impl<'a> Seeker<'a> {
    fn new(text: &'a str, masker: &'a Masker) -> Self {
        let clue = text.split('*').max_by_key(|part| part.len()).unwrap_or(text);
        Self { text, clue: Finder::new(clue), masker }
    }

    /// An unfinished last line is left out unless the log is complete, since it may hold half a secret.
    fn read(&self, file: &File, is_complete: bool, tally: &mut Tally) -> io::Result<()> {
        let length = file.metadata()?.len();
        let mut buffer = vec![0; CHUNK];
        let mut spare = Vec::new();
        let mut candidates = Candidates::default();
        let mut offset = 0;
        let mut line = 1;
        while offset < length {
            let filled = file.read_at(&mut buffer, offset)?;
            if let Some(end) = memrchr(b'\n', &buffer[..filled]) {
                let chunk = &buffer[..=end];
                let count = candidates.gather(without_sequences(chunk, &mut spare), &self.clue);
                self.count(&candidates, chunk, line, tally);
                offset += chunk.len() as u64;
                line += count as u64;
                continue;
            }
            let (size, has_ended) = measure_line(file, offset)?;
            if (has_ended || is_complete)
                && let Some(text) = self.find_in_pieces(reader_at(file, offset)?.take(size))?
            {
                tally.add(line, || text);
            }
            if !has_ended {
                break;
            }
            offset += size;
            line += 1;
        }
        Ok(())
    }

    fn count(&self, candidates: &Candidates, chunk: &[u8], first_line: u64, tally: &mut Tally) {
        let hidden = self.masker.hidden_starts(&candidates.bytes);
        let mut hidden = hidden.as_slice();
        let any_has_controls = has_controls(&candidates.bytes);
        let is_clue_enough = self.clue.needle() == self.text.as_bytes();
        let mut line_ends = memchr_iter(b'\n', chunk).enumerate();
        let mut start = 0;
        for &(index, end) in &candidates.lines {
            let plain = &candidates.bytes[start..end];
            start = end;
            let hidden_here = hidden.split_off(..hidden.iter().take_while(|at| **at < end).count());
            let is_shown_as_it_is =
                hidden_here.is_some_and(<[_]>::is_empty) && !(any_has_controls && has_controls(plain));
            let mut shown = || {
                let (_, end) = line_ends.find(|(it, _)| *it == index)?;
                self.excerpt(&uncut_text(&chunk[line_around(chunk, end)], self.masker))
            };
            let line = first_line + index as u64;
            if !is_shown_as_it_is {
                if let Some(text) = shown() {
                    tally.add(line, || text);
                }
            } else if is_clue_enough || String::from_utf8_lossy(plain).contains(self.text) {
                tally.add(line, || shown().unwrap_or_default());
            }
        }
    }

    /// For a line that may be of any length.
    fn find_in_pieces(&self, line: impl Read) -> io::Result<Option<String>> {
        let mut masked = Vec::new();
        let mut spare = Vec::new();
        for piece in MaskedChunks::of_whole(line, self.masker.clone()) {
            masked.drain(..masked.len().saturating_sub(OVERLAP));
            masked.extend(piece?);
            if self.clue.find(without_sequences(&masked, &mut spare)).is_some()
                && let Some(text) = self.excerpt(&uncut_text(&masked, self.masker))
            {
                return Ok(Some(text));
            }
        }
        Ok(None)
    }

    /// Of a shown line, if it holds the text.
    fn excerpt(&self, line: &str) -> Option<String> {
        let at = line.find(self.text)?;
        if line.len() <= LONGEST_TEXT {
            return Some(line.into());
        }
        let start = (at.saturating_sub(CONTEXT)..at).find(|start| line.is_char_boundary(*start)).unwrap_or(at);
        let rest = clip(&line[start..], at - start + self.text.len() + CONTEXT);
        Some(if start == 0 { rest } else { format!("…{rest}") })
    }
}

impl Candidates {
    /// Takes them from these whole lines instead, and tells how many lines there are.
    fn gather(&mut self, plain: &[u8], clue: &Finder) -> usize {
        self.bytes.clear();
        self.lines.clear();
        let mut rest = plain;
        let mut index = 0;
        while let Some(at) = clue.find(rest).filter(|_| !rest.is_empty()) {
            let line = line_around(rest, at);
            if line.start > 0 {
                index += memchr_iter(b'\n', &rest[..line.start]).count();
            }
            let text = &rest[line.start..line.end - 1];
            self.bytes.extend_from_slice(text.strip_suffix(b"\r").unwrap_or(text));
            self.bytes.push(b'\n');
            self.lines.push((index, self.bytes.len()));
            rest = &rest[line.end..];
            index += 1;
        }
        index + memchr_iter(b'\n', rest).count()
    }
}

/// Other than tabs and line feeds. It looks at every byte without a branch, which is faster than stopping early.
fn has_controls(text: &[u8]) -> bool {
    let is_control = |byte: &u8| byte.is_ascii_control() & (*byte != b'\t') & (*byte != b'\n');
    text.iter().map(is_control).fold(false, BitOr::bitor)
}

fn reader_at(mut file: &File, offset: u64) -> io::Result<&File> {
    file.seek(SeekFrom::Start(offset))?;
    Ok(file)
}

/// The size of the line that starts here, and whether a line feed ends it.
fn measure_line(file: &File, offset: u64) -> io::Result<(u64, bool)> {
    let size = BufReader::with_capacity(CHUNK, reader_at(file, offset)?).skip_until(b'\n')? as u64;
    let mut last = [0];
    file.read_at(&mut last, offset + size.saturating_sub(1))?;
    Ok((size, last == *b"\n"))
}
