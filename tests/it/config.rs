//! `check`, `schema` and `init`, and the example files that the project ships.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// The exit status, and standard output followed by standard error.
fn autotester(dir: impl AsRef<Path>, args: &[&str]) -> (i32, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_autotester")).current_dir(dir).args(args).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn succeeds(dir: impl AsRef<Path>, args: &[&str]) -> String {
    let (status, text) = autotester(dir, args);
    assert_eq!(status, 0, "{text}");
    text
}

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

#[test]
fn check_lists_the_jobs_of_either_kind_of_file() {
    let folder = folder_with(&[
        ("a.yaml", "repositories: [{ name: example/kernels, jobs: b.yaml }]"),
        ("b.yaml", "jobs: [{ name: gcc, matrix: { version: [7.10] }, steps: make }]"),
    ]);
    for file in ["a.yaml", "b.yaml"] {
        let listed: Value = serde_json::from_str(&succeeds(&folder, &["check", file, "--json"])).unwrap();
        assert_eq!(listed, json!({ "jobs": [{ "name": "gcc-7.10", "matrix": { "version": "7.10" } }] }));
    }
}

#[test]
fn check_exits_2_with_file_line_and_cause() {
    let folder = folder_with(&[
        ("a.yaml", "state_dir: state"),
        ("b.yaml", "jobs:\n  - name: a\n    steps: make\n    executor: cluster"),
        ("c.yaml", "repositorys: []"),
    ]);
    succeeds(&folder, &["check", "b.yaml"]);
    let message = "error: b.yaml:4: unknown executor `cluster`; the nearest valid one is `local`\n";
    assert_eq!(autotester(&folder, &["check", "b.yaml", "--config", "a.yaml"]), (2, message.to_owned()));
    let message = "error: c.yaml:1: unknown key `repositorys`; the nearest valid one is `repositories`\n";
    assert_eq!(autotester(&folder, &["check", "c.yaml"]), (2, message.to_owned()));
}

#[test]
fn check_warns_of_path_filters_that_are_likely_slips() {
    let jobs = "defaults: { steps: make }\njobs:
- { name: a, paths: 'src, include' }\n- { name: b, paths: ['src\\*.c', '{a,b}/', 'my docs', 'a\\[1\\]'] }";
    let folder = folder_with(&[("jobs.yaml", jobs)]);
    let text = succeeds(&folder, &["check", "jobs.yaml"]);
    let warned = text.lines().filter_map(|line| line.strip_prefix("warning: `")?.split('`').next());
    assert_eq!(Vec::from_iter(warned), ["src, include", r"src\*.c"]);
}

#[test]
fn the_shipped_job_files_suit_the_shipped_settings_and_are_listed() {
    let folder = Path::new(PROJECT).join("jobs");
    let readme = std::fs::read_to_string(folder.join("README.md")).unwrap();
    let names = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| name.ends_with(".yaml")).collect();
    assert!(!names.is_empty());
    for name in names {
        succeeds(&folder, &["check", &name, "--config", "../deploy/autotester.yaml"]);
        assert!(readme.contains(&format!("[{name}]")), "{name}");
    }
}

#[test]
fn the_committed_schemas_are_current_and_the_manual_has_their_keys() {
    for kind in ["settings", "jobs"] {
        let read = |path: String| std::fs::read_to_string(Path::new(PROJECT).join(path)).unwrap();
        let schema = read(format!("deploy/schemas/{kind}.json"));
        let advice = format!("run: cargo run -- schema {kind} >deploy/schemas/{kind}.json");
        assert!(succeeds(PROJECT, &["schema", kind]) == schema, "{advice}");

        let (schema, page): (Value, _) = (serde_json::from_str(&schema).unwrap(), read(format!("docs/{kind}.md")));
        let maps = schema["definitions"].as_object().unwrap().values().chain([&schema]);
        for key in maps.filter_map(|map| map["properties"].as_object()).flat_map(|keys| keys.keys()) {
            assert!(page.contains(&format!("{key}`")), "docs/{kind}.md lacks `{key}`");
        }
    }
}

#[test]
fn init_writes_valid_files_for_each_kind_of_project() {
    for (name, text, jobs) in [
        ("CMakeLists.txt", "project(a)\ninclude(CTest)", "cmake-Release  configure, build, test\n"),
        ("CMakeLists.txt", "project(a)\n# enable_testing()", "cmake-Release  configure, build\n"),
        ("Cargo.toml", "", "cargo  build, test\n"),
        ("Makefile", "all:\ntest: all\n", "make  build, test\n"),
        ("Makefile", "test := 1\nall:\n", "make  build\n"),
    ] {
        let folder = folder_with(&[(name, text)]);
        for args in [&["init", "-q"][..], &["remote", "add", "origin", "git@github.com:example/3d.git"]] {
            assert!(Command::new("git").current_dir(&folder).args(args).status().unwrap().success());
        }
        assert!(succeeds(&folder, &["init"]).contains("autotester run --jobs .autotester/jobs.yaml"));
        let listing = succeeds(&folder, &["check", "autotester.yaml"]);
        assert!(listing.contains("example/3d: ") && listing.ends_with(jobs), "{listing}");
    }
}

#[test]
fn init_overwrites_nothing() {
    let folder = folder_with(&[("Makefile", "all:"), ("autotester.yaml", "mine")]);
    assert!(succeeds(&folder, &["init"]).contains("Kept autotester.yaml"));
    assert_eq!(autotester(&folder, &["init"]).0, 2);
    assert_eq!(std::fs::read_to_string(folder.path().join("autotester.yaml")).unwrap(), "mine");

    let empty = folder_with(&[]);
    assert_eq!(autotester(&empty, &["init"]).0, 2);
    assert_eq!(std::fs::read_dir(&empty).unwrap().count(), 0);
}
