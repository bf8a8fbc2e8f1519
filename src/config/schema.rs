//! The two kinds of file: telling them apart, and their JSON Schemas for editors.

use std::path::Path;

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{Schema, json_schema};
use serde_json::{Value, json};

use super::ConfigError;
use super::job_file::JobFile;
use super::settings_file::SettingsFile;
use super::yaml::Document;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Settings,
    Jobs,
}

impl FileKind {
    /// Judged by the top-level keys.
    pub fn of(path: &Path) -> Result<Self, ConfigError> {
        let root = Document::read(path)?.root;
        let settings = schema(Self::Settings);
        let known: Vec<_> = settings["properties"].as_object().into_iter().flat_map(|keys| keys.keys()).collect();
        // A misspelt key should get its advice from the right kind of file.
        let is_setting = |key: &String| known.iter().any(|known| strsim::damerau_levenshtein(key, known) <= 2);
        let has_setting = root.entries().is_ok_and(|entries| entries.keys().any(is_setting));
        let lists_jobs = root.get("jobs").is_some_and(|jobs| jobs.text().is_err());
        Ok(if has_setting && !lists_jobs { Self::Settings } else { Self::Jobs })
    }
}

pub fn schema(kind: FileKind) -> Value {
    let generator = SchemaSettings::draft07().into_generator();
    let mut schema = match kind {
        FileKind::Settings => generator.into_root_schema_for::<SettingsFile>(),
        FileKind::Jobs => generator.into_root_schema_for::<JobFile>(),
    };
    loosen(&mut schema, kind);
    schema.insert("patternProperties".to_owned(), json!({ "^x-": true }));
    schema.to_value()
}

/// Lets a schema accept what `typed` accepts beyond the Rust types, as an editor's YAML parser will see it.
fn loosen(schema: &mut Schema, kind: FileKind) {
    transform_subschemas(&mut |inner: &mut Schema| loosen(inner, kind), schema);
    schema.remove("default");
    let is = |name| schema.get("type").is_some_and(|types| types == name || types[0] == name);
    let also = if is("array") {
        schema.get("items").cloned()
    } else if is("integer") || is("boolean") || schema.get("enum").is_some() {
        (kind == FileKind::Jobs).then(|| json!({ "type": "string", "pattern": r"\{\{" }))
    } else {
        if is("string") {
            schema.insert("type".to_owned(), json!(["string", "number", "boolean", "null"]));
        }
        None
    };
    if let Some(also) = also {
        let description = schema.remove("description");
        *schema = json_schema!({ "anyOf": [schema, also] });
        description.map(|text| schema.insert("description".to_owned(), text));
    }
}
