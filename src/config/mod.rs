//! Settings and job files: reading, checking, and expanding the matrix.
//!
//! A file goes from bytes to a tree (`yaml`), to its keys as written (`*_file`), to the checked types that the rest
//! of the program uses (`job`, `settings`). A job's tree is copied for each cell (`matrix`, `placeholders`) on the way.

mod allocation;
mod cell;
mod container;
mod container_file;
mod error;
mod globs;
mod job;
mod job_file;
mod job_loading;
mod label_globs;
mod matrix;
mod needs;
mod no_checkout;
mod pattern;
mod placeholders;
mod repository;
mod repository_loading;
mod schedule;
mod schema;
mod settings;
mod settings_file;
mod settings_loading;
#[cfg(test)]
mod tests;
mod typed;
mod values;
mod yaml;

pub use container::*;
pub use error::ConfigError;
pub use globs::{Globs, name_glob};
pub use job::*;
pub use job_loading::{SiteSettings, load_jobs, parse_jobs};
pub use label_globs::LabelGlobs;
pub use repository::*;
pub use schedule::Schedule;
pub use schema::{FileKind, schema};
pub use settings::*;
