//! Takes the common escape sequences out of many lines at once, far faster than a terminal's parser would.

use memchr::{memchr, memchr_iter, memchr3};

use super::colours::ESCAPE;

const BELL: u8 = 0x07;

/// No line comes or goes. A sequence that is rare or broken stays. `spare` holds the result if it differs.
pub fn without_sequences<'a>(text: &'a [u8], spare: &'a mut Vec<u8>) -> &'a [u8] {
    if memchr(ESCAPE, text).is_none() {
        return text;
    }
    spare.clear();
    let mut copied_to = 0;
    for at in memchr_iter(ESCAPE, text) {
        if at >= copied_to
            && let Some(length) = sequence_length(&text[at..])
        {
            spare.extend_from_slice(&text[copied_to..at]);
            copied_to = at + length;
        }
    }
    spare.extend_from_slice(&text[copied_to..]);
    spare
}

/// Of the colour code, choice of characters or hyperlink that the text starts with.
fn sequence_length(text: &[u8]) -> Option<usize> {
    match text {
        [_, b'[', rest @ ..] => {
            let last = rest.iter().position(|byte| !(b' '..=b'?').contains(byte))?;
            (b'@'..=b'~').contains(&rest[last]).then_some(last + 3)
        }
        [_, b'(', b'0'..=b'~', ..] => Some(3),
        [_, b']', rest @ ..] => {
            let end = memchr3(BELL, ESCAPE, b'\n', rest)?;
            match rest[end..] {
                [BELL, ..] => Some(end + 3),
                [ESCAPE, b'\\', ..] => Some(end + 4),
                _ => None,
            }
        }
        _ => None,
    }
}
