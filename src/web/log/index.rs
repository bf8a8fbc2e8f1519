//! Where a log's lines and steps are: found in one pass, which goes on from where it stopped when the log grows.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::RangeInclusive;
use std::os::unix::fs::{FileExt, MetadataExt};

use memchr::{memchr, memchr_iter, memmem, memrchr};
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::STEP_MARKER;

/// Marks are about this far apart, which bounds what is read to reach any line.
const STRIDE: u64 = 256 << 10;

/// No more than this is read of a line.
const LONGEST_LINE: u64 = 16 << 10;

/// A job may print markers of its own, of any length and without end.
const MOST_STEPS: usize = 200;
const LONGEST_NAME: usize = 200;

/// Where a step begins in the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Step {
    pub name: String,
    pub line: u64,
}

#[derive(Default)]
pub struct Index {
    /// A log is replaced by its masked copy when the job ends.
    inode: u64,
    length: u64,
    scanned: u64,
    whole_lines: u64,
    /// Where the line after the last whole one starts.
    line_start: u64,
    /// Some lines, each with where it starts.
    marks: Vec<(u64, u64)>,
    steps: Vec<Step>,
}

impl Index {
    pub fn extend(&mut self, file: &File) -> io::Result<()> {
        let metadata = file.metadata()?;
        if metadata.ino() != self.inode || metadata.len() < self.length {
            *self = Self { inode: metadata.ino(), ..Self::default() };
        }
        self.length = metadata.len();
        let mut buffer = vec![0; STRIDE as usize];
        while self.scanned < self.length {
            let chunk = &mut buffer[..STRIDE.min(self.length - self.scanned) as usize];
            file.read_exact_at(chunk, self.scanned)?;
            let is_within_a_line = self.scanned > self.line_start;
            // A very long line is followed by a mark, so that nobody has to read through it again.
            match if is_within_a_line { memchr(b'\n', chunk) } else { memrchr(b'\n', chunk) } {
                Some(end) => self.take_lines(&chunk[..=end], is_within_a_line),
                None if chunk.len() == STRIDE as usize => self.scanned += STRIDE,
                None => break,
            }
        }
        Ok(())
    }

    fn take_lines(&mut self, lines: &[u8], is_rest_of_a_line: bool) {
        let starts_a_line = |&at: &usize| if at == 0 { !is_rest_of_a_line } else { lines[at - 1] == b'\n' };
        let markers = memmem::find_iter(lines, STEP_MARKER).filter(starts_a_line);
        for at in markers.take(MOST_STEPS - self.steps.len()) {
            let rest = &lines[at + STEP_MARKER.len()..];
            let Some(end) = memchr(b'\n', rest).filter(|end| *end <= LONGEST_NAME) else { continue };
            let line = self.whole_lines + memchr_iter(b'\n', &lines[..at]).count() as u64 + 1;
            self.steps.push(Step { name: String::from_utf8_lossy(&rest[..end]).trim_end().into(), line });
        }
        self.whole_lines += memchr_iter(b'\n', lines).count() as u64;
        self.scanned += lines.len() as u64;
        self.line_start = self.scanned;
        if self.scanned - self.mark_before(u64::MAX).1 >= STRIDE / 2 {
            self.marks.push((self.whole_lines + 1, self.scanned));
        }
    }

    fn mark_before(&self, line: u64) -> (u64, u64) {
        self.marks[..self.marks.partition_point(|mark| mark.0 <= line)].last().copied().unwrap_or((1, 0))
    }

    /// Gives each line's number, its bytes without the line feed, and whether those are all of it.
    pub fn read(
        &self,
        file: &File,
        lines: RangeInclusive<u64>,
        mut take: impl FnMut(u64, &[u8], bool),
    ) -> io::Result<()> {
        // The reader is somewhere in line `at`.
        let mut reader = BufReader::new(file);
        let mut at = 0;
        let mut bytes = Vec::new();
        for line in lines {
            let (marked, offset) = self.mark_before(line);
            if marked > at {
                reader.seek(SeekFrom::Start(offset))?;
                at = marked;
            }
            (at..line).try_for_each(|_| reader.skip_until(b'\n').map(drop))?;
            bytes.clear();
            reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)?;
            let has_ended = bytes.pop_if(|byte| *byte == b'\n').is_some();
            at = line + u64::from(has_ended);
            take(line, &bytes, (bytes.len() as u64) < LONGEST_LINE);
        }
        Ok(())
    }

    pub fn whole_lines(&self) -> u64 {
        self.whole_lines
    }

    pub fn ends_within_a_line(&self) -> bool {
        self.length > self.line_start
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn finds_every_line_and_step_however_the_log_grew() {
        let line = |n: usize| match n {
            _ if n % 9000 == 1 => format!("{STEP_MARKER}s{n}"),
            5000 | 5001 => "x".repeat(3 * STRIDE as usize + n),
            _ => format!("{n} {STEP_MARKER}{}", "y".repeat(n % 50)),
        };
        let text = String::from_iter((1..=20_000).map(|n| line(n) + "\n")) + "unfinished";
        for piece in [text.len(), 70_001, 4099] {
            let mut file = tempfile::tempfile().unwrap();
            let mut index = Index::default();
            for bytes in text.as_bytes().chunks(piece) {
                file.write_all(bytes).unwrap();
                index.extend(&file).unwrap();
            }
            assert_eq!((index.whole_lines(), index.ends_within_a_line()), (20_000, true));
            assert_eq!(index.steps(), [1, 9001, 18_001].map(|line| Step { name: format!("s{line}"), line }));
            assert!(index.marks.len() <= 2 * text.len() / STRIDE as usize);
            for lines in [1..=20_000, 4999..=5003, 5002..=5002, 17_777..=17_780] {
                let mut read = Vec::new();
                let check = |n, bytes: &[u8], is_whole| {
                    assert!(line(n as usize).as_bytes().starts_with(bytes), "line {n}");
                    assert_eq!(is_whole, bytes.len() == line(n as usize).len());
                    read.push(n);
                };
                index.read(&file, lines.clone(), check).unwrap();
                assert_eq!(read, Vec::from_iter(lines));
            }
        }
    }
}
