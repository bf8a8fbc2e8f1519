//! The histories in which somebody presses the dashboard's button to cancel.

use fastrand::Rng;

use super::history::{Deed, Line, Person, Setup, Step, Tag, pick};

/// Puts a press among the `steps` of a minority of histories, with a retest close before or after it.
pub fn mix_in(seed: u64, setup: &Setup, steps: &mut Vec<Step>) {
    let rng = &mut Rng::with_seed(seed ^ 0xca_9ce1);
    if rng.u8(..8) > 0 {
        return;
    }
    let pull = rng.usize(..setup.pulls.len());
    let by = pick(rng, &[Person::Maintainer, Person::Maintainer, Person::Colleague, Person::Outsider]);
    let cancel = Step::On(pull, Deed::PressCancel(by, pick(rng, &[0, 0, 0, 1])));
    let retests = [Deed::Say(Person::Maintainer, Line::RetestAll), Deed::Add(Tag::Retest, Person::Maintainer)];
    let retest = Step::On(pull, pick(rng, &retests));
    let episode = match rng.u8(..4) {
        0 => vec![retest, Step::Poll, cancel, Step::Poll],
        1 => vec![retest, Step::Wait(1), cancel, Step::Poll],
        2 => vec![cancel, Step::Wait(1), retest, Step::Poll],
        _ => vec![Step::LookupFails(by), cancel, Step::Wait(1), retest, Step::Poll, Step::LookupsRecover, Step::Poll],
    };
    // Hindrances are waited out in the last step.
    let at = rng.usize(..steps.len().max(1));
    steps.splice(at..at, episode);
}
