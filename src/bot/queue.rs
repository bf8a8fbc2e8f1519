//! The work in hand, as it looks from outside the bot.

use super::handle::Handle;
use crate::config::Settings;
use crate::model::{Outage, Round, RoundId};
use crate::policy::{self, Candidate, Placement};

impl Handle {
    /// The waiting jobs, each as its round and index, in the order that the scheduler would take them if
    /// there were room for all. Those that no healthy device can serve are left out.
    pub fn queue(&self, open: &[Round], settings: &Settings, outages: &[Outage]) -> Vec<(RoundId, usize)> {
        let mut rounds = open.to_vec();
        let mut roomy = settings.clone();
        roomy.executors.values_mut().for_each(|executor| executor.slots = usize::MAX);
        let placed = policy::place(open, settings, outages, self.now()).into_iter();
        let stuck: std::collections::HashSet<_> = placed
            .filter(|(_, placement)| matches!(placement, Placement::Stuck(_) | Placement::Impossible(_)))
            .map(|(Candidate { round, job }, _)| (round, job))
            .collect();
        rounds.iter_mut().flat_map(|round| &mut round.jobs).for_each(|job| job.card.devices = None);
        let order = policy::place(&rounds, &roomy, outages, self.now()).into_iter();
        order.map(|(Candidate { round, job }, _)| (round, job)).filter(|job| !stuck.contains(job)).collect()
    }
}
