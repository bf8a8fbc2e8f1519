//! The reproducer's exact text. Comments show it, so any change to it rewrites every red pull request's comment.

use super::tests::job;
use super::{Context, rebuild_in_place, reproducer};
use crate::config::{Dependency, Job};
use crate::model::{Change, DependencyPin, Pin, PullNumber, Purpose, Sources, Submodule};

#[test]
fn a_reproducer_with_every_piece() {
    let pin =
        |url: &str, digit: &str| Pin { url: url.into(), branch: "main".into(), sha: digit.repeat(64).parse().unwrap() };
    let core = pin("https://example.org/core", "3");
    let sources = Sources {
        changes: vec![Change { pull: Some(PullNumber(7)), head: pin("https://example.org/fork", "2") }],
        commit: "4".repeat(64).parse().unwrap(),
        submodules: vec![Submodule {
            path: "third party/__URL__".into(),
            url: core.url.clone(),
            sha: core.sha.clone(),
        }],
        ..Sources::of_commit("LIB".into(), pin("https://example.org/lib", "1"), "5".repeat(64).parse().unwrap())
    };
    let job = Job {
        modules: vec!["gcc/13".into(), "a b".into()],
        env: [("CC".into(), "gcc".into())].into(),
        cache: vec!["ccache".into(), "downloads".into()],
        secrets: vec!["KEY".into()],
        disabled_tests: vec!["disabled.txt".into()],
        submodules: true,
        dependencies: vec![Dependency { alias: "CORE".into(), url: core.url.clone(), reference: "main".into() }],
        ..job(&["make", "echo 'it'\nctest"])
    };
    let dependencies = &[DependencyPin { alias: "CORE".into(), pin: core }];
    let tag = &"tag".into();
    let context =
        Context { job: &job, sources: &sources, dependencies, purpose: Purpose::PullRequest, tag, cases: &[] };
    let texts = [
        reproducer(&context, Some("s2"), Some("export SITE=site")),
        rebuild_in_place(&job, "login:/scratch/a b/src", Some("s2")),
        rebuild_in_place(&job, "/state/src", None),
    ];
    // The filters are one piece without blanks, and long.
    let filters = include_str!("disabled_filters.sh").split_once("autotester_disabled_filters() {").unwrap().1;
    insta::assert_snapshot!(texts.join("\n").replace(filters, " ... }\n"));
}
