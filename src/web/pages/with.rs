//! Joins a view and what its page adds.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

/// A view's own fields, and more beside them.
pub fn with(view: impl Serialize, more: Value) -> Result<Value> {
    let mut value = serde_json::to_value(view)?;
    if let (Some(fields), Value::Object(more)) = (value.as_object_mut(), more) {
        fields.extend(more);
    }
    Ok(value)
}
