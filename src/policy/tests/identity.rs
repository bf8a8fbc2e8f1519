//! What a job's identity holds, and what it leaves out.

use super::*;
use crate::config::{ExecutorKind, ImageContent};

/// Of the last of the jobs.
fn identity(jobs: &str, settings: &Settings, code: &Code) -> Inputs {
    cards(&Vec::from_iter(&parse(jobs)), settings, code).pop().unwrap().inputs
}

fn of(jobs: &str) -> Inputs {
    identity(jobs, &SETTINGS, &code(1))
}

fn labelled(labels: &[&str]) -> Code {
    let mut code = code(1);
    code.sources.labels = labels.iter().map(|&label| label.into()).collect();
    code
}

/// Identities are stored. If this fails, every stored pass and control has stopped counting.
#[test]
fn identities_never_change() {
    let full = "{ name: build, artifacts: [bin] },
        { name: test, matrix: { cc: [gcc] }, setup: 'umask 022', modules: [gcc/13], env: { A: b }, timeout: 10m,
          results: [{ format: junit, path: junit.xml, inherited: true }], fail_on: P2, disabled_tests: [skip.txt],
          logs: [test.log], artifacts: [out], cache: [ccache], fingerprint: ['cc --version'], secrets: [KEY],
          device: boards, slurm: { partition: gpu }, needs: [build], paths_ignore: [docs], submodules: true,
          labels: ['test-*'], history: true }";
    assert_eq!(of("{ name: plain }").as_str(), "f95f0f8aff6d91dde93adc2813d0e36d");
    assert_eq!(identity(full, &SETTINGS, &labelled(&["test-gpu", "bug"])).as_str(), "0720c777edd1e379225b27cc8873be27");
}

#[test]
fn keys_that_only_say_when_it_runs_or_what_follows_do_not_count() {
    let keys = [
        "required: false",
        "retry: { times: 3 }",
        "on: [schedule], schedule: '0 3 * * *'",
        "paths: [src]",
        "controls: false",
        "history: false",
    ];
    for key in keys {
        assert_eq!(of(&format!("{{ name: a, {key} }}")), of("{ name: a }"), "{key}");
    }
}

#[test]
fn every_other_key_counts() {
    let keys = [
        "env: { A: '' }",
        "setup: x",
        "modules: [gcc]",
        "timeout: 2h",
        "results: [{ format: junit, path: a.xml }]",
        "results: [{ format: junit, path: a.xml, inherited: true }]",
        "fail_on: P2",
        "disabled_tests: [skip.txt]",
        "logs: [a]",
        "artifacts: [a]",
        "cache: [a]",
        "fingerprint: [a]",
        "secrets: [A]",
        "device: boards",
        "slurm: { cpus: 2 }",
        "paths_ignore: [docs]",
        "submodules: true",
        "dependencies: []",
        "labels: []",
        "history: true",
        "container: /a.sif",
        "container: /b.sif",
        "container: { image: /b.sif, runtime: podman }",
    ];
    let mut seen = std::collections::BTreeSet::from([of("{ name: a }")]);
    for key in keys {
        assert!(seen.insert(of(&format!("{{ name: a, {key} }}"))), "{key}");
    }
}

#[test]
fn the_executors_setup_counts() {
    let mut settings = SETTINGS.clone();
    for executor in settings.executors.values_mut() {
        let ExecutorKind::Local(host) = &mut executor.kind else { panic!("the default executor is local") };
        host.setup = Some("module use /opt/modules".into());
    }
    assert_ne!(identity("{ name: a }", &settings, &code(1)), of("{ name: a }"));
}

#[test]
fn a_supplier_counts_and_a_need_that_only_gates_does_not() {
    let with =
        |need: &str| of(&format!("{{ name: first, {need} }}, {{ name: second, needs: [first], dependencies: [] }}"));
    assert_ne!(with("artifacts: [bin]"), with("artifacts: [bin], env: { A: b }"));
    assert_eq!(with("timeout: 1m"), with("env: { A: b }"));

    let jobs = "{ name: first, artifacts: [bin] }, { name: second, needs: [first], dependencies: [] }";
    let mut moved = code(1);
    moved.dependencies[0].pin.sha = sha(201);
    assert_ne!(identity(jobs, &SETTINGS, &moved), of(jobs));
}

#[test]
fn only_the_labels_that_it_sees_count() {
    for (key, labels, is_same) in [
        ("timeout: 1m", "bug", false),
        ("labels: []", "bug", true),
        ("labels: ['test-*']", "bug", true),
        ("labels: ['test-*']", "Test-GPU", false),
    ] {
        let job = format!("{{ name: a, {key} }}");
        assert_eq!(identity(&job, &SETTINGS, &labelled(&[labels])) == of(&job), is_same, "{key} under {labels}");
    }
}

#[test]
fn an_amended_commit_counts_only_with_history() {
    let mut amended = code(1);
    amended.sources.commit = sha(7);
    assert_eq!(identity("{ name: a }", &SETTINGS, &amended), of("{ name: a }"));
    assert_ne!(identity("{ name: a, history: true }", &SETTINGS, &amended), of("{ name: a, history: true }"));
}

#[test]
fn what_the_image_held_counts() {
    let holding = |digest: Option<&str>| {
        let mut job = parse("{ name: a, container: /a.sif }")[0].clone();
        job.container.as_mut().unwrap().content = digest.map(|digest| ImageContent::Digest(digest.into()));
        cards(&[&job], &SETTINGS, &code(1)).pop().unwrap().inputs
    };
    assert_ne!(holding(Some("sha256:1")), holding(None));
    assert_ne!(holding(Some("sha256:1")), holding(Some("sha256:2")));
    assert_eq!(holding(Some("sha256:1")).as_str(), "eef4ce96cdf87f3f783dd03f5f0f5ed1");
}
