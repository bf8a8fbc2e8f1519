//! A file's date, as the record of when what it stands for was last used.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use crate::model::{Clock, Timestamp, between};

pub(super) fn date_by(clock: &Clock) -> SystemTime {
    SystemTime::UNIX_EPOCH + between(Timestamp::UNIX_EPOCH, clock.now())
}

/// It fails if there is no such file.
pub(super) fn set_date(file: &Path, date: SystemTime) -> io::Result<()> {
    File::open(file)?.set_modified(date)
}

pub(super) fn date_of(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// It is true of a file that is missing.
pub(super) fn is_dated_before(file: &Path, horizon: SystemTime) -> bool {
    date_of(file).is_none_or(|date| date < horizon)
}
