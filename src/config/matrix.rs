//! The cells of a job's `matrix`, less `exclude`, plus `include`.

use indexmap::IndexMap;

use super::cell::{Cell, Choice};
use super::error::{Fault, unknown};
use super::placeholders::has_placeholder;
use super::yaml::{Node, Value};

/// For a file, and for one matrix before its exclusions.
pub const MAX_JOBS: usize = 20_000;
const MAX_AXES: usize = 32;

/// Each axis with its values by name.
type Axes<'a> = IndexMap<&'a str, IndexMap<&'a str, Choice<'a>>>;

/// The first axis varies slowest. A job without a matrix has one cell, which is empty.
pub fn cells(job: &Node) -> Result<Vec<Cell<'_>>, Fault> {
    let listed = |key| job.get(key).map_or(&[][..], Node::items);
    let mut axes = axes(job)?;
    let count = axes.values().fold(1_usize, |count, values| count.saturating_mul(values.len()));
    if count.saturating_add(listed("include").len()) > MAX_JOBS || axes.len() > MAX_AXES {
        let cause = format!("the matrix is over the limit of {MAX_JOBS} jobs or {MAX_AXES} axes");
        return Err(job.at("matrix").fault(cause));
    }
    let mut cells = product(&axes);
    for rule in listed("exclude") {
        exclude(&mut cells, rule, &axes)?;
    }
    if let (true, Some(first)) = (axes.is_empty(), listed("include").first()) {
        cells.clear();
        axes = first.entries()?.keys().map(|axis| (axis.as_str(), IndexMap::new())).collect();
    }
    for extra in listed("include") {
        cells.push(included(extra, &axes)?);
    }
    if cells.is_empty() {
        return Err(job.at("exclude").fault("`exclude` leaves no job"));
    }
    Ok(cells)
}

fn axes(job: &Node) -> Result<Axes<'_>, Fault> {
    let mut axes = Axes::new();
    for (axis, values) in job.get("matrix").map(Node::entries).transpose()?.into_iter().flatten() {
        if matches!(axis.as_str(), "include" | "exclude") {
            return Err(values.fault(format_args!("`{axis}` goes beside `matrix`, not inside it")));
        }
        if axis.is_empty() || !axis.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)) {
            return Err(values.fault(format_args!("the axis `{axis}` needs a name of letters, digits, `_` and `-`")));
        }
        if values.items().is_empty() {
            return Err(values.fault(format_args!("the axis `{axis}` has no values")));
        }
        let choices = axes.entry(axis).or_default();
        for node in values.items() {
            let choice = choice(node)?;
            if choices.insert(choice.name, choice).is_some() {
                return Err(node.fault(format_args!("the axis `{axis}` has `{}` twice", choice.name)));
            }
        }
    }
    Ok(axes)
}

fn choice(node: &Node) -> Result<Choice<'_>, Fault> {
    let (name, fields) = match &node.value {
        Value::Map(row) => {
            let name = row.get("name").ok_or_else(|| node.fault("a row needs a `name`"))?;
            (name.text()?, row.values().flat_map(Node::items).collect())
        }
        _ => (node.text()?, vec![node]),
    };
    for field in fields {
        if has_placeholder(field.text()?) {
            return Err(field.fault("a matrix value cannot hold a placeholder"));
        }
    }
    Ok(Choice { name, node })
}

fn product<'a>(axes: &Axes<'a>) -> Vec<Cell<'a>> {
    axes.iter().fold(vec![Cell::new()], |cells, (axis, choices)| {
        let with = |cell: &Cell<'a>, choice| cell.clone().into_iter().chain([(*axis, choice)]).collect();
        cells.iter().flat_map(|cell| choices.values().map(move |choice| with(cell, *choice))).collect()
    })
}

fn exclude(cells: &mut Vec<Cell>, rule: &Node, axes: &Axes) -> Result<(), Fault> {
    let mut conditions = Vec::new();
    for (axis, values) in rule.entries()? {
        let (index, _, choices) =
            axes.get_full(axis.as_str()).ok_or_else(|| values.fault(unknown("axis", axis, axes.keys().copied())))?;
        let mut names = Vec::new();
        for value in if let Value::List(items) = &values.value { items } else { std::slice::from_ref(values) } {
            let name = choice(value)?.name;
            if !choices.contains_key(name) {
                return Err(value.fault(unknown(&format!("value of `{axis}`,"), name, choices.keys().copied())));
            }
            names.push(name);
        }
        conditions.push((index, names));
    }
    cells.retain(|cell| !conditions.iter().all(|(axis, names)| names.contains(&cell[*axis].name)));
    Ok(())
}

fn included<'a>(extra: &'a Node, axes: &Axes<'a>) -> Result<Cell<'a>, Fault> {
    let given = extra.entries()?;
    if let Some((axis, value)) = given.iter().find(|(axis, _)| !axes.contains_key(axis.as_str())) {
        return Err(value.fault(unknown("axis", axis, axes.keys().copied())));
    }
    let mut cell = Cell::new();
    for (axis, choices) in axes {
        let node = given.get(*axis).ok_or_else(|| extra.fault(format_args!("this cell has no value for `{axis}`")))?;
        // The name of one of the axis's rows stands for that row.
        let known = node.text().ok().and_then(|name| choices.get(name));
        cell.insert(*axis, known.copied().map_or_else(|| choice(node), Ok)?);
    }
    Ok(cell)
}
