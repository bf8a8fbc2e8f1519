//! One cell of a job's matrix.

use indexmap::IndexMap;

use super::yaml::Node;

/// One value of an axis: plain text, or a row.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub name: &'a str,
    pub node: &'a Node,
}

/// Each axis with its value, in the file's order.
pub type Cell<'a> = IndexMap<&'a str, Choice<'a>>;
