//! Checkouts borrow their history: what that costs, and what it keeps apart.

use std::collections::HashMap;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::crash_rig::{HOLD, assert_passed, await_lines, exits_with, one_job};
use crate::scene::{DAY, Scene, assert_has};

/// Bytes that git can neither compress nor take for a change of others.
pub fn noise(length: usize) -> Vec<u8> {
    std::iter::repeat_with(|| fastrand::u8(..)).take(length).collect()
}

/// A file with several names counts once.
pub fn bytes_in(folder: &Path) -> u64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let sizes = files.map(|file| file.metadata().unwrap()).map(|file| (file.ino(), file.len()));
    HashMap::<_, _>::from_iter(sizes).values().sum()
}

#[test]
fn failed_attempts_keep_one_history_between_them_while_the_target_moves() {
    const HISTORY: usize = 4 << 20;
    let scene = Scene::with_rules("jobs: [{ name: a, matrix: { n: [1, 2] }, steps: 'false' }]", "controls: false");
    scene.repo.commit("main", [("data", noise(HISTORY))]);
    scene.repo.commit("main", [("data", "")]);
    for number in 0..3 {
        scene.repo.commit("main", [("NEWS", number.to_string())]);
        scene.repo.propose("maintainer", [("a", number.to_string())]);
        scene.settle();
    }
    assert_eq!(scene.runs().len(), 6);
    let kept = bytes_in(&scene.path("state/attempts")) as usize;
    assert!((HISTORY..HISTORY * 3 / 2).contains(&kept), "{kept}");
}

#[test]
fn a_checkout_holds_the_objects_of_its_own_history_and_no_others() {
    let compare = "diff <(git cat-file --batch-all-objects --batch-check='%(objectname)' | sort) \
                   <(git rev-list --objects --no-object-names HEAD | sort)";
    let scene = Scene::new(&one_job(compare));
    for name in ["first", "second"] {
        let pull = scene.repo.propose("maintainer", [(name, name)]);
        scene.settle();
        assert_passed(&pull);
        pull.close("maintainer");
    }
}

#[test]
fn git_in_one_job_changes_nothing_for_the_next_and_a_running_job_needs_no_mirror() {
    let meddle = "git tag -f v1 HEAD; git gc -q --prune=now; git repack -qad; chmod -R u+w .git; \
                  find .git -type f -exec truncate -s 0 {} +";
    let check = format!("echo >$SCENE/began; {HOLD}; git fsck; test $(git rev-parse v1) = $(git rev-parse HEAD^)");
    let jobs = format!("{}  - {{ name: later, needs: test, steps: '{check}' }}", one_job(meddle));
    let scene = Scene::new(&jobs);
    scene.repo.git(&["tag", "v1", "main"]);
    let pull = scene.repo.propose("maintainer", [("a", "")]);
    scene.poll();
    await_lines(&scene, "began", 1);
    std::fs::remove_dir_all(scene.path("state/mirrors")).unwrap();
    scene.write("go", "");
    scene.settle();
    assert_passed(&pull);
    assert_eq!(scene.runs().len(), 2);
}

#[test]
fn a_closed_pull_requests_large_file_leaves_the_mirror_with_time() {
    const LARGE: usize = 2 << 20;
    let scene = Scene::new(&one_job("true"));
    let large = scene.repo.propose("maintainer", [("large", noise(LARGE))]);
    scene.settle();
    large.close("maintainer");
    let size_after = |time| {
        scene.hub.advance(time);
        let pull = scene.repo.propose("maintainer", [("small", "")]);
        scene.settle();
        assert_passed(&pull);
        pull.close("maintainer");
        bytes_in(&scene.path("state/mirrors")) as usize
    };
    assert!(size_after(10 * DAY) > LARGE);
    // Pruning passes over a mirror that is being fetched into, so it gets a look of its own.
    scene.hub.advance(10 * DAY);
    scene.settle();
    assert!(size_after(DAY) < LARGE);
}

#[test]
fn a_git_that_is_too_old_is_refused_before_anything_is_done() {
    let scene = Scene::new(&one_job("true"));
    std::fs::create_dir(scene.path("bin")).unwrap();
    scene.write("bin/git", "#!/bin/sh\necho git version 2.31.1\n");
    std::fs::set_permissions(scene.path("bin/git"), std::fs::Permissions::from_mode(0o755)).unwrap();
    for args in [&["poll"][..], &["run", "--jobs", "jobs.yaml"], &["serve"]] {
        let output = scene.command(args).env("PATH", scene.path("bin")).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert_has(&String::from_utf8(output.stderr).unwrap(), "put 2.38 or later on the PATH");
    }
    assert_eq!((scene.hub.requests().len(), scene.path("state").exists()), (0, false));
    exits_with(0, &scene, &["poll"]);
}
