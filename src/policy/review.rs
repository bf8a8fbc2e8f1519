//! Pre-merge inspection: who has approved this head, and who objects.

use std::collections::BTreeMap;

use super::reading::is_trusted;
use super::record::Record;
use crate::model::{ReviewCount, ReviewVerdict, Snapshot};

pub(super) fn count(snapshot: &Snapshot, record: &Record, needed: usize) -> ReviewCount {
    let reviews = snapshot.activity.reviews.iter();
    let latest: BTreeMap<_, _> = reviews.filter_map(|review| Some((review.author.as_ref()?, review))).collect();
    let mut count = ReviewCount { approvers: Vec::new(), objectors: Vec::new(), needed };
    for (reviewer, review) in latest {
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
            // An objection stands while its author's trust is in doubt.
            ReviewVerdict::ChangesRequested if trusted != Some(false) => count.objectors.push(reviewer.clone()),
            _ => {}
        }
    }
    count
}
