//! Sentences that keep the bot's own words apart from other people's text, so that each format can escape the latter.

use std::fmt::{self, Display};

use crate::model::PullNumber;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prose(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// The bot's own words. Only a literal can be one, and it is not escaped.
    Own(&'static str),
    Text(String),
    Strong(String),
    Code(String),
    /// Code in a sentence that may stand in a table.
    Cell(String),
    /// Lines of their own, which end the prose.
    Block(String),
    /// Code that leads to an address.
    Link {
        code: String,
        url: String,
    },
    /// A reference to a pull request of the same repository.
    Pull(PullNumber),
}

/// Joins literals, numbers and other prose.
macro_rules! prose {
    ($($part:expr),* $(,)?) => {
        $crate::view::prose::Prose::from_iter([$($crate::view::prose::Prose::from($part)),*])
    };
}
pub(super) use prose;

pub(super) fn text(value: impl Display) -> Prose {
    Piece::Text(value.to_string()).into()
}

pub(super) fn strong(value: impl Display) -> Prose {
    Piece::Strong(value.to_string()).into()
}

pub(super) fn code(value: impl Display) -> Prose {
    Piece::Code(value.to_string()).into()
}

pub(super) fn block(value: impl Display) -> Prose {
    Piece::Block(value.to_string()).into()
}

pub(super) fn joined(parts: impl IntoIterator<Item = Prose>, separator: &'static str) -> Prose {
    let parts = parts.into_iter().enumerate();
    parts.map(|(index, part)| if index == 0 { part } else { prose![separator, part] }).collect()
}

/// Those that are there, with a space between them.
pub(super) fn sentences(parts: impl IntoIterator<Item = Option<Prose>>) -> Prose {
    joined(parts.into_iter().flatten().filter(|part| !part.is_empty()), " ")
}

/// The first `most` items with commas between them, and how many more there are.
pub(super) fn listed<T>(items: &[T], most: usize, word: impl Fn(&T) -> Prose) -> Prose {
    let shown = joined(items.iter().take(most).map(word), ", ");
    if items.len() > most { prose![shown, " and ", items.len() - most, " more"] } else { shown }
}

impl Prose {
    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<Piece> for Prose {
    fn from(piece: Piece) -> Self {
        Self(vec![piece])
    }
}

impl From<&'static str> for Prose {
    fn from(words: &'static str) -> Self {
        Piece::Own(words).into()
    }
}

impl From<usize> for Prose {
    fn from(number: usize) -> Self {
        text(number)
    }
}

impl From<Option<Prose>> for Prose {
    fn from(part: Option<Prose>) -> Self {
        part.unwrap_or_default()
    }
}

impl FromIterator<Prose> for Prose {
    fn from_iter<I: IntoIterator<Item = Prose>>(parts: I) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }
}

/// As plain text.
impl Display for Prose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Own(words) => f.write_str(words),
            Piece::Text(text)
            | Piece::Strong(text)
            | Piece::Code(text)
            | Piece::Cell(text)
            | Piece::Link { code: text, .. } => f.write_str(text),
            Piece::Block(lines) => write!(f, "\n{lines}"),
            Piece::Pull(number) => write!(f, "#{number}"),
        })
    }
}
