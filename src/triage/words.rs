//! Finds the rules' words in a log, so that only the few lines that hold one meet a regular expression.
//!
//! An automaton takes one dependent step per byte. This hashes four bytes at every second place, each
//! independently of the last and without a branch, which is several times faster with hundreds of words.

/// Two neighbouring runs of four bytes stand for a word. A word of four borrows the byte after it.
pub const SHORTEST_WORD: usize = 4;
/// The bit by which a small letter differs from its capital.
const CASE: u8 = 0x20;
const SLOT_BITS: u32 = 16;
const BUCKETS: usize = 2048;
/// Bytes sifted in one go: two for each bit of the answer.
const STRETCH: usize = 128;

pub struct Words {
    /// By hash: 1 if some word has it. Kept apart from `buckets` to stay in the processor's cache.
    sieve: Box<[u8; 1 << SLOT_BITS]>,
    /// By the low bits of the hash.
    buckets: Vec<Vec<IndexedWord>>,
}

struct IndexedWord {
    word: Box<[u8]>,
    /// The bits of each byte that count: a word with a capital matches only as it is written.
    compared: u8,
    /// The word from `offset` on, and the bits of that that count, for a quick refusal.
    head: u64,
    mask: u64,
    /// Where in the word the hashed bytes start.
    offset: usize,
    rules: Vec<usize>,
}

impl Words {
    /// Takes each word with the number of a rule that wants it.
    pub fn new<'a>(words: impl IntoIterator<Item = (&'a str, usize)>) -> Self {
        let mut index = Self { sieve: Box::new([0; 1 << SLOT_BITS]), buckets: Vec::new() };
        index.buckets.resize_with(BUCKETS, Vec::new);
        for (word, rule) in words {
            let word = word.as_bytes();
            index.add(word, rule);
            // Some tools colour `error` and not the colon after it.
            if let [letters @ .., b':' | b']'] = word
                && letters.len() >= SHORTEST_WORD
            {
                index.add(&[letters, b"\x1b"].concat(), rule);
            }
        }
        index
    }

    fn add(&mut self, word: &[u8], rule: usize) {
        if let [_, a, b, c] = *word {
            self.insert(slot(word), word, 0, rule);
            for next in (0..0x80).filter(|&next| !continues_word(next)) {
                self.insert(slot(&[a, b, c, next]), word, 1, rule);
            }
            return;
        }
        let runs = word.windows(SHORTEST_WORD + 1).enumerate();
        let (rarest, _) = runs.min_by_key(|(_, run)| commonness(run)).unwrap_or_default();
        (rarest..=rarest + 1).for_each(|offset| self.insert(slot(&word[offset..]), word, offset, rule));
    }

    fn insert(&mut self, slot: usize, word: &[u8], offset: usize, rule: usize) {
        self.sieve[slot] = 1;
        let bucket = &mut self.buckets[slot % BUCKETS];
        match bucket.iter_mut().find(|entry| entry.offset == offset && *entry.word == *word) {
            Some(entry) if entry.rules.contains(&rule) => {}
            Some(entry) => entry.rules.push(rule),
            None => bucket.push(IndexedWord::new(word, offset, rule)),
        }
    }

    /// Calls `found` with the place of each word and the rules that want it, line after line.
    pub fn find<'a>(&'a self, text: &[u8], mut found: impl FnMut(usize, &'a [usize])) {
        let mut padded = [b'\n'; STRETCH + 8];
        for start in (0..text.len()).step_by(STRETCH) {
            let rest = &text[start..];
            let stretch = rest.first_chunk().unwrap_or_else(|| {
                padded.fill(b'\n');
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            });
            let mut places = self.sift(stretch);
            while places != 0 {
                let place = 2 * places.trailing_zeros() as usize;
                places &= places - 1;
                let here = head(&stretch[place..]);
                for entry in &self.buckets[slot(&stretch[place..]) % BUCKETS] {
                    if here & entry.mask == entry.head
                        && let Some(at) = (start + place).checked_sub(entry.offset)
                        && entry.is_at(text, at)
                    {
                        found(at, &entry.rules);
                    }
                }
            }
        }
    }

    /// A bit for every second place, set where a word may be.
    #[inline]
    fn sift(&self, stretch: &[u8; STRETCH + 8]) -> u64 {
        let mut places = 0;
        for group in 0..STRETCH / 16 {
            let mut bits = 0;
            for nth in (0..8).rev() {
                bits = 2 * bits + u64::from(self.sieve[slot(&stretch[16 * group + 2 * nth..])]);
            }
            places |= bits << (8 * group);
        }
        places
    }
}

impl IndexedWord {
    fn new(word: &[u8], offset: usize, rule: usize) -> Self {
        let compared = if word.iter().any(u8::is_ascii_uppercase) { u8::MAX } else { !CASE };
        let mask = head(&vec![compared; word.len() - offset]);
        Self { word: word.into(), compared, head: head(&word[offset..]) & mask, mask, offset, rules: vec![rule] }
    }

    /// `error` is in `TypeError` and `error:`, but not in `-Werror`, `errors` or `error_code`.
    #[inline]
    fn is_at(&self, text: &[u8], at: usize) -> bool {
        let rest = text.get(at..).unwrap_or_default();
        let Some((found, after)) = rest.split_at_checked(self.word.len()) else { return false };
        let same = found.iter().zip(&self.word).fold(0, |differ, (found, wanted)| differ | (found ^ wanted))
            & self.compared
            == 0;
        let starts = match &text[..at] {
            // The end of a colour code.
            [] | [.., b'0'..=b'9' | b'[', b'm' | b'K'] => true,
            [.., before] => !(before.is_ascii_alphabetic() && found[0].is_ascii_lowercase()),
        };
        let ends_in_letter = found.last().is_some_and(u8::is_ascii_alphabetic);
        same && starts && !(ends_in_letter && after.first().is_some_and(|&next| continues_word(next)))
    }
}

/// The first eight bytes, or as many as there are.
#[inline]
fn head(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(first) => u64::from_le_bytes(*first),
        None => bytes.iter().rev().fold(0, |head, &byte| head << 8 | u64::from(byte)),
    }
}

#[inline]
fn slot(bytes: &[u8]) -> usize {
    let lower_case = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) | u32::from_le_bytes([CASE; 4]);
    (lower_case.wrapping_mul(0x9E37_79B1) >> (32 - SLOT_BITS)) as usize
}

/// How often a run of bytes may be expected in a build's log: first by the words that fill one, then by its letters.
fn commonness(run: &[u8]) -> (usize, usize) {
    const FILLERS: &[u8] =
        b"-werror: building cmakefiles compiling linking with kernel_test_ tests cuda command version module";
    let is_filler = |part: &&[u8]| FILLERS.windows(SHORTEST_WORD).any(|filler| filler.eq_ignore_ascii_case(part));
    let common_letters = run.iter().filter(|byte| b"aeinorst".contains(&byte.to_ascii_lowercase()));
    (run.windows(SHORTEST_WORD).filter(is_filler).count(), common_letters.count())
}

fn continues_word(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte == b'_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_whole_words_at_every_alignment() {
        let words = Words::new([("error", 0), ("fail", 1), ("Not Run", 2)]);
        let cases: [(&str, &[usize]); 5] = [
            ("FAIL", &[1]),
            ("TypeError: fail.", &[0, 1]),
            ("\x1b[31m\x1b[Kerror\x1b[m", &[0]),
            ("-Werror errors error_code failed", &[]),
            ("not run, Not Run, fai", &[2]),
        ];
        for (text, expected) in cases {
            for indent in (0..4).chain(STRETCH - 20..STRETCH + 4) {
                let mut rules = Vec::new();
                words.find(format!("{:indent$}{text}", "").as_bytes(), |_, found| rules.extend_from_slice(found));
                assert_eq!(rules, expected, "{text:?} after {indent} spaces");
            }
        }
    }
}
