//! How large a batch is, and which of its prefixes is tested next.

use serde::{Deserialize, Serialize};

const MILLION: u32 = 1_000_000;

/// Each outcome makes up this share of the rate, in hundredths.
const WEIGHT: u32 = 15;

/// How many of the latest entries were bad, in millionths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FailureRate(u32);

impl FailureRate {
    pub fn note_merge(&mut self) {
        self.0 = self.0 * (100 - WEIGHT) / 100;
    }

    pub fn note_failure(&mut self) {
        self.0 = (self.0 * (100 - WEIGHT) + MILLION * WEIGHT) / 100;
    }

    /// As many as are expected to hold one bad entry.
    pub fn size(self, most: usize) -> usize {
        ((MILLION / self.0.max(1)) as usize).clamp(1, most)
    }
}

/// What is known of a batch's prefixes, by their lengths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Prefixes {
    pub longest_passing: usize,
    pub shortest_failing: Option<usize>,
}

impl Prefixes {
    /// The whole batch first, and then by halves. Absent once all have passed, or the first bad prefix is known.
    pub fn next(self, members: usize) -> Option<usize> {
        let next = self.shortest_failing.map_or(members, |failing| self.longest_passing.midpoint(failing));
        (next > self.longest_passing).then_some(next)
    }
}

#[cfg(test)]
mod tests {
    use super::{FailureRate, Prefixes};

    /// The share of the runs that batches of at most 16 save on an endless queue, in which `x` is a bad entry.
    fn saving(queue: &str) -> f64 {
        let mut rate = FailureRate::default();
        let mut left = queue;
        let mut runs = 0;
        while !left.is_empty() {
            let size = rate.size(16).min(left.len());
            let mut known = Prefixes::default();
            while let Some(length) = known.next(size) {
                runs += 1;
                match left[..length].contains('x') {
                    true => known.shortest_failing = Some(length),
                    false => known.longest_passing = length,
                }
            }
            (0..known.longest_passing).for_each(|_| rate.note_merge());
            // The branch does not hear why an entry that went alone has left its queue.
            known.shortest_failing.iter().filter(|_| size > 1).for_each(|_| rate.note_failure());
            left = &left[known.shortest_failing.unwrap_or(size)..];
        }
        1.0 - f64::from(runs) / queue.len() as f64
    }

    #[test]
    fn a_sound_queue_costs_a_run_for_each_batch_and_a_bad_one_little_more_than_no_batches() {
        assert_eq!(saving(&".".repeat(160)), 15.0 / 16.0);
        assert!(saving(&"x".repeat(160)) > -0.1);
    }

    /// `AUTOTESTER_OUTCOMES` names a file with a project's name and its builds on each line, apart by a tab.
    /// Without it, one entry in 16 is bad.
    #[test]
    fn batches_save_more_than_half_of_the_runs() {
        let own = format!("bursts\t{}", (".".repeat(56) + "xxx....x").repeat(20));
        let table = std::env::var("AUTOTESTER_OUTCOMES").map_or(own, |path| std::fs::read_to_string(path).unwrap());
        let savings = Vec::from_iter(table.lines().map(|line| saving(line.split_once('\t').unwrap().1)));
        let mean = savings.iter().sum::<f64>() / savings.len() as f64;
        println!("{savings:.3?}, mean {mean:.3}");
        assert!(mean >= 0.55);
    }
}
