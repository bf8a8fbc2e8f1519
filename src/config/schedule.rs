//! When a scheduled job fires.

use croner::parser::{CronParser, Seconds, Year};
use serde::{Deserialize, Serialize};

use crate::model::Timestamp;

/// A cron line that is known to parse.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schedule(String);

impl Schedule {
    /// Absent for a line that is malformed or never fires, such as one for 30 February.
    pub(super) fn new(line: &str) -> Option<Self> {
        let schedule = Self(line.split_whitespace().collect::<Vec<_>>().join(" "));
        schedule.next_after(Timestamp::now()).map(|_| schedule)
    }

    /// The first firing later than `time`.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let cron = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build().parse(&self.0);
        let time = Timestamp::from_second(time.as_second()).ok()?.to_zoned_datetime(jiff::tz::TimeZone::UTC);
        Some(cron.ok()?.find_next_occurrence(&time, false).ok()?.timestamp())
    }
}

impl std::fmt::Display for Schedule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
