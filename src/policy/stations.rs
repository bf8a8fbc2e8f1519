//! Which machine and which devices an attempt holds, when the settings may have renamed them since it began.

use crate::config::{ExecutorKind, ExecutorSettings, Host, Settings};
use crate::model::{Attempt, ExecutorName, JobCard, PoolName, Station, digest};

/// The same for all executors of one kind that reach one machine.
pub fn machine(executor: &ExecutorSettings) -> String {
    let host = |host: &Host| host.ssh.as_ref().map_or("here".to_owned(), |ssh| format!("ssh {}", ssh.destination));
    digest(&match &executor.kind {
        ExecutorKind::Local(local) => ("local", host(local)),
        ExecutorKind::Slurm(slurm) => ("slurm", host(&slurm.host)),
        ExecutorKind::Jenkins(jenkins) => ("jenkins", jenkins.url.to_string()),
    })
}

/// What the ids of a pool stand for.
fn devices(pool: &PoolName, settings: &Settings) -> Option<String> {
    let pool = settings.devices.get(pool)?;
    Some(digest(&(machine(settings.executors.get(&pool.executor)?), &pool.env, &pool.nodes)))
}

/// Where the job would run now.
pub fn station(card: &JobCard, settings: &Settings) -> Option<Station> {
    let machine = machine(settings.executors.get(&card.executor)?);
    Some(Station { machine, devices: card.devices.as_ref().and_then(|(pool, _)| devices(pool, settings)) })
}

/// Whether the attempt's ids are taken in `pool`. Where its own pool is gone or has changed, they may be any pool's.
pub(super) fn holds_ids_of(card: &JobCard, attempt: &Attempt, pool: &PoolName, settings: &Settings) -> bool {
    let Some((own, _)) = &card.devices else { return false };
    if own == pool {
        return true;
    }
    let has_its_ids =
        settings.devices.get(own).is_some_and(|own| attempt.devices.iter().all(|id| own.ids.contains(id)));
    let is_as_it_was = attempt.station.as_ref().is_none_or(|station| station.devices == devices(own, settings));
    !(has_its_ids && is_as_it_was)
}

/// The executors on the attempt's machine, if the settings have lost its own. It takes a slot of each.
pub(super) fn heirs<'s>(card: &JobCard, attempt: &Attempt, settings: &'s Settings) -> Vec<&'s ExecutorName> {
    let Some(station) = attempt.station.as_ref().filter(|_| !settings.executors.contains_key(&card.executor)) else {
        return Vec::new();
    };
    settings.executors.iter().filter(|(_, it)| machine(it) == station.machine).map(|(name, _)| name).collect()
}
