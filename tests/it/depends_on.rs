//! `Depends-On: URL`: a pull request is tested with one of a dependency, which passes the same inspection.

use autotester::demo::{Access, HubPull};

use crate::automerge::AUTOMERGE;
use crate::scene::*;

const JOBS: &str = r#"jobs: [{ name: build, steps: ['git -C "$MATH_PATH" rev-parse HEAD >> $SCENE/commits; cc -I"$MATH_PATH" -c *.c'] }]"#;
const HEADER: [(&str, &str); 1] = [("root.h", "int root(void);\n")];

/// An approved pull request of a maintainer's, and the one by `author` that brings the header which it needs.
fn pair(author: &str) -> (Scene, HubPull, HubPull) {
    let scene = Scene::new(JOBS);
    let math = scene.hub.create_repo("example/math", [("README", "math\n")]);
    math.grant("maintainer", Access::Write);
    let dependency = format!("{{ alias: MATH, url: '{}', ref: main }}", math.clone_url());
    scene.configure("", &format!("automerge: true\ndependencies: [{dependency}]"));
    let upstream = math.propose(author, HEADER);
    let pull = scene.repo.propose("maintainer", [("new.c", "#include \"root.h\"\n")]);
    pull.describe("Use root", &format!("Needs the new header.\r\n\r\nDepends-On: {}\r\n", upstream.url()));
    pull.approve("reviewer");
    scene.settle();
    (scene, pull, upstream)
}

#[test]
fn a_trusted_upstream_is_tested_at_its_head_and_again_after_a_push() {
    let (scene, pull, upstream) = pair("maintainer");
    let first = upstream.head();
    assert_eq!(states(&pull), ["success"; 3]);
    assert_has(&status_comment(&pull), &format!("tested at `{}`", &first[..7]));

    let second = upstream.push([("root.h", "not C\n")]);
    scene.settle();
    assert_eq!(states(&pull)[1], "failure");
    assert!(scene.read("commits").starts_with(&format!("{first}\n{second}\n")));
}

#[test]
fn an_outsiders_upstream_runs_only_at_the_commit_that_was_inspected() {
    let (scene, pull, upstream) = pair("outsider");
    let command = format!("/autotest inspect {}", upstream.head());
    assert_has(&status_comment(&pull), &command);
    pull.label("maintainer", "AT: PRE-TEST INSPECTED");
    scene.settle();
    assert_eq!((states(&pull)[0].as_str(), scene.read("commits").as_str()), ("pending", ""));

    pull.comment("maintainer", &command);
    scene.settle();
    let inspected = format!("{}\n", upstream.head());
    assert_eq!((states(&pull)[1].as_str(), scene.read("commits")), ("success", inspected.clone()));

    upstream.push([("README", "unread\n")]);
    scene.settle();
    assert_eq!(states(&pull)[..2], ["pending"; 2]);
    assert_eq!(scene.read("commits"), inspected);
}

#[test]
fn automerge_waits_until_the_upstream_has_merged_and_tests_with_that() {
    let (scene, pull, upstream) = pair("maintainer");
    pull.label("maintainer", AUTOMERGE);
    scene.settle();
    assert!(pull.is_open());
    assert_has(&status_comment(&pull), "it waits until");

    let merged = upstream.merge("maintainer");
    scene.settle();
    assert!(pull.merge_commit().is_some(), "{}", status_comment(&pull));
    assert_eq!(scene.read("commits"), format!("{}\n{merged}\n", upstream.head()));
}

#[test]
fn a_repository_that_is_no_listed_dependency_is_not_fetched() {
    let (scene, pull, _) = pair("maintainer");
    let stray = scene.hub.create_repo("example/stray", [("README", "")]).propose("maintainer", HEADER);
    pull.describe("Use root", &format!("Depends-On: {}", stray.url()));
    scene.settle();
    assert_eq!(states(&pull)[1], "failure");
    assert_has(&status_comment(&pull), "no pull request of a listed dependency");
    assert!(!scene.read("commits").contains(&stray.head()));
}

#[test]
fn the_example_in_a_pull_request_template_is_no_dependency() {
    let scene = Scene::with_rules("jobs: [{ name: build, steps: 'true' }]", "automerge: true");
    let pull = scene.repo.propose("maintainer", [("new.c", "")]);
    pull.describe(
        "Add a kernel",
        "<!-- If it needs another pull request, write\r\n\r\nDepends-On: URL\r\n-->\r\nAdds it.",
    );
    pull.approve("reviewer");
    pull.label("maintainer", AUTOMERGE);
    scene.settle();
    assert!(pull.merge_commit().is_some(), "{}", status_comment(&pull));
}

#[test]
fn a_short_address_in_a_list_is_obeyed_and_counts_once() {
    let (scene, pull, upstream) = pair("maintainer");
    let twice = format!("- **Depends on:** example/math#1, for the header.\n- Depends-On: {}/files", upstream.url());
    pull.describe("Use root", &twice);
    pull.label("maintainer", AUTOMERGE);
    scene.settle();
    let comment = status_comment(&pull);
    assert_has(&comment, &format!("`example/math#1`, tested at `{}`", &upstream.head()[..7]));
    assert!(!comment.contains("/files"), "{comment}");
    assert!(pull.is_open());
}

#[test]
fn a_dependency_beyond_the_tenth_bars_the_merge() {
    let (scene, pull, upstream) = pair("maintainer");
    upstream.merge("maintainer");
    let more = upstream.source().propose_many("maintainer", 10);
    more[..9].iter().for_each(|other| drop(other.merge("maintainer")));
    let lines = [&upstream].into_iter().chain(&more).map(|other| format!("Depends-On: {}\n", other.url()));
    pull.describe("Use root", &String::from_iter(lines));
    pull.label("maintainer", AUTOMERGE);
    scene.settle();
    assert!(pull.is_open());
    assert_has(&status_comment(&pull), &more[9].url());
}
