//! Reads a rule file: `[role]` starts a rule, and `key = value` lines fill it in. Values are never quoted or
//! escaped, so a regular expression stands as it is.

use std::sync::LazyLock;

use anyhow::{Context, anyhow, bail, ensure};
use regex::Regex;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::rule::{Pattern, Rank, Role, Rule};
use super::sighting::PLACEHOLDER;
use super::text::fixed_text;
use super::words::SHORTEST_WORD;
use crate::model::CauseKind;

const KEYS: [&str; 13] = [
    "words",
    "match",
    "above",
    "below",
    "frame_above",
    "frame_below",
    "from",
    "until",
    "lines",
    "message",
    "group",
    "rank",
    "weight",
];
const MOST_LINES: usize = 200;

/// Logs have `Test #3` and `# TODO`, so a `#` after one space starts a comment only if plain prose follows.
static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| fixed_text(r"(?:\s\s|\t)#\s|\s#+ ?[[:alpha:]][^\\\[*+|^$<]*[a-z][^\\\[*+|^$<]*$"));

type Compile = fn(&str) -> Result<Pattern, regex::Error>;

pub fn parse(file: &str, text: &str, compile: Compile) -> anyhow::Result<Vec<Rule>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let lines: Vec<(usize, &str)> = lines.collect();
    let sections = lines.chunk_by(|_, (_, next)| !next.starts_with('['));
    sections.map(|section| rule(section, compile).map_err(|(line, why)| anyhow!("{file}:{line}: {why:#}"))).collect()
}

fn rule(section: &[(usize, &str)], compile: Compile) -> Result<Rule, (usize, anyhow::Error)> {
    let (first, header) = section[0];
    let mut rule = Rule::new(role(without_comment(header)).map_err(|why| (first, why))?);
    let mut seen = Vec::new();
    for &(number, line) in &section[1..] {
        let (key, value) = line.split_once('=').ok_or_else(|| (number, anyhow!("expected `key = value`")))?;
        let key = key.trim();
        let value = value.trim();
        if COMMENT.is_match(value) {
            let advice = "a comment takes a whole line; in a pattern, write a # after a space as [#]";
            return Err((number, anyhow!(advice)));
        }
        if seen.contains(&key) && !matches!(key, "match" | "words" | "below") {
            return Err((number, anyhow!("`{key}` is given twice in one rule")));
        }
        seen.push(key);
        set(&mut rule, key, value, compile).map_err(|why| (number, why))?;
        if matches!(key, "message" | "group") {
            check_placeholders(value, section).map_err(|why| (number, why))?;
        }
    }
    if rule.matches.is_empty() {
        return Err((first, anyhow!("this rule has no `match`")));
    }
    if rule.role == Role::Passed && rule.from.is_none() {
        return Err((first, anyhow!("a `passed` rule needs `from`, the line that starts the test")));
    }
    Ok(rule)
}

fn without_comment(header: &str) -> &str {
    header.split_once('#').map_or(header, |(before, _)| before.trim_end())
}

fn role(header: &str) -> anyhow::Result<Role> {
    let name = header.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    Ok(match name.context("expected the start of a rule, such as `[device]`, alone on its line")?.trim() {
        "ignore" => Role::Ignore,
        "passed" => Role::Passed,
        "failed" => Role::Failed,
        "step" => Role::Step,
        "hint" => Role::Hint,
        "noise" => Role::Noise,
        kind => Role::Cause(
            CauseKind::deserialize(StrDeserializer::<Error>::new(kind))
                .map_err(|why| anyhow!("{why}, `ignore`, `passed`, `failed`, `step`, `hint`, `noise`"))?,
        ),
    })
}

fn set(rule: &mut Rule, key: &str, value: &str, compile: Compile) -> anyhow::Result<()> {
    ensure!(!value.is_empty(), "`{key}` has no value");
    match key {
        "words" => {
            for word in value.split(',').map(str::trim).filter(|word| !word.is_empty()) {
                ensure!(word.len() >= SHORTEST_WORD, "the word `{word}` is shorter than {SHORTEST_WORD} bytes");
                ensure!(!word.starts_with(['"', '\'']), "write words without quotes: {word}");
                rule.words.push(word.to_owned());
            }
        }
        "match" => {
            let quoted = ['"', '\''].iter().any(|&quote| value.starts_with(quote) && value.ends_with(quote));
            ensure!(!quoted, "write the pattern without quotes, or the first as [\"] or ['] if the log has them");
            rule.matches.push(compile(value)?);
        }
        "above" => rule.above = Some(compile(value)?),
        "below" => rule.below.push(compile(value)?),
        "frame_above" => rule.frame_above = Some(compile(value)?),
        "frame_below" => rule.frame_below = Some(compile(value)?),
        "from" => rule.from = Some(compile(value)?),
        "until" => rule.until = Some(compile(value)?),
        "lines" => {
            let lines = value.parse().ok().filter(|lines| (1..=MOST_LINES).contains(lines));
            rule.lines = lines.with_context(|| format!("`lines` must be from 1 to {MOST_LINES}, not `{value}`"))?;
        }
        "weight" => {
            let weight = value.parse().ok().filter(|&weight| weight <= 100);
            rule.weight = Some(weight.with_context(|| format!("`weight` must be from 0 to 100, not `{value}`"))?);
        }
        "message" => rule.message = Some(value.to_owned()),
        "group" => rule.group = Some(value.to_owned()),
        "rank" => {
            rule.rank = match value {
                "cause" => Rank::Cause,
                "symptom" => Rank::Symptom,
                "vague" => Rank::Vague,
                "echo" => Rank::Echo,
                _ => bail!("`rank` must be cause, symptom, vague or echo, not `{value}`"),
            }
        }
        _ => {
            let nearest = KEYS.iter().min_by_key(|known| strsim::levenshtein(known, key)).unwrap_or(&KEYS[0]);
            bail!("unknown key `{key}`; did you mean `{nearest}`?");
        }
    }
    Ok(())
}

/// A misspelt name would expand to nothing, and so merge different errors unnoticed.
fn check_placeholders(template: &str, section: &[(usize, &str)]) -> anyhow::Result<()> {
    for placeholder in PLACEHOLDER.find_iter(template) {
        let name = &placeholder.as_str()[1..];
        let group = format!("<{name}>");
        let known = name == "message" || section.iter().any(|(_, line)| line.contains(&group));
        ensure!(known, "no pattern of this rule has a group (?{group}…) for `${name}`");
    }
    Ok(())
}
