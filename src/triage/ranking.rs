//! Puts causes in the order of their importance.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;

use crate::model::{Cause, CauseKind};

/// Groups causes by signature, the most important first.
///
/// Within a kind the order stays, since a compiler's first error often explains the later ones.
pub fn merge(causes: impl IntoIterator<Item = Cause>) -> Vec<Cause> {
    let mut groups = IndexMap::<_, Cause>::new();
    let mut per_kind = HashMap::<_, u64>::new();
    for cause in causes {
        *per_kind.entry(cause.kind).or_default() += cause.count;
        groups.entry(cause.signature.clone()).and_modify(|group| group.count += cause.count).or_insert(cause);
    }
    let mut merged: Vec<_> = groups.into_values().collect();
    merged.sort_by_key(|cause| (tier(cause.kind), Reverse(per_kind[&cause.kind])));
    merged
}

/// A kind comes before those that it can bring about: a full disk fails a compiler, an assertion a device.
fn tier(kind: CauseKind) -> u8 {
    use CauseKind::*;
    match kind {
        Resource => 0,
        Assertion | Sanitizer => 1,
        Configure | Compile | Link | Device | Network => 2,
        Crash | Timeout => 3,
        Test => 4,
        Other => 5,
    }
}
