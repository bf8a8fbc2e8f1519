//! What batches need of the simulated world.

use anyhow::Result;
use async_trait::async_trait;
use fastrand::Rng;

use super::code::Commit;
use super::history::{Deed, Flavour, Hindrance, Line, Person, Setup, Step};
use super::host::SimulatedHost;
use crate::engine::{Batches, Git, Merged};
use crate::model::{PullNumber, Sha};
use crate::policy::Stacking;

/// Gives some histories batches, with more pull requests to fill them. Returns the steps that they begin with.
pub fn arrange(seed: u64, setup: &mut Setup) -> Vec<Step> {
    let rng = &mut Rng::with_seed(seed ^ 0xba7c4);
    if rng.u8(..6) > 0 {
        return Vec::new();
    }
    setup.merge_batch = rng.usize(2..=4);
    setup.pulls.resize(rng.usize(3..=4), (Person::Colleague, None));
    let pulls = 0..setup.pulls.len();
    let pushes =
        pulls.clone().filter(|_| rng.u8(..3) == 0).map(|pull| Step::On(pull, Deed::Push(Flavour::Duplicating)));
    let mut steps = Vec::from_iter(pushes);
    let inspections = pulls.map(|pull| Step::On(pull, Deed::Say(Person::Maintainer, Line::Inspect(0))));
    steps.extend([Step::Poll, Step::Wait(1)].into_iter().chain(inspections).chain([Step::Work]));
    // The second merge is then refused, and the batch stops halfway.
    steps.extend((rng.u8(..5) == 0).then_some(Step::Hinder(Hindrance::OtherCheck(1))));
    steps
}

#[async_trait]
impl Batches for SimulatedHost {
    async fn is_blocked(&self, number: PullNumber) -> Result<bool> {
        // GitHub does not know of every obstacle in advance.
        Ok(number.0 != 1 && self.state.lock().world.has(Hindrance::OtherCheck(number.0 as usize)))
    }

    async fn stack(&self, tip: &Sha, onto: &Sha, head: &Sha) -> Result<Stacking> {
        if self.state.lock().world.objects.heads_merged(Commit::of(tip), Commit::of(onto)).contains(&Commit::of(head)) {
            return Ok(Stacking::Uncertain);
        }
        Ok(match self.merge(onto, head).await? {
            Merged::Clean { commit, tree } => Stacking::Clean { commit, tree },
            Merged::Conflict(_) => Stacking::Conflict,
        })
    }
}
