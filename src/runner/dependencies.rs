//! The commits at which a round's jobs get their dependencies.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::config::{Dependency, Job};
use crate::model::{DependencyPin, Pin};
use crate::workspace::{Access, Mirrors};

/// Each of the jobs' dependencies once.
pub fn dependencies_of<'j>(jobs: &[&'j Job]) -> Vec<&'j Dependency> {
    let all = jobs.iter().flat_map(|job| &job.dependencies).map(|dependency| (&dependency.alias, dependency));
    BTreeMap::from_iter(all).into_values().collect()
}

/// Fetches a dependency, and resolves its ref once for the whole round.
pub async fn pin_dependency(
    mirrors: &Mirrors,
    dependency: &Dependency,
    access: Option<&Access>,
) -> Result<DependencyPin> {
    let Dependency { alias, url, reference } = dependency;
    let sha = mirrors.fetch_reference(url, reference, access).await;
    let sha = sha.with_context(|| format!("cannot fetch the dependency {alias}"))?;
    Ok(DependencyPin { alias: alias.clone(), pin: Pin { url: url.clone(), branch: reference.clone(), sha } })
}

pub async fn pin_dependencies(mirrors: &Mirrors, jobs: &[&Job], access: Option<&Access>) -> Result<Vec<DependencyPin>> {
    let mut pins = Vec::new();
    for dependency in dependencies_of(jobs) {
        pins.push(pin_dependency(mirrors, dependency, access).await?);
    }
    Ok(pins)
}
