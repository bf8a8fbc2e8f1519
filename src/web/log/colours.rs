//! One line of terminal output as masked text in colours. A colour lasts into the lines after it.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

use crate::model::{Masker, STEP_MARKER, clip};

pub const ESCAPE: u8 = 0x1b;

pub const LONGEST_TEXT: usize = 4000;
const MOST_SPANS: usize = 100;

/// By their ANSI numbers. Black and white would vanish in one theme or the other.
const COLOURS: [&str; 8] = ["faint", "red", "green", "yellow", "blue", "magenta", "cyan", ""];

/// How a terminal writes text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pen {
    /// A class of the style sheet, or empty.
    pub colour: &'static str,
    pub is_bold: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub pen: Pen,
    pub text: String,
}

#[derive(Default)]
struct Terminal {
    pen: Pen,
    /// After a carriage return, more text replaces the line, as a progress bar does.
    has_returned: bool,
    spans: Vec<Span>,
}

impl Pen {
    /// The line as a page shows it. The pen is left as the next line finds it.
    pub fn write(&mut self, line: &[u8], is_whole: bool, masker: &Masker) -> Vec<Span> {
        let terminal = self.feed(&masker.mask_bytes(line), is_whole);
        let plain = text_of(&terminal.spans);
        // A change of colour within a secret hides it from the first masking.
        let masked = masker.mask(&plain);
        if is_whole && masked == plain && plain.len() <= LONGEST_TEXT && terminal.spans.len() <= MOST_SPANS {
            return terminal.spans;
        }
        // Where the line was cut, its end may be half a secret.
        let most = if is_whole { LONGEST_TEXT } else { LONGEST_TEXT.min(masked.len() / 2) };
        vec![Span { text: clip(&masked, most), ..Span::default() }]
    }

    /// Takes the colour that a line leaves, which is not shown itself.
    pub fn pass(&mut self, line: &[u8], is_whole: bool) {
        if *self != Self::default() || line.contains(&ESCAPE) {
            self.feed(line, is_whole);
        }
    }

    /// A step starts plain. So does the line after a cut one, whose last colour is unknown.
    fn feed(&mut self, line: &[u8], is_whole: bool) -> Terminal {
        let starts_a_step = line.starts_with(STEP_MARKER.as_bytes());
        let terminal = Terminal::after(line, if starts_a_step { Self::default() } else { *self });
        *self = if is_whole { terminal.pen } else { Self::default() };
        terminal
    }
}

/// What [`Pen::write`] shows of a whole line, but never cut.
pub fn uncut_text(line: &[u8], masker: &Masker) -> String {
    masker.mask(&text_of(&Terminal::after(&masker.mask_bytes(line), Pen::default()).spans))
}

pub fn text_of(spans: &[Span]) -> String {
    spans.iter().map(|span| span.text.as_str()).collect()
}

impl Terminal {
    fn after(line: &[u8], pen: Pen) -> Self {
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        let mut terminal = Self { pen, ..Self::default() };
        String::from_utf8_lossy(line).bytes().for_each(|byte| parser.advance(&mut terminal, byte));
        terminal
    }
}

impl Perform for Terminal {
    fn print(&mut self, c: char) {
        if std::mem::take(&mut self.has_returned) {
            self.spans.clear();
        }
        match self.spans.last_mut().filter(|span| span.pen == self.pen) {
            Some(span) => span.text.push(c),
            None => self.spans.push(Span { pen: self.pen, text: c.into() }),
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\t' => self.print('\t'),
            b'\r' => self.has_returned = true,
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        let mut codes = params.iter().flatten().copied().filter(|_| action == b'm');
        while let Some(code) = codes.next() {
            match code {
                0 => self.pen = Pen::default(),
                1 | 22 => self.pen.is_bold = code == 1,
                30..=37 | 90..=97 => self.pen.colour = COLOURS[usize::from(code % 10)],
                38 => self.pen.colour = nearest(&mut codes),
                39 => self.pen.colour = "",
                // A background colour is not shown, but its arguments must be passed over.
                48 => {
                    nearest(&mut codes);
                }
                _ => {}
            }
        }
    }
}

/// Of the eight, to one of the 256 colours or to a true colour.
fn nearest(codes: &mut impl Iterator<Item = u16>) -> &'static str {
    let mut next = || codes.next().unwrap_or(0);
    let levels = match (next(), next()) {
        (5, basic @ 0..16) => return COLOURS[usize::from(basic % 8)],
        (5, cube @ 16..232) => [36, 6, 1].map(|step| (cube - 16) / step % 6),
        (2, red) => [red, next(), next()],
        _ => return "",
    };
    let brightest = levels.into_iter().max().unwrap_or(0);
    COLOURS[levels.into_iter().rev().fold(0, |index, level| index * 2 + usize::from(level > brightest / 2))]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(line: &str) -> String {
        let spans = Pen::default().write(line.as_bytes(), true, &Masker::new(["hunter2"]));
        String::from_iter(
            spans
                .iter()
                .map(|span| format!("[{}{}|{}]", span.pen.colour, ["", "!"][span.pen.is_bold as usize], span.text)),
        )
    }

    #[test]
    fn reads_the_colours_of_compilers() {
        assert_eq!(shown("a.c: \x1b[01;31m\x1b[Kerror:\x1b[m\x1b[K ‘x’\r"), "[|a.c: ][red!|error:][| ‘x’]");
        assert_eq!(shown("\x1b[38;5;46ma\x1b[48;5;1;38;2;0;90;255mb"), "[green|a][blue|b]");
        assert_eq!(shown("10%\r100% \x1b]8;;http://example.org\x07done\x1b]8;;\x07"), "[|100% done]");
    }

    #[test]
    fn a_secret_stays_hidden_in_colours_and_where_a_line_is_cut() {
        assert_eq!(shown("key hun\x1b[31mter2"), "[|key ***]");
        let cut = format!("ghp_{} and hunte", "a".repeat(16_000));
        assert!(!Pen::default().write(cut.as_bytes(), false, &Masker::new(["hunter2"]))[0].text.contains("hun"));
    }
}
