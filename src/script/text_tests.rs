//! The reproducer's exact text. Comments show it, so any change to it rewrites every red pull request's comment.

use super::tests::{at_step, job, site};
use super::{Context, Failure, Part, rebuild_in_place, reproducer};
use crate::config::{Container, Dependency, ExecutorKind, ImageContent, Job, Runtime};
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
    let context = Context {
        job: &job,
        sources: &sources,
        dependencies,
        purpose: Purpose::PullRequest,
        tag,
        cases: &[],
        members: &[],
    };
    let texts = [
        reproducer(&Part { context, executor: Some(&ExecutorKind::Local(site())) }, &at_step("s2"), &[]),
        rebuild_in_place(&job, None, "login:/scratch/a b/src", &at_step("s2")),
        rebuild_in_place(&job, None, "/state/src", &Failure::default()),
    ];
    // The filters are one piece without blanks, and long.
    let filters = include_str!("disabled_filters.sh").split_once("autotester_disabled_filters() {").unwrap().1;
    insta::assert_snapshot!(texts.join("\n").replace(filters, " ... }\n"));
}

#[test]
fn reproducers_in_an_image() {
    let pin =
        Pin { url: "https://example.org/lib".into(), branch: "main".into(), sha: "1".repeat(40).parse().unwrap() };
    let sources = &Sources::of_commit("LIB".into(), pin, "5".repeat(40).parse().unwrap());
    let mut host = site();
    host.containers.binds = vec!["/opt/my tools".into()];
    let executor = Some(&ExecutorKind::Local(host));
    let texts = [(Runtime::Apptainer, "/images/cuda 12.sif"), (Runtime::Podman, "localhost/tools:3")].map(
        |(runtime, image)| {
            let content = Some(ImageContent::Digest("sha256:0123".into()));
            let container = Some(Container { image: image.into(), runtime, content });
            let job = &Job { container, secrets: vec!["KEY".into()], ..job(&["echo 'it'"]) };
            let tag = &"tag".into();
            let context =
                Context { job, sources, dependencies: &[], purpose: Purpose::Control, tag, cases: &[], members: &[] };
            let whole = reproducer(&Part { context, executor }, &at_step("s1"), &[]);
            // From the first of its variables to the last step, it is the same as without an image.
            let (before, rest) = whole.split_once("export AUTOTESTER_ATTEMPT").unwrap();
            let after = &rest[rest.find("\nSTEPS").unwrap()..];
            format!("{before}...{after}{}", rebuild_in_place(job, executor, "login:/scratch/a b/src", &at_step("s1")))
        },
    );
    insta::assert_snapshot!(texts.join("\n"));
}
