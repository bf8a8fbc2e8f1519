//! Keeps what jobs leave within `retention` and within the disk: workspaces, logs, artifacts, caches and mirrors.

mod attempt_files;
mod caches;
mod cleanup;
mod full_disk;
mod pace;

pub(super) use attempt_files::{UNTIDIED, free_room_of};
pub(super) use pace::Retention;
