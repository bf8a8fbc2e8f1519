//! Cuts a log into blocks of whole lines. Where it cuts depends on the bytes alone, not on how they arrive.

use std::io::{self, Read};

use memchr::{memchr, memchr_iter, memrchr};

const BLOCK_BYTES: usize = 64 * 1024;
/// Bounds the memory that the excerpt spends on a block of very short lines.
const BLOCK_LINES: usize = 2048;
/// What stays of each end of a line that outgrows a block. It is far more than is ever shown, so the cut,
/// which may halve a secret, is never seen.
const LINE_END_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub struct Block {
    pub first_line: u64,
    /// How many LFs it holds.
    pub lines: u64,
    pub bytes: Vec<u8>,
}

impl Block {
    /// Tells the number of each line that it is given, going forward.
    pub fn line_numbers(&self) -> impl FnMut(&Spot) -> u64 {
        let mut number = self.first_line;
        let mut counted = 0;
        move |spot| {
            let (skipped, rest) = self.bytes[counted..].split_at(spot.start() - counted);
            // Counting takes time, so it starts from the nearer end.
            number = if skipped.len() <= rest.len() {
                number + count_lines(skipped) as u64
            } else {
                self.first_line + self.lines - count_lines(rest) as u64
            };
            counted = spot.start();
            number
        }
    }
}

pub struct Blocks<R> {
    log: R,
    unfinished: Vec<u8>,
    next_line: u64,
}

impl<R: Read> Blocks<R> {
    pub fn new(log: R) -> Self {
        Self { log, unfinished: Vec::new(), next_line: 1 }
    }

    /// At the end of the log, the block is empty.
    pub fn read(&mut self) -> io::Result<Block> {
        let mut bytes = Vec::with_capacity(BLOCK_BYTES);
        bytes.append(&mut self.unfinished);
        let mut end = loop {
            self.log.by_ref().take((BLOCK_BYTES - bytes.len()) as u64).read_to_end(&mut bytes)?;
            if bytes.len() < BLOCK_BYTES {
                break bytes.len();
            }
            match memrchr(b'\n', &bytes) {
                Some(last) => break last + 1,
                None => drop(bytes.drain(LINE_END_BYTES..BLOCK_BYTES - LINE_END_BYTES)),
            }
        };
        let mut count = count_lines(&bytes[..end]);
        if count > BLOCK_LINES {
            count = BLOCK_LINES;
            end = memchr_iter(b'\n', &bytes).nth(count - 1).map_or(end, |last| last + 1);
        }
        self.unfinished.extend(bytes.drain(end..));
        let first_line = self.next_line;
        self.next_line += count as u64;
        Ok(Block { first_line, lines: count as u64, bytes })
    }
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
}

/// Each line with its LF.
pub fn lines(bytes: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> + Clone {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

/// One line among its neighbours, which may lie in the blocks on either side.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub line: &'a [u8],
    before: [&'a [u8]; 2],
    after: [&'a [u8]; 2],
}

impl<'a> Spot<'a> {
    /// The line that holds byte `at` of the middle block.
    pub fn new([previous, block, next]: [&'a [u8]; 3], at: usize) -> Self {
        let start = memrchr(b'\n', &block[..at]).map_or(0, |end| end + 1);
        let end = memchr(b'\n', &block[at..]).map_or(block.len(), |end| at + end + 1);
        Self { line: &block[start..end], before: [previous, &block[..start]], after: [&block[end..], next] }
    }

    /// Where the line starts in its block.
    pub fn start(&self) -> usize {
        self.before[1].len()
    }

    /// The nearest first.
    pub fn above(&self) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.before.into_iter().flat_map(lines).rev()
    }

    pub fn below(&self) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.after.into_iter().flat_map(lines)
    }
}
