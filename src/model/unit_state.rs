//! What each device is doing, as `autotester devices` and the dashboard show it.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::{DeviceId, Outage, OutageKind, PoolName, Round, RoundJob, Unit, leases, words};

words! {
    /// What a device is doing.
    UnitWord {
        /// A job may have it.
        Free = "free",
        /// A job has it.
        Leased = "leased",
        /// It has failed its health check.
        Quarantined = "quarantined",
        /// An operator has taken it out of use.
        Drained = "drained",
    }
}

pub struct UnitState<'a> {
    pub unit: Unit,
    pub outage: Option<&'a Outage>,
    /// A drained device may still be finishing a job.
    pub lease: Option<(&'a Round, &'a RoundJob)>,
}

impl<'a> UnitState<'a> {
    pub const NAMES: [&'static str; 4] = ["free", "leased", "quarantined", "drained"];

    /// Of every device of the pools, and then of the Slurm nodes that are out.
    pub fn all(
        pools: impl IntoIterator<Item = (&'a PoolName, &'a [DeviceId])>,
        outages: &'a [Outage],
        open: &'a [Round],
    ) -> Vec<Self> {
        let devices = pools
            .into_iter()
            .flat_map(|(pool, ids)| ids.iter().map(|id| Unit::Device { pool: pool.clone(), id: id.clone() }));
        let nodes = outages.iter().map(|outage| outage.unit.clone()).filter(|unit| matches!(unit, Unit::Node { .. }));
        let leases: BTreeMap<_, _> = leases(open).map(|(unit, round, job)| (unit, (round, job))).collect();
        let state = |unit| Self {
            outage: outages.iter().find(|outage| outage.unit == unit),
            lease: leases.get(&unit).copied(),
            unit,
        };
        IndexSet::<_>::from_iter(devices.chain(nodes)).into_iter().map(state).collect()
    }

    pub fn word(&self) -> UnitWord {
        match self.outage.map(|outage| outage.kind) {
            Some(OutageKind::Drained) => UnitWord::Drained,
            Some(OutageKind::Quarantined) => UnitWord::Quarantined,
            None if self.lease.is_some() => UnitWord::Leased,
            None => UnitWord::Free,
        }
    }

    pub fn name(&self) -> &'static str {
        self.word().as_str()
    }

    /// Its pool and id, or its executor and node.
    pub fn place(&self) -> (String, String) {
        match &self.unit {
            Unit::Device { pool, id } => (pool.to_string(), id.to_string()),
            Unit::Node { executor, name } => (executor.to_string(), name.clone()),
        }
    }
}
