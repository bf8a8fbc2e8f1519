//! What a person has typed to narrow a list, and whether an item answers to it.

use super::Masker;

/// Fewer digits would name many commits by chance.
const SHORTEST_COMMIT: usize = 6;
const WHOLE_COMMIT: usize = 40;

/// An item must have every word, in any case. The default has no words, and finds everything.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// In capitals, since Greek and German have more than one way to write some small letters.
    words: Vec<String>,
    masker: Masker,
}

impl Search {
    /// Items are masked before they are searched, or a search would spell a secret out letter by letter.
    pub fn new(typed: &str, masker: &Masker) -> Self {
        Self { words: typed.split_whitespace().map(str::to_uppercase).collect(), masker: masker.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// A word may be any part of the text, but a number such as `7` or `#7` only a whole one.
    pub fn finds(&self, text: &str) -> bool {
        self.finds_with_keys(text, "")
    }

    /// A word may also be one of the `keys`, which have spaces between them. Only a commit's may be cut short.
    pub fn finds_with_keys(&self, text: &str, keys: &str) -> bool {
        if self.is_empty() {
            return true;
        }
        let [text, keys] = [text, keys].map(|it| self.masker.mask(it).to_uppercase());
        self.words.iter().all(|word| holds(&text, word) || keys.split(' ').any(|key| is_named(key, word)))
    }
}

fn is_digit(letter: char) -> bool {
    letter.is_ascii_digit()
}

fn holds(text: &str, word: &str) -> bool {
    let stem = word.trim_end_matches(is_digit);
    let is_number = stem != word && (stem.is_empty() || stem.ends_with('#'));
    let is_whole = |start: usize| {
        !text[..start + stem.len()].ends_with(is_digit) && !text[start + word.len()..].starts_with(is_digit)
    };
    text.match_indices(word).any(|(start, _)| !is_number || is_whole(start))
}

fn is_named(key: &str, word: &str) -> bool {
    let is_commit = || key.len() >= WHOLE_COMMIT && key.bytes().all(|byte| byte.is_ascii_hexdigit());
    key == word || word.len() >= SHORTEST_COMMIT && key.starts_with(word) && is_commit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_text_and_numbers_are_whole() {
        let keys = format!("is:failed {}", "c0ffee12".repeat(5));
        let text = "example/kernels#70 Größe of ΟΔΟΣ: 100% gcc13 key=hunter2";
        let finds = |typed| Search::new(typed, &Masker::new(["hunter2"])).finds_with_keys(text, &keys);
        for typed in ["", " #70 ", "70", "kernels#70", "GRÖSSE", "οδοσ", "0%", "13", "gcc1", "#", "is:failed c0ffee"]
        {
            assert!(finds(typed), "{typed}");
        }
        for typed in ["#7", "7", "0", "kernels#7", "g_c", "of%", "'of'", "#70 x1", "failed", "c0ff", "ffee12", "=h"] {
            assert!(!finds(typed), "{typed}");
        }
    }
}
