//! Text as bash reads it back unchanged.

/// One word, on one line, so that it can end no here-document and holds no key that a terminal acts on.
pub fn quote(text: impl AsRef<str>) -> String {
    let text = text.as_ref();
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=:,./@%".contains(c)) {
        return text.to_owned();
    }
    if !text.contains(|c: char| c.is_ascii_control()) {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    let escape = |c: char| match c {
        '\0' => String::new(),
        '\'' | '\\' => format!("\\{c}"),
        c if c.is_ascii_control() => format!("\\x{:02x}", c as u8),
        c => c.to_string(),
    };
    format!("$'{}'", text.chars().map(escape).collect::<String>())
}

/// One word for each item.
pub fn quote_all(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// A glob as one word that bash expands, with nothing else in it left special.
pub fn quote_glob(glob: &str) -> String {
    let mut word = String::new();
    let mut characters = glob.chars();
    while let Some(c) = characters.next() {
        match c {
            '*' | '?' | '[' | ']' | '{' | '}' | '!' | '^' => word.push(c),
            '\\' => word.extend([c, characters.next().filter(|c| !c.is_control()).unwrap_or(c)]),
            c => word += &quote(c.to_string()),
        }
    }
    word
}

/// A here-document that ends with `word`, lengthened until `text` does not hold it.
pub fn here_document(word: &str, text: &str) -> String {
    let mut end = word.to_owned();
    while text.contains(&end) {
        end.push('_');
    }
    format!("<<'{end}'\n{}\n{end}", text.trim_end_matches('\n'))
}

/// An `export` command, wrapped to be read; nothing for no variables.
pub fn export(variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    const WIDTH: usize = 100;
    let mut lines: Vec<String> = Vec::new();
    for (name, value) in variables {
        let word = format!("{}={}", quote(name), quote(value));
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word),
        }
    }
    if lines.is_empty() { String::new() } else { format!("export {}\n", lines.join(" \\\n  ")) }
}
