//! Fills `{{axis}}` and `{{axis.field}}` into a job, from one cell of its matrix.
//!
//! This is Handlebars' notation without its logic, so every name in a file is checked, and shell text is untouched.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::cell::Cell;
use super::error::{Fault, shortened, unknown};
use super::yaml::{Node, Value};

/// All of a file's jobs, written out.
const MAX_FILLED_MIB: usize = 256;

/// In order: an escaped `{{`; a placeholder, with what stands before it if that matters; a stray `{{`.
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<escaped>\\\{\{)|(?<before>\\\\|\\\$|\$\{|\$)?\{\{(?<name>[^{}\n]*)\}\}|\{\{")
        .expect("the pattern is fixed")
});

pub fn has_placeholder(text: &str) -> bool {
    MARK.captures_iter(text).any(|mark| mark.name("name").is_some())
}

/// The memory that a file's jobs have taken. A matrix multiplies a small file, and so does each placeholder.
#[derive(Default)]
pub struct Spent(usize);

impl Spent {
    fn add(&mut self, bytes: usize) -> Result<(), String> {
        self.0 += bytes;
        if self.0 > MAX_FILLED_MIB << 20 {
            return Err(format!("written out, the jobs are over the limit of {MAX_FILLED_MIB} MiB"));
        }
        Ok(())
    }
}

pub fn fill(node: &Node, cell: &Cell, spent: &mut Spent) -> Result<Node, Fault> {
    let list = whole_list(node, cell);
    spent.add(list.map_or(size_of::<Node>(), Node::bytes)).map_err(|cause| node.fault(cause))?;
    let value = match &list.unwrap_or(node).value {
        Value::Text(text) => Value::Text(fill_text(text, cell, spent).map_err(|cause| node.fault(cause))?),
        Value::List(items) if list.is_none() => {
            let mut filled = Vec::new();
            for item in items {
                match fill(item, cell, spent)? {
                    Node { value: Value::List(spliced), .. } => filled.extend(spliced),
                    single => filled.push(single),
                }
            }
            Value::List(filled)
        }
        Value::Map(map) => {
            let mut filled = IndexMap::new();
            for (key, value) in map {
                let key = fill_text(key, cell, spent).map_err(|cause| value.fault(cause))?;
                if filled.contains_key(&key) {
                    return Err(value.fault(format_args!("duplicate key `{key}`")));
                }
                filled.insert(key, fill(value, cell, spent)?);
            }
            Value::Map(filled)
        }
        other => other.clone(),
    };
    Ok(Node { place: node.place, value })
}

/// The row's list, if the node is nothing but a placeholder for one.
fn whole_list<'a>(node: &Node, cell: &Cell<'a>) -> Option<&'a Node> {
    let Value::Text(text) = &node.value else { return None };
    let name = text.strip_prefix('$').unwrap_or(text).strip_prefix("{{")?.strip_suffix("}}")?;
    look_up(name, cell).ok().filter(|node| matches!(node.value, Value::List(_)))
}

fn fill_text(text: &str, cell: &Cell, spent: &mut Spent) -> Result<String, String> {
    spent.add(text.len())?;
    if !text.contains("{{") {
        return Ok(text.to_owned());
    }
    let mut filled = String::new();
    let mut done = 0;
    for mark in MARK.captures_iter(text) {
        let whole = mark.get_match();
        filled += &text[done..whole.start()];
        done = whole.end();
        if mark.name("escaped").is_some() {
            filled += "{{";
            continue;
        }
        let name = mark.name("name").ok_or_else(|| {
            format!(r"`{}` is not a placeholder; for literal braces write \{{{{", shortened(&text[whole.start()..]))
        })?;
        filled += match mark.name("before").map_or("", |before| before.as_str()) {
            r"\\" => r"\",
            // GitHub Actions writes its placeholders so. The shell would take the value for a variable's name.
            "$" => "",
            shell => shell,
        };
        let value = look_up(name.as_str(), cell)?.text().map_err(|_| {
            format!("`{}` is a list, so it can only stand alone, as an item of a list", name.as_str().trim())
        })?;
        spent.add(value.len())?;
        filled += value;
    }
    Ok(filled + &text[done..])
}

fn look_up<'a>(name: &str, cell: &Cell<'a>) -> Result<&'a Node, String> {
    let name = name.trim();
    let name = name.strip_prefix("matrix.").filter(|_| !cell.contains_key("matrix")).unwrap_or(name);
    let (axis, field) = name.split_once('.').unwrap_or((name, "name"));
    let Some(choice) = cell.get(axis) else {
        let cause = unknown("placeholder", name, cell.keys().copied());
        return Err(format!(r"{cause} (placeholders are the matrix's axes; for literal braces write \{{{{)"));
    };
    match choice.node.entries() {
        Ok(row) => row.get(field).ok_or_else(|| {
            format!("in {axis} `{}`: {}", choice.name, unknown("field", field, row.keys().map(String::as_str)))
        }),
        Err(_) if field == "name" => Ok(choice.node),
        Err(_) => Err(format!("{axis} `{}` is a plain value, not a row with the field `{field}`", choice.name)),
    }
}
