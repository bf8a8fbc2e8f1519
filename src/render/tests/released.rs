//! An operator's copies of the templates of version 0.1.0.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::cases::{self, Age, Case};
use super::fixtures::{SamplePull, sha};
use super::reruns;
use crate::render::{PullView, Templates};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/templates-0.1.0")
}

/// All the copies together, and each one alone among the built-in templates.
fn installations() -> Vec<(String, Templates)> {
    let mut installations = vec![("all".into(), Templates::load(Some(&folder())).unwrap())];
    for file in fs::read_dir(folder()).unwrap().map(Result::unwrap).filter(|file| file.path().is_file()) {
        let alone = tempfile::tempdir().unwrap();
        fs::copy(file.path(), alone.path().join(file.file_name())).unwrap();
        installations.push((file.file_name().into_string().unwrap(), Templates::load(Some(alone.path())).unwrap()));
    }
    assert_eq!(installations.len(), 14);
    installations
}

/// Without the built-in templates standing in, which would hide a failure.
fn strictly(templates: &Templates, name: &str, view: &impl Serialize) -> String {
    templates.0.render(name, view).unwrap().trim().into()
}

/// Without the little that the built-in templates have come to say otherwise in the released states.
fn as_released(text: String) -> String {
    let place = format!("https://git.example.org/example/kernels/blob/{}/CMakeLists.txt#L7", sha("a"));
    text.replace("Each cause has a reproducer below.", "Each failed job below has a reproducer.")
        .replace(
            ": this is retested by itself when the dependency or `main` is mended.",
            ". It is retested when `main` is mended; if the dependency is mended instead, add `AT: RETEST`.",
        )
        .replace(" (1 still running, 1 waiting)", "")
        .replace(&format!("[`CMakeLists.txt:7`]({place})"), "`CMakeLists.txt:7`")
}

#[test]
fn every_state_renders_and_released_states_read_as_they_did() {
    let built_in = Templates::load(None).unwrap();
    let installations = installations();
    let compare = |template: &str, case: &str, age: Age, view: serde_json::Value| {
        let expected = as_released(strictly(&built_in, template, &view));
        for (copies, templates) in &installations {
            let text = as_released(strictly(templates, template, &view));
            assert!(age == Age::Newer || text == expected, "{case}, with {copies}:\n{text}\n\nis not\n\n{expected}");
        }
    };
    for Case { name, age, sample } in cases::comments().into_iter().flat_map(|(_, cases)| cases) {
        let view = serde_json::json!(sample.with_facts(PullView::new));
        compare("comment", name, age, view.clone());
        compare("check", name, age, view);
    }
    for Case { name, age, sample } in cases::notices() {
        compare("notice", name, age, serde_json::json!(sample));
    }
    for Case { name, age, sample } in cases::replies() {
        compare(sample.template(), name, age, serde_json::json!(sample));
    }
    for Case { name, age, sample } in cases::issues() {
        compare("issue", name, age, serde_json::json!(sample));
    }
}

#[test]
fn only_a_green_that_github_shows_reads_as_a_pass() {
    let installations = installations();
    let pulls = [cases::verdicts(), cases::next_steps(), cases::twins()].into_iter().flatten();
    for Case { name, sample, .. } in pulls.filter(|case| case.name != "N::Nothing") {
        let is_green = sample.standing.verdict.is_green();
        let is_shown_green = is_green && sample.standing.twins.is_empty();
        let view = sample.with_facts(PullView::new);
        for (copies, templates) in &installations {
            let comment = strictly(templates, "comment", &view);
            let notice = strictly(templates, "notice", &cases::notice_of_verdict(&sample));
            assert!(comment.starts_with("### ") && comment.contains("**Next:**"), "{name}, with {copies}: {comment}");
            assert_eq!(comment.starts_with("### ✅"), is_shown_green, "{name}, with {copies}: {comment}");
            assert_eq!(notice.contains('✅'), is_green, "{name}, with {copies}: {notice}");
            for promise in ["it is ready", "merged when its turn comes"] {
                assert!(is_shown_green || !comment.contains(promise), "{name}, with {copies}: {comment}");
            }
            let is_promised_a_round = comment.contains("retested by itself");
            assert!(!(sample.standing.is_parked && is_promised_a_round), "{name}, with {copies}: {comment}");
        }
    }
}

#[test]
fn a_pass_with_the_pull_requests_own_job_file_is_marked_as_such() {
    let tried = cases::job_files().into_iter().find(|case| case.name == "tried, and passed").unwrap();
    for (copies, templates) in installations() {
        let comment = strictly(&templates, "comment", &tried.sample.with_facts(PullView::new));
        assert!(comment.contains("own job file, for maintainer"), "with {copies}: {comment}");
    }
}

#[test]
fn copies_still_get_every_failed_job_and_tell_of_excuses_and_lost_tests() {
    let copies = Templates::load(Some(&folder())).unwrap();
    let comment = |pull: SamplePull| strictly(&copies, "comment", &pull.with_facts(PullView::new));
    assert_eq!(comment(reruns::failed_alike()).matches("**To reproduce it,**").count(), 4);
    assert!(comment(reruns::excused()).contains("1 passed (flaky tests excused)"));
    assert!(comment(reruns::shrunk()).contains("1 passed (tests dropped, tests newly skipped)"));
}
