//! The commits at which a round's jobs get their dependencies.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::config::{Dependency, Job};
use crate::model::{DependencyPin, Pin};
use crate::workspace::{Access, Mirrors};

/// Fetches each of the jobs' dependencies, and resolves its ref once for the whole round.
pub async fn pin_dependencies(mirrors: &Mirrors, jobs: &[&Job], access: Option<&Access>) -> Result<Vec<DependencyPin>> {
    let all: BTreeMap<_, _> =
        jobs.iter().flat_map(|job| &job.dependencies).map(|dependency| (&dependency.alias, dependency)).collect();
    let mut pins = Vec::new();
    for Dependency { alias, url, reference } in all.into_values() {
        let sha = mirrors
            .fetch_reference(url, reference, access)
            .await
            .with_context(|| format!("cannot fetch the dependency {alias}"))?;
        pins.push(DependencyPin {
            alias: alias.clone(),
            pin: Pin { url: url.clone(), branch: reference.clone(), sha },
        });
    }
    Ok(pins)
}
