//! Reads a step that is a plain sequence of simple commands and pipelines. Any other shell is refused, not guessed at.

use std::sync::LazyLock;

use regex::Regex;

/// Commands that begin a compound one, or change how a step goes on or ends.
const NOT_PLAIN: [&str; 18] = [
    "!", "[[", "alias", "builtin", "case", "command", "coproc", "eval", "exec", "exit", "for", "function", "if",
    "return", "select", "trap", "until", "while",
];

/// Matches the token at the start of a text. Braces, parentheses and backticks outside these forms match nothing.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let inner = r#"[^()'"`\#\\<]"#;
    let substitution = format!(r#"\$\((?:{inner}|'[^']*'|"[^"()`\\]*"|\({inner}*\))*\)"#);
    let expansion = format!(r#"{substitution}|\$\{{[^{{}}()'"`\\]*\}}"#);
    let in_quotes = format!(r#""(?:\\.|{expansion}|\$+[^({{"`\\$]|[^"`\\$])*\$*""#);
    let pattern = format!(
        r#"(?sx)^(?:
            (?<blank> [\ \t]+ | \\\n | \#[^\n]* )
          | (?<refused> \|\| | <<[^<] )
          | (?<redirection> [0-9]*(?: <<< | &>>? | [<>]& | >[>|] | [<>] ) )
          | (?<operator> && | \|&? | [;\n] )
          | (?: \\. | '[^']*' | \$'(?:\\.|[^'\\])*' | {in_quotes} | {expansion} | [^\ \t\n;&|<>(){{}}'"`\\] )+
        )"#
    );
    Regex::new(&pattern).expect("the pattern is fixed")
});

/// How a command follows the one before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Joint {
    Sequence,
    And,
    Pipe,
}

impl Joint {
    fn of(operator: &str) -> Self {
        match operator {
            "|" | "|&" => Self::Pipe,
            "&&" => Self::And,
            _ => Self::Sequence,
        }
    }
}

/// A word as it is written, and where it ends in the step.
pub struct Word<'a> {
    pub text: &'a str,
    pub end: usize,
}

pub struct Command<'a> {
    pub joint: Joint,
    /// Where it begins in the step.
    pub start: usize,
    /// From its name on, without redirections.
    pub words: Vec<Word<'a>>,
}

impl Command<'_> {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(|word| word.text)
    }

    /// Whether one of its words is one of these, or a path to it.
    pub fn mentions(&self, names: &[&str]) -> bool {
        let mut last_components = self.texts().filter_map(|word| word.trim_matches(['"', '\'']).rsplit('/').next());
        last_components.any(|name| names.contains(&name))
    }

    /// Its name without quotes. Absent for a mere assignment.
    pub fn name(&self) -> Option<String> {
        shlex::split(self.words.first()?.text)?.pop()
    }

    /// The last component of its name.
    pub fn program(&self) -> Option<String> {
        Some(self.name()?.rsplit('/').next()?.to_owned())
    }

    fn is_plain(&self) -> bool {
        match self.name().as_deref() {
            Some("set") => !self.texts().any(|word| word.contains('+')),
            Some(name) => !NOT_PLAIN.contains(&name),
            None => true,
        }
    }
}

/// Absent unless the step is plain.
pub fn commands(step: &str) -> Option<Vec<Command<'_>>> {
    let mut commands = Vec::<Command>::new();
    // How the next command will follow; absent while one is being read.
    let mut awaited = Some(Joint::Sequence);
    let mut is_redirected = false;
    let mut at = 0;
    while at < step.len() {
        let token = TOKEN.captures(&step[at..]).filter(|token| token.name("refused").is_none())?;
        let text = token.get(0)?.as_str();
        let start = at;
        at += text.len();
        if token.name("blank").is_some() || text == "\n" && awaited.is_some() {
            continue;
        }
        if token.name("operator").is_some() {
            if awaited.replace(Joint::of(text)).is_some() {
                return None;
            }
            continue;
        }
        if let Some(joint) = awaited.take() {
            commands.push(Command { joint, start, words: Vec::new() });
        }
        let command = commands.last_mut()?;
        let is_target = std::mem::replace(&mut is_redirected, token.name("redirection").is_some());
        let precedes_name = command.words.is_empty() && (text == "time" || is_assignment(text));
        if !is_target && !is_redirected && !precedes_name {
            command.words.push(Word { text, end: at });
        }
    }
    commands.iter().all(Command::is_plain).then_some(commands)
}

fn is_assignment(word: &str) -> bool {
    let name = word.split_once('=').map_or("", |(name, _)| name.trim_end_matches('+'));
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
