//! The histories in which a branch or the library stays broken over several commits, and their past as the bot reads it.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use fastrand::Rng;

use super::code::Commit;
use super::history::{Deed, Ending, Flavour, Line, Person, Setup, Step, Target};
use super::host::SimulatedHost;
use super::sabotage::Sabotage;
use super::state::State;
use crate::engine::History;
use crate::model::{LoggedCommit, Pull, Sha, Timestamp};

/// Turns `bisect` on for a minority of the histories, and gives the steps that those begin with.
pub fn arrange(seed: u64, setup: &mut Setup) -> Vec<Step> {
    let rng = &mut Rng::with_seed(seed ^ 0xb15ec7);
    setup.bisects = rng.u8(..6) == 0;
    if !setup.bisects {
        return Vec::new();
    }
    let (fault, filler) = match rng.u8(..3) {
        0 => (Step::MoveLibrary(Flavour::Broken), Step::PileOnLibrary),
        _ => (Step::MoveTarget(Target::Develop, Flavour::Broken), Step::PileOnTarget),
    };
    let inspect = Step::On(0, Deed::Say(Person::Maintainer, Line::Inspect(0)));
    let mut steps = vec![Step::Poll, Step::Wait(1), inspect, Step::Work];
    steps.extend([filler].repeat(rng.usize(..4)));
    steps.push(fault);
    steps.extend([filler].repeat(rng.usize(..4)));
    steps.extend([Step::On(0, Deed::Push(Flavour::Plain)), inspect]);
    // The rest of the history meets the search at any point.
    steps.extend([Step::Poll, Step::End(0, Ending::Deserved)].repeat(rng.usize(..10)));
    steps.extend(rng.choice([Step::Work, Step::Work, Step::Restart, Step::RewriteTarget, Step::Poll]));
    steps
}

#[async_trait]
impl History for SimulatedHost {
    async fn first_parents(&self, _: Option<&str>, newest: &Sha, old: &Sha) -> Result<Vec<LoggedCommit>> {
        let State { world, sabotage, .. } = &*self.state.lock();
        let ancestors = |commit| std::iter::successors(Some(Commit::of(commit)), |it| world.objects.parent(*it));
        let mut log = Vec::from_iter(ancestors(newest));
        let shared = log.iter().position(|commit| ancestors(old).any(|other| other == *commit));
        log.truncate(shared.map_or(log.len(), |shared| shared + 1));
        if *sabotage == Some(Sabotage::HideCommits) && log.len() > 2 {
            log.remove(1);
        }
        let logged = |commit: Commit| LoggedCommit {
            commit: commit.sha(),
            tree: world.objects.tree(commit).sha(),
            subject: String::new(),
            is_merge: true,
            date: Timestamp::MIN,
        };
        Ok(log.into_iter().rev().map(logged).collect())
    }

    async fn closed_since(&self, _: Timestamp) -> Result<Vec<Arc<Pull>>> {
        Ok(self.state.lock().world.merged_pulls())
    }
}
