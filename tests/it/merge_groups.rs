//! `github_merge_queue`: the groups of GitHub's own queue are tested, and `AT: AUTOMERGE` enqueues.

mod enqueuing;
mod setting_up;

use autotester::demo::{HubGroup, HubPull, RuleKind};
use serde_json::Value;

use crate::crash_rig::{await_lines, lives};
use crate::scene::*;
use crate::web::get;

/// It notes each run on a group, and waits there while the file `hold` exists.
const LINK: &str = r#"
jobs:
  - name: link
    steps:
      - '[ -z "$AUTOTESTER_PULLS" ] || echo "[$PULLREQUESTNUM] $AUTOTESTER_PULLS $(git rev-parse HEAD)" >> $SCENE/groups'
      - 'echo $BASHPID > "$SCENE/pid $AUTOTESTER_PULLS"; while [ -n "$AUTOTESTER_PULLS" -a -e $SCENE/hold ]; do sleep 0.05; done'
      - cc -shared -fPIC *.c
"#;
const ON: &str = "github_merge_queue: true";
const GREEN: [&str; 3] = ["success"; 3];
const PENDING: [&str; 3] = ["pending"; 3];
const NONE: [&str; 0] = [];

fn scene_with(jobs: &str, rules: &str, method: &'static str) -> Scene {
    let scene = Scene::with_rules(jobs, &format!("{ON}\n{rules}"));
    scene.repo.require_merge_queue("main", method);
    scene.repo.require_checks(RuleKind::Ruleset, &[INSPECTION, TESTS, REVIEW, "AutoTester"]);
    scene
}

fn scene(jobs: &str) -> Scene {
    scene_with(jobs, "", "merge")
}

/// Approved, with a `file` that defines `symbol`.
fn propose(scene: &Scene, author: &str, file: &str, symbol: &str) -> HubPull {
    let pull = scene.repo.propose(author, [(file, format!("int {symbol} = 1;\n"))]);
    pull.approve("reviewer");
    pull
}

fn inspect(pull: &HubPull) {
    pull.comment("maintainer", &format!("/autotest inspect {}", pull.head()));
}

/// Lets the bot finish with the pull requests themselves, and then puts them into the queue. Gives their groups.
fn enqueue<const N: usize>(scene: &Scene, pulls: [&HubPull; N]) -> [HubGroup; N] {
    scene.settle();
    scene.runs();
    pulls.iter().for_each(|pull| pull.enqueue("maintainer"));
    scene.repo.groups().try_into().unwrap()
}

fn states_of(scene: &Scene, group: &HubGroup) -> [String; 3] {
    let statuses = scene.repo.statuses(&group.commit);
    [INSPECTION, TESTS, REVIEW].map(|name| statuses.get(name).map_or("none".into(), |status| status.state.clone()))
}

fn lines(scene: &Scene, file: &str) -> Vec<String> {
    let mut lines = Vec::from_iter(scene.read(file).lines().map(String::from));
    lines.sort();
    lines
}

#[test]
fn groups_are_tested_as_they_are_and_then_merged_whatever_the_method() {
    for method in ["merge", "squash", "rebase"] {
        let scene = scene_with(LINK, "", method);
        let first = propose(&scene, "maintainer", "a.c", "a");
        first.push([("more.c", "int more;\n")]);
        first.approve("reviewer");
        let second = propose(&scene, "maintainer", "b.c", "b");
        scene.repo.commit("main", [("README", "moved\n")]);
        let groups = enqueue(&scene, [&first, &second]);
        scene.settle();
        assert_eq!(lines(&scene, "groups").len(), 2, "with {method}");
        assert_has(&scene.read("groups"), &format!("[] 1 {}\n", groups[0].commit));
        assert_has(&scene.read("groups"), &format!("[] 1 2 {}\n", groups[1].commit));
        assert_eq!(groups.each_ref().map(|group| states_of(&scene, group)), [GREEN, GREEN]);
        assert_eq!(scene.repo.tip("main"), groups[1].commit);
        scene.settle();
        assert_has(&status_comment(&second), "🟣 Merged");
        assert_eq!(scene.runs(), ["pull_request link"; 2]);
    }
}

#[test]
fn groups_are_left_alone_without_the_setting_and_an_idle_queue_is_not_billed() {
    let scene = scene(LINK);
    scene.configure("", "");
    let [group] = enqueue(&scene, [&propose(&scene, "maintainer", "a.c", "a")]);
    scene.settle();
    assert_eq!(states_of(&scene, &group), ["none"; 3]);
    assert!(scene.hub.requests().iter().all(|it| !it.request.path.contains("matching-refs")));

    scene.configure("", ON);
    (0..3).for_each(|_| scene.settle());
    assert_eq!(scene.repo.tip("main"), group.commit);
    scene.hub.clear_log();
    scene.settle();
    assert_eq!(scene.hub.billed(), 0);
}

#[test]
fn nothing_runs_behind_an_uninspected_entry_until_that_is_inspected() {
    let scene = scene_with(LINK, "", "squash");
    let outsiders = scene.repo.propose("outsider", [("a.c", "int a;\n")]);
    let groups = enqueue(&scene, [&outsiders, &propose(&scene, "maintainer", "b.c", "b")]);
    scene.settle();
    assert_eq!(groups.each_ref().map(|group| states_of(&scene, group)), [PENDING, PENDING]);
    assert_has(&scene.repo.statuses(&groups[1].commit)[INSPECTION].description, "#1");
    assert_eq!(scene.runs(), NONE);

    inspect(&outsiders);
    scene.settle();
    assert_eq!(states_of(&scene, &groups[1]), ["success", "success", "pending"]);
    outsiders.approve("reviewer");
    scene.settle();
    assert_eq!(scene.repo.tip("main"), groups[1].commit);
}

#[test]
fn trust_is_read_again_before_a_group_runs() {
    let scene = scene(LINK);
    let [group] = enqueue(&scene, [&propose(&scene, "maintainer", "a.c", "a")]);
    // Nothing in the list of pull requests shows this.
    scene.repo.grant("maintainer", autotester::demo::Access::Read);
    scene.settle();
    assert_eq!((scene.runs().len(), &*states_of(&scene, &group)[0]), (0, "pending"));
}

#[test]
fn a_commit_that_holds_more_than_its_pull_requests_does_not_run() {
    let scene = scene(LINK);
    let pull = propose(&scene, "maintainer", "a.c", "a");
    scene.settle();
    scene.runs();
    let branch = format!("gh-readonly-queue/main/pr-1-{}", scene.repo.tip("main"));
    let with_more = scene.repo.commit(&branch, [("a.c", "int a = 1;\n"), ("extra.c", "")]);
    let nobodys = scene.repo.commit("gh-readonly-queue/main/unnamed", [("a.c", "int a = 1;\n")]);
    scene.settle();
    for commit in [with_more, nobodys] {
        assert_eq!(Vec::from_iter(scene.repo.statuses(&commit).into_values().map(|it| it.state)), PENDING);
    }
    assert_eq!((scene.runs().len(), pull.is_open()), (0, true));
}

#[test]
fn a_merge_commit_is_known_by_its_parent_whatever_its_branch_is_called() {
    let scene = scene(LINK);
    let pull = propose(&scene, "maintainer", "a.c", "a");
    let [group] = enqueue(&scene, [&pull]);
    pull.dequeue("maintainer");
    scene.repo.set_branch("gh-readonly-queue/main/unnamed", &group.commit);
    scene.settle();
    assert_eq!(states_of(&scene, &group), GREEN);
}

#[test]
fn a_pull_request_with_a_groups_commit_lends_it_no_green() {
    let scene = scene(LINK);
    let [group] = enqueue(&scene, [&scene.repo.propose("outsider", [("a.c", "int a;\n")])]);
    scene.repo.set_branch("copy", &group.commit);
    scene.settle();
    scene.repo.open_pull("maintainer", &scene.repo, "copy", "main").approve("reviewer");
    scene.settle();
    assert_eq!((scene.runs().len(), states_of(&scene, &group)), (1, PENDING.map(String::from)));
}

#[test]
fn a_group_outlasts_a_restart_and_is_cancelled_when_it_vanishes() {
    let scene = scene(LINK);
    let pulls = [propose(&scene, "maintainer", "a.c", "a"), propose(&scene, "maintainer", "b.c", "b")];
    let groups = enqueue(&scene, pulls.each_ref());
    scene.write("hold", "");
    scene.poll();
    ["pid 1", "pid 1 2"].into_iter().for_each(|file| await_lines(&scene, file, 1));
    assert_has(&status_comment(&pulls[1]), "behind #1 in the queue");
    scene.kill_bot();
    pulls[1].dequeue("maintainer");
    scene.poll();
    eventually("the second is stopped", || !lives(&scene, "pid 1 2"));
    assert!(lives(&scene, "pid 1"));
    scene.remove("hold");
    scene.settle();
    assert_eq!((scene.repo.tip("main"), lines(&scene, "groups").len()), (groups[0].commit.clone(), 2));
    assert_eq!(states_of(&scene, &groups[1])[1], "pending");
}

#[test]
fn a_failed_groups_pull_request_is_told_the_cause_and_how_to_repeat_it() {
    let scene = scene(LINK);
    scene.repo.commit("main", [("base.c", "int base;\n")]);
    let pulls = [propose(&scene, "maintainer", "a.c", "same"), propose(&scene, "maintainer", "b.c", "same")];
    let groups = enqueue(&scene, pulls.each_ref());
    scene.settle();
    scene.settle();
    assert_eq!((scene.repo.tip("main"), &*states_of(&scene, &groups[1])[1]), (groups[0].commit.clone(), "failure"));
    let comment = status_comment(&pulls[1]);
    assert_has(&comment, "Link error");
    assert_has(&comment, "Fault: this pull request or one ahead of it.");
    assert_eq!((states(&pulls[1]), posts(&pulls[0]).len()), (GREEN.map(String::from), 0));
    let [notice] = posts(&pulls[1]).try_into().unwrap();
    assert_has(&notice, "multiple definition");
    assert_has(&notice, "Fault: this pull request or one ahead of it.");

    assert_has(&comment, &format!("{} {}", groups[1].commit, groups[0].parent));
    assert!(!comment.contains("merge -q"), "{comment}");
}

#[test]
fn paths_and_the_job_file_go_by_the_targets_tip() {
    let scene = scene_with("", "jobs_in_repo: jobs.yaml", "merge");
    scene.repo.commit("main", [("jobs.yaml", "jobs: [{ name: old, paths: ['*.c'], steps: 'true' }]")]);
    let first = scene.repo.propose("maintainer", [("a.c", ""), ("jobs.yaml", "jobs: [{ name: new, steps: 'true' }]")]);
    let groups = enqueue(&scene, [&first, &scene.repo.propose("maintainer", [("README", "words\n")])]);
    scene.settle();
    assert_eq!(scene.runs(), ["pull_request old"; 2]);

    first.approve("reviewer");
    scene.settle();
    scene.settle();
    assert_eq!(scene.repo.tip("main"), groups[0].commit);
    assert_eq!(scene.runs(), ["pull_request new"], "the file that has landed counts for the group behind");
}

#[test]
fn a_job_passes_under_each_members_labels_and_no_more_often() {
    let jobs = r#"jobs:
  - { name: picky, labels: ['test-*'], steps: 'echo "$AUTOTESTER_PULLS:$PR_LABELS" >> $SCENE/seen' }
  - { name: plain, labels: [], steps: 'true' }"#;
    let scene = scene(jobs);
    let pulls = ["a", "b"].map(|name| scene.repo.propose("maintainer", [(name, "")]));
    pulls[0].label("maintainer", "test-gpu");
    pulls[1].label("maintainer", "bug");
    let groups = enqueue(&scene, pulls.each_ref());
    scene.write("seen", "");
    scene.settle();
    assert_eq!(lines(&scene, "seen"), ["1 2:", "1 2:test-gpu", "1:test-gpu"]);
    assert_eq!(scene.runs().iter().filter(|run| run.ends_with("plain")).count(), 2);
    let history = scene.repo.status_history(&groups[1].commit);
    let tests = Vec::from_iter(history.iter().filter(|it| it.context == TESTS).map(|it| &it.state));
    assert_eq!(tests, ["pending", "success"]);
}

#[test]
fn one_outsider_means_no_secrets_and_a_required_job_that_needs_them_fails_the_group_at_once() {
    for (required, state, runs) in [(false, "success", 2), (true, "failure", 0)] {
        let sign = format!("{{ name: sign, secrets: [KEY], required: {required}, steps: 'true' }}");
        let scene = scene(&format!("jobs: [{{ name: plain, steps: 'true' }}, {sign}]"));
        scene.write("key", "a-long-secret");
        scene.configure("secrets: { KEY: { file: key } }", ON);
        let outsiders = propose(&scene, "outsider", "a.c", "a");
        scene.settle();
        inspect(&outsiders);
        let groups = enqueue(&scene, [&outsiders, &propose(&scene, "maintainer", "b.c", "b")]);
        scene.settle();
        assert_eq!(groups.map(|group| states_of(&scene, &group)[1].clone()), [state; 2]);
        assert_eq!(scene.runs(), vec!["pull_request plain"; runs]);
        assert_eq!(posts(&outsiders).iter().any(|post| post.contains("uses secrets")), required);
    }
}

#[test]
fn a_flake_of_the_target_is_excused_in_a_group_and_its_status_never_turns_red() {
    let scene = scene(crate::reruns::JOBS);
    scene.repo.commit("main", [("harness", crate::reruns::HARNESS), ("cases/racy", "p")]);
    let pull = propose(&scene, "maintainer", "a.c", "a");
    scene.settle();
    scene.repo.commit("main", [("cases/racy", "fp")]);
    let [group] = enqueue(&scene, [&pull]);
    scene.settle();
    assert_has(&scene.read("ledger"), "control racy");
    assert_eq!(scene.repo.tip("main"), group.commit);
    assert!(scene.repo.status_history(&group.commit).iter().all(|status| status.state != "failure"));
}

#[test]
fn the_dashboard_names_a_groups_members() {
    let scene = scene(LINK);
    scene.configure("dashboard: { listen: '127.0.0.1:0' }", ON);
    let [group] = enqueue(&scene, [&propose(&scene, "maintainer", "a.c", "a")]);
    scene.settle();
    let round: Value = get(scene.dashboard(), "/api/rounds/2").body.parse().unwrap();
    assert_eq!((&round["head"], &round["pull"]), (&group.commit.into(), &Value::Null));
    assert_has(&get(scene.dashboard(), "/rounds/2").body, "example/kernels, merge group of #1");
}
