//! Devices and Slurm nodes that may not be used.

use serde::{Deserialize, Serialize};

use super::{DeviceId, ExecutorName, PoolName, Round, RoundJob, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Device { pool: PoolName, id: DeviceId },
    Node { executor: ExecutorName, name: String },
}

/// A unit can be both drained and quarantined; each ends by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outage {
    pub unit: Unit,
    pub kind: OutageKind,
    /// What the health check printed, or what the operator gave.
    pub reason: String,
    /// When it was drained, or last failed its check.
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutageKind {
    Quarantined,
    Drained,
}

/// The devices that the open rounds' attempts hold, each with its job.
pub fn leases(open: &[Round]) -> impl Iterator<Item = (Unit, &Round, &RoundJob)> {
    let jobs = open.iter().flat_map(|round| round.jobs.iter().map(move |job| (round, job)));
    jobs.filter(|(_, job)| job.state().holds_a_slot()).flat_map(|(round, job)| {
        let held = job.card.devices.iter().zip(job.newest());
        let units = held.flat_map(|((pool, _), attempt)| {
            attempt.devices.iter().map(|id| Unit::Device { pool: pool.clone(), id: id.clone() })
        });
        units.map(move |unit| (unit, round, job))
    })
}

impl std::fmt::Display for Unit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Device { pool, id } => write!(f, "device {id} of pool {pool}"),
            Self::Node { executor, name } => write!(f, "node {name} of {executor}"),
        }
    }
}
