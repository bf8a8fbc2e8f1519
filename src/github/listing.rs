//! The list of open pull requests.
//!
//! Each entry embeds its repository with its counters, so a push or a star voids the ETag of every page. Anyone can
//! give a star. For a while after one, a long list is therefore brought up to date from its latest changes.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::error::Result;
use super::repo::{PAGE_SIZE, RepoClient, Seen, SeenPage, WholeList};
use super::wire;
use crate::model::{Pull, PullState, Timestamp, between};

const OPEN: &str = "pulls?state=open&sort=created&direction=asc";
const LATELY_UPDATED: &str = "pulls?state=all&sort=updated&direction=desc&page=1";

/// A shorter list costs no more to read whole.
const LONG_LIST: usize = 2 * PAGE_SIZE;
/// Not every change moves `updated_at`, so all pages are read at least this often.
const WHOLE_EVERY: Duration = Duration::from_secs(5 * 60);
/// How much later than its `updated_at` a change may show in a list.
const LAG: Duration = Duration::from_secs(10);

fn keep(pull: wire::Pull) -> Option<Arc<Pull>> {
    Some(pull.into_model())
}

impl RepoClient {
    /// Oldest first. One that closes between two pages can hide another once, so absence does not prove closure.
    pub async fn open_pulls(&self) -> Result<Seen<Vec<Arc<Pull>>>> {
        let first_page = self.first_page(OPEN, keep).await?;
        if let Some(earlier) = self.list_to_build_on(&first_page)
            && let Some(pulls) = self.brought_up_to_date(earlier).await?
        {
            return Ok(pulls);
        }
        let mut pulls = self.list_from(OPEN, first_page.clone(), keep).await?;
        let mut numbers = HashSet::with_capacity(pulls.value.len());
        pulls.value.retain(|pull| numbers.insert(pull.number));
        *self.whole_list.lock() =
            (pulls.value.len() > LONG_LIST).then(|| WholeList { first_page, pulls: pulls.value.clone() });
        Ok(pulls)
    }

    /// The last whole list, if it is recent and its first page has changed only in what the bot does not read.
    fn list_to_build_on(&self, first_page: &SeenPage<Arc<Pull>>) -> Option<Seen<Vec<Arc<Pull>>>> {
        let whole = self.whole_list.lock();
        let WholeList { first_page: earlier, pulls } = whole.as_ref()?;
        let is_rebilled =
            earlier.value.etag != first_page.value.etag && earlier.value.value.kept == first_page.value.value.kept;
        (is_rebilled && between(earlier.at, first_page.at) < WHOLE_EVERY)
            .then(|| Seen { value: pulls.clone(), at: earlier.at })
    }

    /// Absent if more has changed since then than one page holds.
    async fn brought_up_to_date(&self, earlier: Seen<Vec<Arc<Pull>>>) -> Result<Option<Seen<Vec<Arc<Pull>>>>> {
        let Seen { value: page, at } = self.first_page(LATELY_UPDATED, keep).await?;
        let latest = &page.value.kept;
        if !reaches_back_to(latest, earlier.at) {
            return Ok(None);
        }
        let by_number = BTreeMap::from_iter(earlier.value.iter().chain(latest).map(|pull| (pull.number, pull)));
        let open = by_number.into_values().filter(|pull| pull.state == PullState::Open);
        Ok(Some(Seen { value: open.cloned().collect(), at }))
    }
}

fn reaches_back_to(latest: &[Arc<Pull>], since: Timestamp) -> bool {
    latest.is_sorted_by(|newer, older| newer.updated_at >= older.updated_at)
        && latest.last().is_some_and(|oldest| between(oldest.updated_at, since) > LAG)
}
