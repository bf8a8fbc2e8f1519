//! Masks a file of any size piece by piece, with no secret cut in two.

use std::io::{self, Read};

use super::masker::{Masker, hide};

const CHUNK: usize = 256 << 10;

/// Where a line is longer than a chunk, this much of it waits for the next one.
const OVERLAP: usize = 64 << 10;

pub struct MaskedChunks<R> {
    /// Absent once it has ended.
    input: Option<R>,
    masker: Masker,
    unsent: Vec<u8>,
    is_growing: bool,
}

impl<R: Read> MaskedChunks<R> {
    pub fn of_whole(input: R, masker: Masker) -> Self {
        Self { input: Some(input), masker, unsent: Vec::new(), is_growing: false }
    }

    /// An unfinished last line is left out, since it may hold half a secret.
    pub fn of_growing(input: R, masker: Masker) -> Self {
        Self { is_growing: true, ..Self::of_whole(input, masker) }
    }

    fn mask_next(&mut self, mut input: R) -> io::Result<Vec<u8>> {
        let has_ended = input.by_ref().take(CHUNK as u64).read_to_end(&mut self.unsent)? < CHUNK;
        self.input = (!has_ended).then_some(input);
        let mut places = self.masker.places(&self.unsent);
        let whole_lines = memchr::memrchr(b'\n', &self.unsent).map_or(0, |end| end + 1);
        let end = match (has_ended, self.is_growing) {
            (true, false) => self.unsent.len(),
            (true, true) => whole_lines,
            (false, _) => whole_lines.max(self.unsent.len() - OVERLAP),
        };
        places.retain(|place| place.start < end);
        let end = places.last().map_or(end, |place| place.end.max(end));
        let masked = hide(&self.unsent[..end], &places).into_owned();
        self.unsent.drain(..end);
        Ok(masked)
    }
}

impl<R: Read> Iterator for MaskedChunks<R> {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let input = self.input.take()?;
        Some(self.mask_next(input))
    }
}
