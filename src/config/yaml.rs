//! YAML bytes to a tree whose scalars are text as typed. The only user of `serde_yaml`.
//!
//! `serde_yaml` keeps `7.10` only when asked for a string, and tells lines only in errors. So one pass learns the
//! shape, a second asks for strings, and a line is found by running the first again until it fails at that node.

use std::fmt;
use std::io::Read;
use std::path::Path;

use indexmap::IndexMap;
use serde::de::{self, DeserializeSeed, Deserializer, Error, Visitor};

use super::error::{ConfigError, Fault, NodeNumber};

const MAX_FILE_MIB: usize = 4;
/// With every alias written out.
const MAX_NODES: usize = 1_000_000;
const MAX_TEXT_MIB: usize = 32;
/// The parser's time grows with the square of this, before its own limit applies.
const MAX_OPEN_BRACKETS: usize = 500;

#[derive(Clone, Debug)]
pub struct Node {
    /// For a map's value, the place of its key.
    pub place: NodeNumber,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// Nothing, `~` or `null`: an absent value where one may be absent, and otherwise that text.
    Null(String),
    Text(String),
    List(Vec<Node>),
    Map(IndexMap<String, Node>),
}

impl Node {
    /// The value of a key, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Value::Map(map) = &self.value else { return None };
        map.get(key).filter(|node| !matches!(node.value, Value::Null(_)))
    }

    /// The best place for a fault in a key's value: that value, or this map if it has none.
    pub fn at(&self, key: &str) -> &Self {
        self.get(key).unwrap_or(self)
    }

    /// A single value counts as a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            Value::Null(_) => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn text(&self) -> Result<&str, Fault> {
        match &self.value {
            Value::Text(text) | Value::Null(text) => Ok(text),
            _ => Err(self.expected("text")),
        }
    }

    pub fn entries(&self) -> Result<&IndexMap<String, Self>, Fault> {
        match &self.value {
            Value::Map(map) => Ok(map),
            _ => Err(self.expected("keys with values")),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Self> {
        let Value::Map(map) = &mut self.value else { return None };
        map.shift_remove(key).filter(|node| !matches!(node.value, Value::Null(_)))
    }

    /// This node laid over `defaults`: maps merge, and anything else replaces.
    pub fn over(&self, defaults: &Self) -> Self {
        let (Value::Map(own), Value::Map(defaults)) = (&self.value, &defaults.value) else { return self.clone() };
        let mut merged = defaults.clone();
        for (key, node) in own {
            merged.insert(key.clone(), defaults.get(key).map_or_else(|| node.clone(), |default| node.over(default)));
        }
        Self { place: self.place, value: Value::Map(merged) }
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match &self.value {
                Value::Text(text) | Value::Null(text) => text.len(),
                Value::List(items) => items.iter().map(Self::bytes).sum(),
                Value::Map(map) => map.iter().map(|(key, node)| key.len() + node.bytes()).sum(),
            }
    }

    pub fn fault(&self, cause: impl fmt::Display) -> Fault {
        Fault::at(self.place, cause)
    }

    pub fn expected(&self, what: &str) -> Fault {
        let found = match &self.value {
            Value::Null(_) => "nothing".to_owned(),
            Value::Text(text) => format!("`{}`", super::error::shortened(text)),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "keys with values".to_owned(),
        };
        self.fault(format_args!("expected {what}, but found {found}"))
    }
}

/// A parsed file, which can say the line of a fault.
pub struct Document {
    name: String,
    text: String,
    pub root: Node,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        let limit = ((MAX_FILE_MIB as u64) << 20) + 1;
        match std::fs::File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
            Ok(_) => Self::parse(&name, &bytes),
            Err(error) => Err(ConfigError { file: name, line: None, cause: format!("cannot read it: {error}") }),
        }
    }

    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, ConfigError> {
        let error = |line, cause| ConfigError { file: name.to_owned(), line, cause };
        if bytes.len() > MAX_FILE_MIB << 20 {
            return Err(error(None, format!("the file is larger than the limit of {MAX_FILE_MIB} MiB")));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if let Some(index) = text.lines().position(|line| line.contains('\0') || malformed && line.contains('\u{fffd}'))
        {
            return Err(error(Some(index + 1), "this is not UTF-8 text; save the file as UTF-8".to_owned()));
        }
        if let Some(line) = too_deep(&text) {
            return Err(error(Some(line), format!("brackets nest deeper than the limit of {MAX_OPEN_BRACKETS}")));
        }
        let mut root = Survey::new(None)
            .deserialize(serde_yaml::Deserializer::from_str(&text))
            .and_then(|shape| (&shape).deserialize(serde_yaml::Deserializer::from_str(&text)))
            .map_err(|cause| {
                let line = cause.location().map_or(1, |location| location.line());
                error(Some(line), format!("{cause}{}", advice(&text, line, &cause)))
            })?;
        match &mut root.value {
            // Such keys only hold anchors.
            Value::Map(map) => map.retain(|key, _| !key.starts_with("x-")),
            Value::Null(_) => return Err(error(Some(1), "the file is empty".to_owned())),
            _ => {}
        }
        Ok(Self { name: name.to_owned(), text: text.into_owned(), root })
    }

    pub fn locate(&self, fault: Fault) -> ConfigError {
        let stopped = Survey::new(fault.place).deserialize(serde_yaml::Deserializer::from_str(&self.text)).err();
        let line = stopped.and_then(|error| error.location()).map_or(1, |location| location.line());
        ConfigError { file: self.name.clone(), line: Some(line), cause: fault.cause }
    }
}

fn too_deep(text: &str) -> Option<usize> {
    let mut open = 0_usize;
    let deepens = |byte| {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        open > MAX_OPEN_BRACKETS
    };
    let offset = text.bytes().position(deepens)?;
    Some(text[..=offset].lines().count())
}

/// The parser's words for the commonest slips do not say how to mend them.
fn advice(text: &str, number: usize, error: &serde_yaml::Error) -> &'static str {
    let error = error.to_string();
    let line = text.lines().nth(number - 1).unwrap_or_default();
    if text.lines().take(number).any(|line| line.contains(":\u{a0}") || line.contains("-\u{a0}")) {
        "; on this line or above it, replace the no-break space after `:` or `-` with a plain one"
    } else if line.starts_with("```") {
        "; remove the Markdown fence"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "; indent with spaces, not tabs"
    } else if line.contains("{{") && error.contains("did not find expected") {
        "; put quotes around text with a placeholder"
    } else if error.contains("mapping values are not allowed") {
        "; check the indentation, and put quotes around text that holds `: `"
    } else if error.contains("while scanning an alias") || error.contains("unknown anchor") {
        "; put quotes around text that starts with `*`"
    } else {
        ""
    }
}

struct Shape(NodeNumber, Form);

enum Form {
    Null,
    Scalar,
    List(Vec<Shape>),
    Map(Vec<(NodeNumber, Shape)>),
}

/// The first pass: numbers the nodes, and stops at the limits or at the place that is sought.
struct Survey {
    nodes: usize,
    bytes: usize,
    sought: Option<NodeNumber>,
}

impl Survey {
    fn new(sought: Option<NodeNumber>) -> Self {
        Self { nodes: 0, bytes: 0, sought }
    }

    fn next<E: Error>(&mut self) -> Result<NodeNumber, E> {
        self.nodes += 1;
        if self.nodes > MAX_NODES || self.bytes > MAX_TEXT_MIB << 20 {
            Err(E::custom(format!(
                "with its aliases, the file is over the limit of {MAX_NODES} values or {MAX_TEXT_MIB} MiB"
            )))
        } else if self.sought == Some(NodeNumber(self.nodes)) {
            Err(E::custom("found"))
        } else {
            Ok(NodeNumber(self.nodes))
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Survey {
    type Value = Shape;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Shape, D::Error> {
        input.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident($($type:ty)?) => $form:ident),*) => {$(
        fn $visit<E: Error>(self $(, _: $type)?) -> Result<Shape, E> {
            Ok(Shape(self.next()?, Form::$form))
        }
    )*};
}

impl<'de> Visitor<'de> for &mut Survey {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    scalars!(visit_unit() => Null, visit_none() => Null, visit_bool(bool) => Scalar, visit_f64(f64) => Scalar);
    scalars!(visit_i64(i64) => Scalar, visit_u64(u64) => Scalar, visit_i128(i128) => Scalar, visit_u128(u128) => Scalar);

    fn visit_str<E: Error>(self, text: &str) -> Result<Shape, E> {
        if text.contains('\0') {
            return Err(E::custom("text cannot hold a NUL character"));
        }
        self.bytes += text.len();
        Ok(Shape(self.next()?, Form::Scalar))
    }

    fn visit_enum<A: de::EnumAccess<'de>>(self, _: A) -> Result<Shape, A::Error> {
        Err(Error::custom("put quotes around text that starts with `!`"))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut input: A) -> Result<Shape, A::Error> {
        let place = self.next()?;
        let mut items = Vec::new();
        while let Some(item) = input.next_element_seed(&mut *self)? {
            items.push(item);
        }
        Ok(Shape(place, Form::List(items)))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut input: A) -> Result<Shape, A::Error> {
        let place = self.next()?;
        let mut entries = Vec::new();
        while let Some(Shape(key, form)) = input.next_key_seed(&mut *self)? {
            if matches!(form, Form::List(_) | Form::Map(_)) {
                return Err(Error::custom("put quotes around text that starts with a placeholder"));
            }
            entries.push((key, input.next_value_seed(&mut *self)?));
        }
        Ok(Shape(place, Form::Map(entries)))
    }
}

/// The second pass.
impl<'de> DeserializeSeed<'de> for &Shape {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Node, D::Error> {
        let value = match &self.1 {
            // An empty file has no scalar to read.
            Form::Null if self.0 == NodeNumber(1) => Value::Null(String::new()),
            Form::Null => Value::Null(de::Deserialize::deserialize(input)?),
            Form::Scalar => Value::Text(de::Deserialize::deserialize(input)?),
            Form::List(items) => Value::List(input.deserialize_seq(Items(items))?),
            Form::Map(entries) => Value::Map(input.deserialize_map(Entries(entries))?),
        };
        Ok(Node { place: self.0, value })
    }
}

struct Items<'a>(&'a [Shape]);

impl<'de> Visitor<'de> for Items<'_> {
    type Value = Vec<Node>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut input: A) -> Result<Self::Value, A::Error> {
        self.0.iter().filter_map(|shape| input.next_element_seed(shape).transpose()).collect()
    }
}

struct Entries<'a>(&'a [(NodeNumber, Shape)]);

impl<'de> Visitor<'de> for Entries<'_> {
    type Value = IndexMap<String, Node>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut input: A) -> Result<Self::Value, A::Error> {
        let mut map = IndexMap::new();
        for (place, shape) in self.0 {
            let Some(key) = input.next_key_seed(NewKey(&map))? else { break };
            map.insert(key, Node { place: *place, value: input.next_value_seed(shape)?.value });
        }
        for merged in map.shift_remove("<<").iter().flat_map(Node::items) {
            for (key, node) in merged.entries().map_err(|fault| A::Error::custom(format!("after `<<`, {fault}")))? {
                map.entry(key.clone()).or_insert_with(|| node.clone());
            }
        }
        Ok(map)
    }
}

/// Refuses a duplicate while the parser still stands on it, so that the error has its line.
struct NewKey<'a>(&'a IndexMap<String, Node>);

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<String, D::Error> {
        input.deserialize_str(self)
    }
}

impl Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<String, E> {
        if self.0.contains_key(key) { Err(E::custom(format!("duplicate key `{key}`"))) } else { Ok(key.to_owned()) }
    }
}
