//! The fields of a form or of a query. Any bytes make some, so no visitor sees a parser's complaint.

use std::collections::HashMap;

use axum::http::Uri;

pub struct Fields(HashMap<String, String>);

impl Fields {
    pub fn of_form(body: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(body).into_owned().collect())
    }

    pub fn of_query(uri: &Uri) -> Self {
        Self::of_form(uri.query().unwrap_or_default().as_bytes())
    }

    /// Empty if there is no such field.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}
