//! Text made to fit: cut short, put into an address, or boiled down to a digest.

use std::ops::Range;

use memchr::{memchr, memrchr};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

/// `text`, cut to `most` bytes with an ellipsis. Mask first: a secret that is cut is no longer known.
pub fn clip(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.into();
    }
    let end = (0..=most.saturating_sub('…'.len_utf8())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
    format!("{}…", &text[..end])
}

/// The line that has this byte, with its line feed.
#[inline]
pub fn line_around(text: &[u8], at: usize) -> Range<usize> {
    let start = memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
    start..memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1)
}

/// One segment of an address's path, or one value of its query.
pub fn url_part(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Like `url_part`, for names whose slashes stay.
pub fn url_path(text: &str) -> String {
    utf8_percent_encode(text, RESERVED_IN_PATH).to_string()
}

/// Digests are stored, so this must never change.
pub fn digest(value: &impl serde::Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::to_vec(value).expect("plain data has a JSON form"))[..16])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_part_of_an_address() {
        assert_eq!([url_part("AT: a/b?c#é+"), url_path("v1.0/a b")], ["AT%3A%20a%2Fb%3Fc%23%C3%A9%2B", "v1.0/a%20b"]);
    }

    #[test]
    fn a_digest_is_the_start_of_the_jsons_sha256() {
        assert_eq!(digest(&[0; 0]), "4f53cda18c2baa0c0354bb5f9a3ecbe5");
    }
}
