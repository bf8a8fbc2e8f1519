//! Merging in batches.

use std::sync::atomic::{AtomicUsize, Ordering};

use autotester::demo::{CheckProgress, HubPull, Intercept, RuleKind};

use crate::automerge::AUTOMERGE;
use crate::crash_rig::{HOLD, exits_with};
use crate::scene::{DAY, INSPECTION, REVIEW, Scene, TESTS, assert_has, blames, eventually, states, status_comment};

/// Each run notes whom it is for, and each pass its tree. Two files that define one name do not link.
fn jobs(keys: &str) -> String {
    format!(
        r#"
jobs:
  - name: link
    {keys}
    steps:
      - echo "$AUTOTESTER_PURPOSE,$PULLREQUESTNUM,$AUTOTESTER_PULLS" >>$SCENE/ledger
      - test -z "$AUTOTESTER_PULLS" || test ! -e $SCENE/hold || {HOLD}
      - cc -shared -fPIC *.c
      - git rev-parse HEAD^{{tree}} >>$SCENE/trees
"#
    )
}

/// Approved pull requests that have passed alone, each defining one of these names.
pub fn passed(keys: &str, rules: &str, names: &[&str]) -> (Scene, Vec<HubPull>) {
    let method = if rules.contains("automerge") { "" } else { "automerge: true" };
    let scene = Scene::with_rules(&jobs(keys), &format!("merge_batch: 8\n{method}\n{rules}"));
    scene.repo.commit("main", [("base.c", "int base = 1;\n")]);
    let propose = |(index, name): (usize, &&str)| {
        let pull = scene.repo.propose("maintainer", [(format!("{index}.c"), format!("int {name} = 1;\n"))]);
        pull.approve("reviewer");
        pull
    };
    let pulls = names.iter().enumerate().map(propose).collect();
    scene.settle();
    scene.write("ledger", "");
    (scene, pulls)
}

fn label_all<'a>(pulls: impl IntoIterator<Item = &'a HubPull>) {
    pulls.into_iter().for_each(|pull| pull.label("maintainer", AUTOMERGE));
}

fn ledger(scene: &Scene) -> Vec<String> {
    scene.read("ledger").lines().map(|line| line.replace("pull_request,", "")).collect()
}

/// The pull requests in the order in which they were merged.
fn merged(scene: &Scene, pulls: &[HubPull]) -> Vec<u64> {
    let commits = scene.repo.git(&["rev-list", "--reverse", "--first-parent", "main"]);
    let pull_of = |commit| pulls.iter().find(|pull| pull.merge_commit().as_deref() == Some(commit));
    commits.lines().filter_map(pull_of).map(HubPull::number).collect()
}

#[track_caller]
fn assert_tip_was_tested(scene: &Scene) {
    assert_has(&scene.read("trees"), &scene.repo.git(&["rev-parse", "main^{tree}"]));
}

pub fn hold_batch(scene: &Scene, pulls: &[HubPull]) {
    scene.write("hold", "");
    label_all(pulls);
    eventually("the batch runs", || {
        scene.poll();
        !ledger(scene).is_empty()
    });
}

#[test]
fn eight_sound_pull_requests_merge_after_one_run_in_the_order_of_their_labels() {
    for method in ["merge", "squash", "rebase"] {
        let rules = format!("automerge: {method}\nstale_on_target_change: true");
        let (scene, pulls) = passed("", &rules, &["a", "b", "c", "d", "e", "f", "g", "h"]);
        scene.repo.require_checks(RuleKind::BranchProtection, &[INSPECTION, TESTS, REVIEW]);
        label_all(pulls.iter().rev());
        scene.settle();
        assert_eq!(ledger(&scene), [",8 7 6 5 4 3 2 1"], "with {method}");
        assert_eq!(merged(&scene, &pulls), [8, 7, 6, 5, 4, 3, 2, 1]);
        assert_tip_was_tested(&scene);
    }
}

#[test]
fn without_batches_the_order_is_that_of_the_labels_too() {
    let (scene, pulls) = passed("", "", &["a", "b", "c", "d"]);
    scene.configure("", "automerge: true");
    label_all([2, 0, 3, 1].map(|index| &pulls[index]));
    scene.settle();
    assert_eq!(merged(&scene, &pulls), [3, 1, 4, 2]);
}

#[test]
fn of_two_that_clash_the_later_gets_its_prefixs_run_as_its_verdict_within_six_runs() {
    for (first, second) in [(0, 1), (1, 2), (2, 7)] {
        let mut names = ["a", "b", "c", "d", "e", "f", "g", "h"];
        names[second] = names[first];
        let (scene, pulls) = passed("", "", &names);
        label_all(&pulls);
        scene.settle();
        let bad = &pulls[second];
        assert_eq!(merged(&scene, &pulls), Vec::from_iter((1..=8).filter(|number| *number != bad.number())));
        assert!(ledger(&scene).len() <= 6, "{:?}", ledger(&scene));
        assert!(ledger(&scene).iter().all(|run| *run != format!("{},", bad.number())), "{:?}", ledger(&scene));
        assert_eq!((&*states(bad)[1], blames(bad)), ("failure", vec!["change".to_owned()]));
        assert_has(&status_comment(bad), "multiple definition");
        assert_has(&status_comment(bad), "in a batch, behind");
        assert_tip_was_tested(&scene);
    }
}

#[test]
fn nobody_is_blamed_for_a_broken_target() {
    let (scene, pulls) = passed("", "bisect: false", &["a", "b", "c"]);
    scene.repo.commit("main", [("broken.c", "int base = 2;\n")]);
    label_all(&pulls);
    scene.settle();
    assert!(pulls.iter().all(|pull| pull.is_open() && blames(pull) == ["target"]));
}

#[test]
fn a_member_that_changes_in_mid_batch_is_left_out_and_the_rest_are_tested_again() {
    let changes: [fn(&Scene, &HubPull); 3] = [
        |_, pull| drop(pull.push([("late.c", "int late;\n")])),
        |_, pull| pull.unlabel("maintainer", AUTOMERGE),
        |_, pull| _ = pull.review("reviewer", "CHANGES_REQUESTED"),
    ];
    for change in changes {
        let (scene, pulls) = passed("", "", &["a", "b", "c"]);
        hold_batch(&scene, &pulls);
        assert_has(&status_comment(&pulls[1]), "in the batch of");
        assert_has(&exits_with(0, &scene, &["status"]), "batch of #1, #2, #3");
        change(&scene, &pulls[1]);
        scene.write("go", "");
        scene.settle();
        assert_eq!(merged(&scene, &pulls), [1, 3]);
        assert_tip_was_tested(&scene);
    }
}

#[test]
fn a_foreign_push_in_mid_batch_has_it_tested_again() {
    let (scene, pulls) = passed("", "", &["a", "b"]);
    hold_batch(&scene, &pulls);
    scene.repo.commit("main", [("foreign.c", "int foreign;\n")]);
    scene.write("go", "");
    scene.settle();
    assert_eq!((ledger(&scene), merged(&scene, &pulls)), (vec![",1 2".to_owned(); 2], vec![1, 2]));
    assert_tip_was_tested(&scene);
}

#[test]
fn a_tip_on_which_merging_stops_halfway_is_tested_at_once() {
    let (scene, pulls) = passed("", "", &["a", "b", "c"]);
    let (merges, last) = (AtomicUsize::new(0), pulls[2].clone());
    scene.hub.set_hook(move |request| {
        if request.path.ends_with("/merge") && merges.fetch_add(1, Ordering::SeqCst) == 1 {
            last.unlabel("maintainer", AUTOMERGE);
        }
        Intercept::Proceed
    });
    label_all(&pulls);
    scene.settle();
    assert_eq!(merged(&scene, &pulls), [1, 2]);
    assert_eq!(ledger(&scene), [",1 2 3", "control,,"]);
    assert_tip_was_tested(&scene);
}

#[test]
fn stale_members_are_merged_on_the_batchs_pass() {
    let (scene, pulls) = passed("", "", &["a", "b"]);
    scene.hub.advance(6 * DAY);
    scene.settle();
    assert_eq!(states(&pulls[0])[1], "pending");
    label_all(&pulls);
    scene.settle();
    assert_eq!((ledger(&scene), merged(&scene, &pulls)), (vec![",1 2".to_owned()], vec![1, 2]));
}

#[test]
fn members_share_a_batch_only_if_each_job_sees_the_same_labels() {
    let (scene, pulls) = passed("labels: [test-*]", "", &["a", "b", "c", "d"]);
    pulls[1].label("maintainer", "bug");
    pulls[2..].iter().for_each(|pull| pull.label("maintainer", "test-cuda"));
    pulls[2..].iter().for_each(|pull| pull.label("maintainer", "AT: RETEST"));
    scene.settle();
    scene.write("ledger", "");
    label_all(&pulls);
    scene.settle();
    assert_eq!(ledger(&scene), [",1 2", ",3 4"]);
}

#[test]
fn one_that_shares_commits_or_that_github_blocks_is_in_no_batch() {
    let (scene, mut pulls) = passed("", "", &["a", "b", "c"]);
    scene.repo.set_branch("on-top", &pulls[2].head());
    scene.repo.commit("on-top", [("top.c", "int top;\n")]);
    pulls.push(scene.repo.open_pull("maintainer", &scene.repo, "on-top", "main"));
    pulls[3].approve("reviewer");
    scene.repo.require_checks(RuleKind::BranchProtection, &["docs"]);
    [0, 2, 3].into_iter().for_each(|index| pulls[index].report_check("docs", CheckProgress::Passed));
    scene.settle();
    scene.write("ledger", "");
    label_all(&pulls);
    scene.settle();
    assert_eq!((&*ledger(&scene)[0], merged(&scene, &pulls)), (",1 3", vec![1, 3, 4]));
    assert_tip_was_tested(&scene);
}
