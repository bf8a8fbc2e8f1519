//! The tags and branches that a job sees, and the credentials that it does not.

use std::process::Command;

use autotester::demo::Access;
use serde_json::json;

use super::{git, with_library};
use crate::crash_rig::{HOLD, assert_passed, await_lines, exits_with, one_job};
use crate::scene::{Scene, assert_has, blames};

const LIST_REFS: &str = "git for-each-ref --format='%(refname)' | xargs";

#[test]
fn a_checkout_has_the_tags_in_its_history_and_its_target_and_so_has_the_reproducer() {
    let look =
        format!("{{ {LIST_REFS}; git describe --abbrev=0; git diff --name-only origin/rel/2...; }} >$SCENE/seen");
    let scene = Scene::with_rules(&one_job(&format!("git fsck; {look}; false")), "controls: false");
    scene.repo.git(&["tag", "light", "main"]);
    scene.repo.commit("rel/2", [("NEWS", "2.0")]);
    scene.repo.git(&["tag", "-a", "-m", "Release", "v2.0", "rel/2"]);
    scene.repo.commit("main", [("NEWS", "3.0")]);
    scene.repo.git(&["tag", "-a", "-m", "Elsewhere", "v3.0", "main"]);
    let fork = scene.repo.fork("maintainer");
    fork.commit("rel/2", [("kernel.c", "")]);
    fork.git(&["tag", "-a", "-m", "Forged", "v9.9", "rel/2"]);
    scene.repo.open_pull("maintainer", &fork, "rel/2", "rel/2");
    scene.repo.commit("rel/2", [("later.c", "")]);
    scene.settle();
    let expected = "refs/remotes/origin/rel/2 refs/tags/light refs/tags/v2.0\nv2.0\nkernel.c\n";
    assert_eq!(scene.read("seen"), expected);

    scene.remove("seen");
    let reproducer = exits_with(0, &scene, &["reproduce", "1"]);
    std::fs::create_dir(scene.path("empty")).unwrap();
    let mut bash = Command::new("bash");
    let output = bash.args(["-c", &reproducer]).current_dir(scene.path("empty")).env("no_proxy", "*").output();
    assert_eq!(scene.read("seen"), expected, "{output:?}");
}

#[test]
fn submodules_and_dependencies_have_their_tags() {
    let (scene, library) = with_library("", "submodules: true");
    library.git(&["tag", "-a", "-m", "Release", "v0.3", "main"]);
    let job = json!({
        "name": "build",
        "dependencies": [{"alias": "LIB", "url": library.clone_url(), "ref": "main"}],
        "steps": "(git -C ext/lib describe; git -C $LIB_PATH describe) >$SCENE/seen",
    });
    scene.write("jobs.yaml", &json!({"jobs": [job]}).to_string());
    scene.repo.propose("maintainer", [("a", "")]);
    scene.settle();
    assert_eq!(scene.read("seen"), "v0.3\nv0.3\n");
}

#[test]
fn a_new_tag_is_a_new_input_only_for_a_job_that_reads_history() {
    let jobs = "jobs:
      - { name: version, history: true, steps: 'git tag >$SCENE/seen' }
      - { name: plain, steps: 'true' }
      - { name: bad, controls: false, steps: 'false' }";
    let scene = Scene::new(jobs);
    scene.repo.git(&["tag", "v1", "main"]);
    let pull = scene.repo.propose("maintainer", [("a", "")]);
    scene.settle();
    scene.runs();
    let retest = || {
        pull.label("maintainer", "AT: RETEST");
        scene.settle();
        scene.runs().join(" ").replace("pull_request ", "")
    };
    assert_eq!(retest(), "bad");
    scene.repo.git(&["tag", "v2", "main"]);
    scene.repo.git(&["tag", "-d", "v1"]);
    assert_eq!(retest(), "bad version");
    assert_eq!(scene.read("seen"), "v2\n");
}

#[test]
fn the_jobs_of_a_round_and_its_control_see_the_tags_with_which_it_began() {
    let jobs = one_job(&format!("test ! -e first || {HOLD}"))
        + "  - { name: late, needs: test, history: true, steps: 'test -e second || echo $(git tag) >>$SCENE/seen; test ! -e first' }";
    let scene = Scene::new(&jobs);
    scene.repo.git(&["tag", "v1", "main"]);
    let first = scene.repo.propose("maintainer", [("first", "")]);
    scene.repo.git(&["tag", "candidate", &first.head()]);
    scene.poll();
    await_lines(&scene, "runs", 1);
    scene.repo.git(&["tag", "v2", "main"]);
    scene.repo.propose("maintainer", [("second", "")]);
    scene.poll();
    await_lines(&scene, "runs", 2);
    scene.write("go", "");
    scene.settle();
    assert_eq!(scene.read("seen"), "candidate v1\nv1\n");
    assert_eq!(blames(&first), ["change"]);
}

#[test]
fn a_password_in_a_dependencys_url_reaches_no_job_and_no_reproducer() {
    let scene = Scene::new("");
    let library = scene.hub.create_repo("example/lib", [("lib.c", "")]);
    library.make_private();
    library.grant("ci", Access::Write);
    let password = scene.hub.token_for("ci");
    let url = library.clone_url().replace("://", &format!("://ci:{password}@"));
    let step = "(env; cat $LIB_PATH/.git/config) >$SCENE/seen";
    let job = json!({"name": "build", "dependencies": [{"alias": "LIB", "url": url, "ref": "main"}], "steps": step});
    scene.write("jobs.yaml", &json!({"jobs": [job]}).to_string());
    let pull = scene.repo.propose("maintainer", [("a", "")]);
    scene.settle();
    assert_passed(&pull);
    assert_has(&scene.read("seen"), &format!("LIB_SOURCE_REPO={}\n", library.clone_url()));
    assert!(!scene.read("seen").contains(&password));
    let reproducer = exits_with(0, &scene, &["reproduce", "1", "build"]);
    assert!(!reproducer.contains("ci:"), "{reproducer}");
}

#[test]
fn under_run_each_branch_of_origin_is_where_the_work_tree_left_it() {
    let look = format!("{{ {LIST_REFS}; git describe --abbrev=0; git diff --name-only origin/develop; }} >$SCENE/seen");
    let scene = Scene::new(&one_job(&format!("git fsck; {look}")));
    scene.repo.commit("develop", [("old.c", "")]);
    scene.repo.git(&["tag", "-a", "-m", "Release", "v1.4", "develop"]);
    scene.repo.commit("develop", [("newer.c", "")]);
    scene.repo.git(&["tag", "v1.5", "develop"]);
    git(&scene.path(""), &["clone", "-q", "--no-local", scene.repo.git_dir().to_str().unwrap(), "tree"]);
    git(&scene.path("tree"), &["checkout", "-q", "-b", "feature", "v1.4"]);
    scene.write("tree/committed.c", "");
    git(&scene.path("tree"), &["add", "."]);
    git(&scene.path("tree"), &["commit", "-q", "-m", "Work"]);
    scene.write("tree/uncommitted.c", "");
    exits_with(0, &scene, &["run", "--jobs", "jobs.yaml", "tree"]);
    let branches = ["HEAD", "develop", "feature", "main"].map(|name| format!("refs/remotes/origin/{name}")).join(" ");
    assert_eq!(scene.read("seen"), format!("{branches} refs/tags/v1.4\nv1.4\ncommitted.c\nuncommitted.c\n"));
}
