//! Pre-merge inspection: who has approved this head, and who objects.

use super::reading::{is_trusted, latest_reviews};
use super::record::Record;
use crate::model::{ReviewCount, ReviewVerdict, Snapshot};

/// Objectors whose trust is not known are named only until there are this many, since anyone can object.
const MOST_NAMED_IN_DOUBT: usize = 10;

pub(super) fn count(snapshot: &Snapshot, record: &Record, needed: usize) -> ReviewCount {
    // Among reviews that were not read there may be an objection, so even a head that needs no approval waits.
    let needed = if snapshot.activity.flood.is_some() { needed.max(1) } else { needed };
    let mut count = ReviewCount { approvers: Vec::new(), objectors: Vec::new(), needed };
    for (reviewer, review) in latest_reviews(&snapshot.activity) {
        let trusted = is_trusted(snapshot, Some(reviewer));
        let of_this_head =
            record.inspection.reviewed.get(&review.id).and_then(Option::as_ref) == Some(&snapshot.pull.head);
        let of_this_target =
            record.inspection.retarget.as_ref().is_none_or(|retarget| review.submitted_at >= retarget.at);
        let is_author = snapshot.pull.author.as_ref() == Some(reviewer);
        match review.verdict {
            ReviewVerdict::Approved if trusted == Some(true) && of_this_head && of_this_target && !is_author => {
                count.approvers.push(reviewer.clone());
            }
            ReviewVerdict::ChangesRequested if trusted.is_none() && count.objectors.len() >= MOST_NAMED_IN_DOUBT => {}
            // An objection stands while its author's trust is in doubt.
            ReviewVerdict::ChangesRequested if trusted != Some(false) => count.objectors.push(reviewer.clone()),
            _ => {}
        }
    }
    count
}
