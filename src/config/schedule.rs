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
        schedule.latest(Timestamp::now()).map(|_| schedule)
    }

    /// The last firing at or before `now`.
    pub fn latest(&self, now: Timestamp) -> Option<Timestamp> {
        let cron = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build().parse(&self.0);
        let now = Timestamp::from_second(now.as_second()).ok()?.to_zoned_datetime(jiff::tz::TimeZone::UTC);
        Some(cron.ok()?.find_previous_occurrence(&now, true).ok()?.timestamp())
    }
}
