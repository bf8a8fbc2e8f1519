//! The part of a history in which passes are kept over documents, and jobs without a checkout are shared.

use fastrand::Rng;

use super::code::Tree;
use super::history::{Deed, Setup, Step, Target};
use super::sabotage::Sabotage;
use crate::config::Job;
use crate::model::{TreeFile, TreePart};
use crate::policy;

/// `app` gets the artifacts of `kit`, which builds the library. `wrap` gets what `vault` has built with a secret.
pub const JOBS: &str = ",
    { name: kit, checkout: false, paths: [src], artifacts: [lib], on: [pull_request, merged] },
    { name: app, paths: [src], paths_ignore: [README], needs: [kit], dependencies: [] },
    { name: vault, checkout: false, paths: [src], artifacts: [sdk], secrets: [KEY], required: false, dependencies: [] },
    { name: wrap, checkout: false, paths: [src], needs: [vault], required: false, dependencies: [] }";

/// Gives one history in six these jobs, and changes of documents among its steps.
pub fn mix_in(seed: u64, setup: &mut Setup, steps: &mut Vec<Step>) {
    let mut rng = Rng::with_seed(seed ^ 0x5AA2_1116);
    setup.shares_passes = rng.u8(..6) == 0;
    if !setup.shares_passes {
        return;
    }
    if rng.u8(..5) == 0 {
        let [depend, detach] = [true, false].map(|depends| Step::On(0, Deed::DependOnUpstream(depends)));
        steps.splice(..0, [depend, Step::Work, detach]);
    }
    for _ in 0..rng.usize(1..4) {
        let push = Step::On(rng.usize(..setup.pulls.len()), Deed::PushDocs);
        let at = rng.usize(..=steps.len());
        steps.splice(at..at, [Step::Poll, if rng.bool() { push } else { Step::MoveDocs(Target::Develop) }]);
    }
}

/// What the jobs read of these trees, each of which has two files.
pub fn parts(jobs: &[&Job], trees: &[Tree], sabotage: Option<Sabotage>) -> Vec<TreePart> {
    let file = |path: &str, version| TreeFile { path: path.into(), version, may_hold_files: false };
    let mut parts = Vec::new();
    for list in policy::ignore_lists(jobs) {
        for tree in trees {
            let code = if sabotage == Some(Sabotage::IgnoreSources) { Tree::NONE } else { tree.without_docs() };
            let files = [file("README", tree.sha().to_string()), file("src", format!("{code:?}"))];
            parts.push(policy::tree_part(&tree.sha(), &files, &list));
        }
    }
    parts
}
