//! Takes named pieces out of this folder's shell files, which is where shellcheck can see them.
//!
//! People read and paste what comes out, so a value stands where it is used, and not in a variable.

/// A shell file in which each piece starts after a line `#: NAME` and ends at the next blank line. Comments for
/// maintainers go above that line. `__NAME__` in a piece is a blank for a value.
#[derive(Clone, Copy)]
pub struct Pieces(pub &'static str);

impl Pieces {
    pub fn text(self, name: &str) -> String {
        self.filled(name, &[])
    }

    /// The piece with its line end. Values go in as they are, so the caller quotes them; none is searched for blanks.
    pub fn filled(self, name: &str, values: &[(&str, &str)]) -> String {
        let (_, rest) = self.0.split_once(&format!("\n#: {name}\n")).expect("the file has a piece of this name");
        let piece = rest.split_once("\n\n").map_or(rest.trim_end(), |(piece, _)| piece);
        let value_of = |blank: &str| values.iter().find(|(name, _)| *name == blank).expect("each blank has a value").1;
        let parts = piece.split("__").enumerate();
        parts.map(|(index, part)| if index % 2 == 0 { part } else { value_of(part) }).chain(["\n"]).collect()
    }
}
