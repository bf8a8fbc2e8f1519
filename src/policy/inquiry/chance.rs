//! Whether a case fails more often on one side than chance allows.

use crate::model::Counts;

/// Counts that are rarer than this, if both sides fail at one rate, are taken to show that they do not.
const LEVEL: f64 = 0.01;

/// Fisher's exact test, one-sided. `reruns` must leave out the first failure, since that is why anybody looked.
pub(super) fn fails_more(reruns: Counts, target: Counts) -> bool {
    let failures = reruns.failures + target.failures;
    let all = ways(reruns.runs() + target.runs(), reruns.runs());
    let passes = reruns.passes + target.passes;
    let as_uneven = (reruns.failures..=reruns.runs().min(failures))
        .map(|here| ways(failures, here) * ways(passes, reruns.runs() - here));
    as_uneven.sum::<f64>() / all <= LEVEL
}

/// In how many ways `some` can be chosen from `all`.
fn ways(all: u32, some: u32) -> f64 {
    (0..some).map(|taken| f64::from(all - taken) / f64::from(taken + 1)).product()
}

/// Whether so many `passes` in a row would be a surprise for a case that failed as often as in `before`.
pub(super) fn casts_doubt(passes: u32, before: Counts) -> bool {
    const SURPRISE: f64 = 0.05;
    (f64::from(before.passes) / f64::from(before.runs())).powf(passes.into()) < SURPRISE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_boundary_is_that_of_fishers_test() {
        let differ = |[failures, passes, there_failures, there_passes]: [u32; 4]| {
            fails_more(Counts { failures, passes }, Counts { failures: there_failures, passes: there_passes })
        };
        // The chances are 1/126, 0.0039 and 0.0089.
        for counts in [[4, 0, 0, 5], [6, 4, 0, 11], [3, 0, 2, 17]] {
            assert!(differ(counts), "{counts:?}");
        }
        // They are 1/70, 0.012, and 1 for the rest.
        for counts in [[4, 0, 0, 4], [5, 5, 0, 11], [0, 0, 0, 11], [10, 0, 0, 0], [0, 10, 11, 0]] {
            assert!(!differ(counts), "{counts:?}");
        }
    }
}
