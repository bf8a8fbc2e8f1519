//! Turns a pattern over paths into globs for `globset`, to which `**` is special only as a whole component.

use std::sync::LazyLock;

use regex::Regex;

/// An escaped character, a class, a run of stars, or any other character.
static PIECE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\\.|\[[!^]?.[^\]]*\]|\*+|.").expect("the pattern is fixed"));

/// Any text, with or without slashes, in a form that `globset` takes in any place.
const ANYTHING: &str = "{*,*/**/*}";

#[derive(Clone, Copy)]
struct Piece<'a> {
    text: &'a str,
    /// Within `{` and `}`, which themselves count as within.
    is_in_braces: bool,
}

impl Piece<'_> {
    fn is_double_star(self) -> bool {
        self.text.starts_with("**")
    }

    fn starts_alternative(self) -> bool {
        self.is_in_braces && matches!(self.text, "{" | ",")
    }

    fn ends_alternative(self) -> bool {
        self.is_in_braces && matches!(self.text, "}" | ",")
    }
}

pub struct Pattern<'a>(Vec<Piece<'a>>);

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut pieces = Vec::new();
        let mut depth = 0_usize;
        for text in PIECE.find_iter(text).map(|piece| piece.as_str()) {
            depth += usize::from(text == "{");
            pieces.push(Piece { text, is_in_braces: depth > 0 });
            depth = depth.saturating_sub(usize::from(text == "}"));
        }
        Self(pieces)
    }

    /// What follows a match still matches.
    pub fn is_open_ended(&self) -> bool {
        self.0.last().is_some_and(|piece| piece.is_double_star())
    }

    /// The glob for the paths that match.
    pub fn glob(&self) -> String {
        let mut glob = String::new();
        for (index, piece) in self.0.iter().enumerate() {
            let before = &self.0[..index];
            let after = &self.0[index + 1..];
            if piece.is_double_star() {
                glob += if is_whole_component(before, after) { "**" } else { ANYTHING };
            } else if piece.text == "/" && ends_last_alternative(after) {
                // A final slash means all in that folder, in `{src/,include/}` too.
                glob += "/**";
            } else {
                glob += piece.text;
            }
        }
        glob
    }

    /// A glob for each folder on the way to a match, as far as the pattern fixes the depth.
    pub fn named_folders(&self) -> Vec<String> {
        let slashes = self.fixed_start().iter().enumerate().filter(|(_, piece)| piece.text == "/");
        slashes.map(|(index, _)| written(&self.0[..index])).collect()
    }

    /// A glob for all other folders that may hold a match. Absent if the pattern fixes the depth throughout.
    pub fn crossed_folders(&self) -> Option<String> {
        let fixed = self.fixed_start();
        (fixed.len() < self.0.len()).then(|| written(fixed) + ANYTHING)
    }

    /// The pieces before the first `**`, or before the braces that hold it or a slash.
    fn fixed_start(&self) -> &[Piece<'a>] {
        let varies = |piece: &Piece| piece.is_double_star() || (piece.is_in_braces && piece.text == "/");
        let Some(first) = self.0.iter().position(varies) else { return &self.0 };
        let outside = self.0[..first].iter().rposition(|piece| !piece.is_in_braces);
        &self.0[..outside.map_or(0, |index| index + 1)]
    }
}

fn written(pieces: &[Piece]) -> String {
    pieces.iter().map(|piece| piece.text).collect()
}

fn is_whole_component(before: &[Piece], after: &[Piece]) -> bool {
    let follows_slash = before.last().is_none_or(|piece| piece.text == "/");
    match after.first() {
        None => follows_slash,
        Some(next) => next.text == "/" && (follows_slash || before.last().is_some_and(|it| it.starts_alternative())),
    }
}

/// Whether these pieces only close an alternative, and the braces that end the pattern.
fn ends_last_alternative(after: &[Piece]) -> bool {
    let opens_more_braces = after.windows(2).any(|pair| pair[0].text == "}" && pair[1].text == "{");
    let is_all_in_braces = after.iter().all(|piece| piece.is_in_braces);
    after.first().is_some_and(|next| next.ends_alternative()) && is_all_in_braces && !opens_more_braces
}
