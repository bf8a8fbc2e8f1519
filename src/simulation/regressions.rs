//! Short histories that each pin one rule. The oracle judges them too.

use std::sync::Arc;

use super::history::Deed::*;
use super::history::Person::*;
use super::history::Step::*;
use super::history::{Deed, Ending, Flavour, Hindrance, Line, Person, Setup, Step, Tag, Target, cheer};
use super::memory_storage::MemoryStorage;
use super::play::Simulation;
use crate::model::{Admission, CancelReason, PullNumber, Round, RoundId, Standing, Verdict};

const INSIDER: (Person, Option<Person>) = (Colleague, None);
const OUTSIDER: (Person, Option<Person>) = (Outsider, Some(Outsider));

fn setup(origins: &[(Person, Option<Person>)]) -> Setup {
    Setup {
        pulls: origins.to_vec(),
        upstream_author: Outsider,
        approvals: 1,
        inspection_label: true,
        stale_on_target_change: false,
        secret_job_is_required: false,
        build_is_required: true,
        jobs_in_repo: false,
        has_labels_key: false,
        tests_the_target: false,
        shares_passes: false,
        bisects: false,
        harness: None,
        fail_fast: false,
        has_overrider: false,
        merge_batch: 1,
        has_github_queue: false,
    }
}

/// The one pull request at the end of a history.
struct Outcome {
    rounds: Vec<Round>,
    standing: Option<Standing>,
    replies: usize,
    labels: Vec<Tag>,
}

/// The steps begin a second after the bot's first look.
#[track_caller]
fn after(origin: (Person, Option<Person>), steps: &[Step]) -> Outcome {
    let mut simulation = Simulation::new(&setup(&[origin]), None, Arc::new(MemoryStorage::default()));
    simulation.play(&[&[Poll, Wait(1)], steps].concat());
    let state = simulation.state();
    assert_eq!(state.oracle.breach, None);
    let pull = &state.world.pulls[0];
    let row = state.ledger.pull(PullNumber(0)).unwrap().unwrap();
    Outcome {
        rounds: state.ledger.rounds_of_pull(PullNumber(0), &pull.head().sha()).unwrap(),
        standing: row.standing,
        replies: row.record.replies().len(),
        labels: pull.labels.keys().copied().collect(),
    }
}

fn on(deed: Deed) -> Step {
    On(0, deed)
}

#[test]
fn a_retest_label_outlasts_a_close() {
    let row = after(INSIDER, &[Work, on(Close), on(Add(Tag::Retest, Maintainer)), Work, on(Reopen), Work]);
    assert_eq!(row.rounds.len(), 2);
}

#[test]
fn a_cancel_spares_a_retest_that_came_after_it() {
    let retest = on(Add(Tag::Retest, Maintainer));
    for cancel in [Say(Maintainer, Line::Cancel), Deed::PressCancel(Maintainer, 0)].map(on) {
        assert_eq!(after(INSIDER, &[cancel, Wait(1), retest, Work]).rounds.len(), 2);
        assert_eq!(after(INSIDER, &[retest, Wait(1), cancel, Work]).rounds.len(), 1);
    }
}

#[test]
fn the_author_of_an_uninspected_head_cannot_cancel() {
    let row = after(OUTSIDER, &[on(Add(Tag::Retest, Maintainer)), on(Say(Outsider, Line::Cancel)), Work]);
    assert_eq!(row.replies, 0);
    assert_eq!(row.labels, [Tag::Retest]);
}

#[test]
fn the_authors_retest_waits_until_the_inspection_is_known() {
    let doubt =
        [on(Say(Maintainer, Line::Inspect(0))), Work, LookupFails(Maintainer), on(Say(Outsider, Line::Retest)), Work];
    assert_eq!(after(OUTSIDER, &doubt).replies, 1);
    assert_eq!(after(OUTSIDER, &[&doubt[..], &[LookupsRecover, Work]].concat()).rounds.len(), 2);
}

#[test]
fn a_grant_from_the_second_of_a_retarget_stays_void_while_trust_is_in_doubt() {
    for grant in [Say(Maintainer, Line::Inspect(0)), Add(Tag::Inspected, Maintainer)] {
        let steps = [LookupFails(Maintainer), on(grant), on(Retarget(Target::Release)), Poll, LookupsRecover, Poll];
        assert_eq!(after(OUTSIDER, &steps).rounds, []);
    }
}

#[test]
fn a_grant_just_after_a_retarget_was_seen_counts() {
    let steps = [on(Retarget(Target::Release)), Poll, on(Say(Maintainer, Line::Inspect(0))), Poll];
    assert_eq!(after(OUTSIDER, &steps).rounds.len(), 1);
}

#[test]
fn a_late_event_explains_only_one_retarget() {
    let grant = Say(Maintainer, Line::Inspect(0));
    let away = Retarget(Target::Topic);
    let back = Retarget(Target::Release);
    assert_eq!(after(OUTSIDER, &[RetargetUnannounced(0, Target::Release), on(grant), Poll]).rounds.len(), 1);
    let steps = [RetargetUnannounced(0, Target::Release), on(away), on(grant), on(back), Poll];
    assert_eq!(after(OUTSIDER, &steps).rounds, []);
}

#[test]
fn a_round_with_secrets_stops_when_only_a_grant_is_left() {
    let row = after(INSIDER, &[on(Say(Maintainer, Line::Inspect(0))), Trust(Colleague, false), Poll]);
    assert_eq!(row.rounds[0].cancelled, Some(CancelReason::Distrusted));
    assert!(matches!(row.rounds[1].plan.admission, Admission::Inspected(_)));
}

#[test]
fn a_retest_that_was_held_does_not_fall_back_on_the_passes_before_it() {
    let hold = [on(Add(Tag::Wip, Maintainer)), Work, on(Remove(Tag::Wip)), Poll];
    let row = after(INSIDER, &[&[Work, on(Say(Maintainer, Line::RetestAll)), Poll], &hold[..]].concat());
    assert_eq!(row.standing.unwrap().verdict, Verdict::Running);
}

#[test]
fn a_draft_that_was_never_tested_keeps_its_labels() {
    let steps = [on(Draft(true)), on(Add(Tag::Inspected, Triager)), Work];
    assert_eq!(after(OUTSIDER, &steps).labels, [Tag::Inspected]);
    assert_eq!(after(OUTSIDER, &[&steps[..], &[on(Draft(false)), Work]].concat()).labels, []);
}

#[test]
fn a_grant_for_a_branch_that_is_not_tested_does_not_follow_an_unannounced_retarget() {
    let mut simulation = Simulation::new(&setup(&[OUTSIDER]), None, Arc::new(MemoryStorage::default()));
    let grant = on(Say(Maintainer, Line::Inspect(0)));
    simulation.play(&[on(Retarget(Target::Attic)), Work, grant, RetargetUnannounced(0, Target::Develop)]);
    assert_eq!(simulation.state().oracle.breach, None);
    assert_eq!(simulation.state().ledger.round(RoundId(1)).unwrap(), None);
}

#[test]
fn a_stuck_retest_loses_the_turn_even_if_its_pull_request_cannot_be_read() {
    let mut simulation = Simulation::new(&setup(&[INSIDER; 2]), None, Arc::new(MemoryStorage::default()));
    let stuck = [Work, MoveTarget(Target::Develop, Flavour::Plain), Hinder(Hindrance::NeverStarts(0))];
    simulation
        .play(&[&stuck[..], &cheer(0), &[Poll, Hinder(Hindrance::ReadingFails(0))], &cheer(1), &[Outwait]].concat());
    let state = simulation.state();
    assert_eq!(state.oracle.breach, None);
    assert!(state.world.pulls[1].is_merged());
}

#[test]
fn the_target_is_not_rechecked_for_a_head_that_has_been_replaced() {
    let blocked = [MoveTarget(Target::Develop, Flavour::Broken), on(Push(Flavour::Plain)), Work];
    let replaced = [
        Hinder(Hindrance::FetchHangs(0)),
        on(Push(Flavour::Plain)),
        Poll,
        MoveTarget(Target::Develop, Flavour::Plain),
        Work,
    ];
    assert_eq!(after(INSIDER, &[&blocked[..], &replaced].concat()).standing.unwrap().verdict, Verdict::Starting);
}

/// The oracle alone judges these, after the bot has had all the time that it asks for.
#[track_caller]
fn assert_settles(setup: &Setup, steps: &[Step]) {
    let mut simulation = Simulation::new(setup, None, Arc::new(MemoryStorage::default()));
    simulation.play(steps);
    simulation.settle();
    let oracle = &simulation.state().oracle;
    assert_eq!(oracle.breach, None, "{}", oracle.account);
}

#[test]
fn a_retest_that_cannot_start_leaves_the_complaint_of_its_failed_group_alone() {
    let setup = Setup { has_github_queue: true, bisects: true, ..setup(&[OUTSIDER]) };
    let fails = [Poll, MoveTarget(Target::Develop, Flavour::Broken), on(Say(Maintainer, Line::Inspect(0))), Enqueue(0)];
    let is_mended = [Work, MoveTarget(Target::Develop, Flavour::Plain), Hinder(Hindrance::FetchFails(0)), Work];
    assert_settles(&setup, &[fails, is_mended].concat());
}

#[test]
fn a_group_is_tested_although_its_head_was_amended_just_before() {
    assert_settles(&Setup { has_github_queue: true, ..setup(&[OUTSIDER]) }, &[Poll, on(Amend), Enqueue(0)]);
}

#[test]
fn stale_twins_do_not_take_turns_in_batches() {
    let pulls = [(Colleague, Some(Outsider)), OUTSIDER, INSIDER, INSIDER];
    let setup = Setup { approvals: 0, stale_on_target_change: true, merge_batch: 4, ..setup(&pulls) };
    let label = |pull| On(pull, Add(Tag::Automerge, Maintainer));
    let pass =
        [Poll, On(1, Say(Maintainer, Line::Inspect(0))), Work, MoveTarget(Target::Develop, Flavour::Plain), label(1)];
    assert_settles(&setup, &[pass, [Poll, label(0), label(2), label(3), On(3, ShareHead(2))]].concat());
}

#[test]
fn a_control_with_the_old_dependency_does_not_show_a_nightly_mended() {
    let setup = Setup { tests_the_target: true, bisects: true, ..setup(&[OUTSIDER]) };
    let inspect = on(Say(Maintainer, Line::Inspect(0)));
    let end = End(0, Ending::Deserved);
    let breaks = [Poll, inspect, Work, MoveLibrary(Flavour::Broken), on(Push(Flavour::Plain)), inspect, Poll];
    assert_settles(&setup, &[breaks, [end, Poll, end, on(Add(Tag::Wip, Colleague)), Wait(86400), Work, Work]].concat());
}

#[test]
fn another_faults_search_does_not_show_a_nightly_mended() {
    let setup = Setup { tests_the_target: true, bisects: true, ..setup(&[OUTSIDER, INSIDER]) };
    let first_fault = [Poll, MoveTarget(Target::Develop, Flavour::Broken), on(Say(Maintainer, Line::Inspect(0))), Work];
    let second =
        [MoveLibrary(Flavour::Broken), RewriteTarget, MoveTarget(Target::Develop, Flavour::Plain), Wait(86400)];
    assert_settles(&setup, &[first_fault, second].concat());
}

#[test]
fn a_stored_reading_does_not_cancel_a_group_that_started_on_a_later_one() {
    let stuck = [Hinder(Hindrance::Device(0)), Hinder(Hindrance::Device(1)), Work, Hinder(Hindrance::FetchHangs(0))];
    let trusted = [on(Say(Maintainer, Line::Inspect(0))), Poll, Enqueue(0), Trust(Outsider, true), Work];
    assert_settles(&Setup { has_github_queue: true, ..setup(&[OUTSIDER]) }, &[&stuck[..], &trusted].concat());
}

#[test]
fn a_run_that_fails_counts_although_a_later_round_has_skipped_its_job() {
    let passed = [Work, MoveTarget(Target::Develop, Flavour::Plain), on(Approve(Maintainer))];
    let fails =
        [on(Add(Tag::Automerge, Maintainer)), on(Say(Maintainer, Line::RunGpu)), Poll, End(0, Ending::Flake), Work];
    assert_eq!(after(INSIDER, &[&passed[..], &fails].concat()).standing.unwrap().verdict, Verdict::Failed);
}
