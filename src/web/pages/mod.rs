//! What each page adds to its view: a bounded share of long lists, and things to draw.

mod artifacts;
mod attempt;
mod health;
mod log_rows;
mod matches;
mod overview;
mod paging;
mod round;
mod round_list;
mod test_list;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

pub use artifacts::artifacts;
pub use attempt::attempt;
pub use health::health;
pub use matches::{found_in, matches};
pub use overview::{overview, queue};
pub use round::round;
pub use round_list::round_list;
pub use test_list::test_list;

/// A view's own fields, and more beside them.
fn with(view: impl Serialize, more: Value) -> Result<Value> {
    let mut value = serde_json::to_value(view)?;
    if let (Some(fields), Value::Object(more)) = (value.as_object_mut(), more) {
        fields.extend(more);
    }
    Ok(value)
}
