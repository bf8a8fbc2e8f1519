//! The histories with `fail_fast` and with an overrider.

use fastrand::Rng;

use super::history::{Deed, Ending, Flavour, Hindrance, Line, Person, Setup, Step, Target, pick};

/// Turns each of the two on for a minority of histories, and puts episodes that need them among the `steps`.
pub fn arrange(seed: u64, setup: &mut Setup, steps: &mut Vec<Step>) {
    let rng = &mut Rng::with_seed(seed ^ 0xea71_0ed5);
    setup.fail_fast = rng.u8(..6) == 0;
    setup.has_overrider = rng.u8(..6) == 0;
    let mut episodes = Vec::new();
    episodes.extend(setup.fail_fast.then(|| a_failure_while_jobs_wait(rng, setup)));
    episodes.extend((0..2).filter(|_| setup.has_overrider).map(|_| an_override(rng, setup)));
    for episode in episodes {
        // Hindrances are waited out in the last step.
        let at = rng.usize(..steps.len().max(1));
        steps.splice(at..at, episode);
    }
}

fn new_head(pull: usize, flavour: Flavour) -> [Step; 2] {
    [Deed::Push(flavour), Deed::Say(Person::Maintainer, Line::Inspect(0))].map(|deed| Step::On(pull, deed))
}

fn drain() -> [Step; 3] {
    [0, 1, 2].map(|device| Step::Hinder(Hindrance::Device(device)))
}

/// `build` fails while `sign` waits for a device, which then comes back.
fn a_failure_while_jobs_wait(rng: &mut Rng, setup: &Setup) -> Vec<Step> {
    let mut steps = Vec::from_iter(rng.bool().then_some(Step::MoveTarget(Target::Develop, Flavour::Broken)));
    steps.extend(drain());
    steps.extend(new_head(rng.usize(..setup.pulls.len()), Flavour::Plain));
    let meanwhile = pick(rng, &[Step::Wait(1), Step::Wait(1), Step::Poll, Step::Restart, Step::Wait(2 * 3600)]);
    steps.extend([Step::Poll, Step::End(0, Ending::Flake), meanwhile, Step::Clear]);
    steps
}

/// `board` fails or cannot start, somebody overrides it, and the head may change on either side of that.
fn an_override(rng: &mut Rng, setup: &Setup) -> Vec<Step> {
    let pull = rng.usize(..setup.pulls.len());
    let mut steps = match rng.u8(..4) {
        0 => Vec::new(),
        1 => [&drain()[..], &new_head(pull, Flavour::Plain), &[Step::Work]].concat(),
        _ => [&new_head(pull, Flavour::Broken)[..], &[Step::Work]].concat(),
    };
    let by = pick(rng, &[Person::Maintainer, Person::Maintainer, Person::Maintainer, Person::Colleague]);
    let line = pick(rng, &[Line::OverrideBoard, Line::OverrideBoard, Line::OverrideAll]);
    let say = Step::On(pull, pick(rng, &[Deed::Say(by, line), Deed::SayInReview(by, line)]));
    let [push, inspect] = new_head(pull, Flavour::Broken);
    steps.extend(match rng.u8(..8) {
        0 => vec![say, push, inspect],
        1 => vec![push, say, Step::On(pull, Deed::ForceBack(1))],
        2 => vec![Step::LookupFails(by), say, push, Step::Poll, Step::LookupsRecover, inspect],
        3 => vec![say, Step::Poll, push, inspect],
        4 => vec![say, Step::Poll, Step::On(pull, Deed::Retarget(Target::Release)), inspect],
        5 => vec![say, Step::Poll, Step::MoveTarget(Target::Develop, Flavour::Plain)],
        _ => vec![say, Step::Poll],
    });
    steps
}
