//! Writes a command's answer to standard output.

use std::io::Write;

/// Prints a command's answer. A reader that stops early, as `head` does, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print(&serde_json::to_string_pretty(value)?)
}

/// Rows with their columns lined up.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    // Titles and notes come from strangers, and must not steer the terminal.
    let rows = Vec::from_iter(rows.into_iter().map(|row| row.map(|cell| cell.replace(char::is_control, " "))));
    let widths: [_; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line =
        |row: &[String; N]| String::from_iter(row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")));
    Vec::from_iter(rows.iter().map(|row| line(row).trim_end().to_owned())).join("\n")
}
