//! What is kept of a secret so that it can be recognised later, but not read.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The base of the rolling hash. Prints are stored, so it must never change.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// Of one line of a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretPrint {
    length: usize,
    /// Part of a rolling hash, which spares the digest at nearly every place in a text.
    hint: u16,
    salt: String,
    digest: String,
}

impl SecretPrint {
    pub fn of(line: &str) -> Self {
        let salt = uuid::Uuid::new_v4().simple().to_string();
        let bytes = line.as_bytes();
        Self { length: bytes.len(), hint: hint(rolling_hash(bytes)), digest: digest(&salt, bytes), salt }
    }

    pub fn is_of(&self, bytes: &[u8]) -> bool {
        bytes.len() == self.length && digest(&self.salt, bytes) == self.digest
    }
}

fn digest(salt: &str, bytes: &[u8]) -> String {
    hex::encode(Sha256::new().chain_update(salt).chain_update(bytes).finalize())
}

fn roll_in(hash: u64, byte: u8) -> u64 {
    hash.wrapping_add(byte.into()).wrapping_mul(BASE)
}

fn rolling_hash(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |hash, byte| roll_in(hash, *byte))
}

fn hint(hash: u64) -> u16 {
    (hash >> 48) as u16
}

/// Finds the secrets of many prints in one pass over a text for each of their lengths.
#[derive(Debug, Default)]
pub(super) struct PrintSearch(BTreeMap<usize, OfOneLength>);

#[derive(Debug)]
struct OfOneLength {
    /// A bit for each hint that a print has.
    hints: Vec<u64>,
    prints: HashMap<u16, Vec<SecretPrint>>,
}

impl PrintSearch {
    pub fn new(prints: impl IntoIterator<Item = SecretPrint>) -> Self {
        let mut lengths = BTreeMap::new();
        for print in prints.into_iter().filter(|print| print.length > 0) {
            let empty = || OfOneLength { hints: vec![0; 1 << 10], prints: HashMap::new() };
            let group = lengths.entry(print.length).or_insert_with(empty);
            group.hints[usize::from(print.hint / 64)] |= 1 << (print.hint % 64);
            group.prints.entry(print.hint).or_default().push(print);
        }
        Self(lengths)
    }

    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for (&length, group) in self.0.range(..=text.len()) {
            let weight_of_first = BASE.wrapping_pow(length as u32);
            let mut hash = rolling_hash(&text[..length - 1]);
            for (start, window) in text.windows(length).enumerate() {
                hash = roll_in(hash, window[length - 1]);
                if group.has(hint(hash), window) {
                    places.push(start..start + length);
                }
                hash = hash.wrapping_sub(weight_of_first.wrapping_mul(window[0].into()));
            }
        }
        places
    }
}

impl OfOneLength {
    fn has(&self, hint: u16, window: &[u8]) -> bool {
        self.hints[usize::from(hint / 64)] >> (hint % 64) & 1 == 1
            && self.prints[&hint].iter().any(|print| print.is_of(window))
    }
}
