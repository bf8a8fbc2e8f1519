//! The bot's own machine, or a job on it, misbehaves.

use std::fs;

use autotester::demo::{Intercept, LiveBot, Reply};

use crate::crash_rig::*;
use crate::scene::*;

#[test]
fn a_round_goes_on_with_the_same_merge_after_its_mirror_is_damaged_or_removed() {
    let note = "git rev-parse HEAD >> $SCENE/commits; cat kernel.c";
    let jobs = format!("{}  - {{ name: later, needs: test, steps: '{note}' }}\n", one_job(&format!("{note}; {HOLD}")));
    let damage = |scene: &Scene| {
        let files = walkdir::WalkDir::new(scene.path("state/mirrors")).into_iter().flatten();
        for object in
            files.filter(|file| file.file_type().is_file() && file.path().iter().any(|part| part == "objects"))
        {
            fs::remove_file(object.path()).unwrap();
            fs::write(object.path(), "rotten").unwrap();
        }
    };
    let remove = |scene: &Scene| fs::remove_dir_all(scene.path("state/mirrors")).unwrap();
    for harm in [damage, remove] {
        let scene = Scene::new(&jobs);
        scene.repo.make_private();
        let pull = scene.repo.propose("maintainer", [("kernel.c", "int gemm;")]);
        scene.poll();
        await_lines(&scene, "commits", 1);
        let merge = scene.read("commits");
        scene.kill_bot();
        scene.repo.commit("main", [("NEWS", "the target moves on")]);
        harm(&scene);
        scene.write("go", "");
        scene.settle();
        assert_passed(&pull);
        assert_eq!(scene.read("commits"), merge.repeat(2));
        assert!(!status_comment(&pull).contains("second attempt"));

        harm(&scene);
        pull.push([("more.c", "")]);
        eventually("the next head passes", || {
            scene.hub.advance(MINUTE);
            scene.with_bot(LiveBot::settle).is_ok()
        });
        assert_passed(&pull);
    }
}

#[test]
#[ignore = "needs the privilege to mount, in a namespace of its own"]
fn a_full_disk_is_named_keeps_no_green_standing_and_the_bot_goes_on_when_there_is_room() {
    let scene = Scene::new(&one_job(HOLD));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    let approval = pull.approve("reviewer");
    let bot = Served::on_a_small_disk(&scene, "16m");
    eventually("the job runs", || states(&pull) == ["success", "pending", "success"] && !scene.read("runs").is_empty());

    let state = format!("/proc/{}/cwd/state", bot.0.id());
    let free = rustix::fs::statvfs(&state).map(|disk| disk.f_bavail * disk.f_frsize).unwrap();
    let filler = format!("{state}/filler");
    // It takes what is free now, and not the reserve, which the bot may free meanwhile.
    let _ = fs::write(&filler, vec![0; free as usize]);
    pull.dismiss_review(approval);
    eventually("the approval is withdrawn", || states(&pull)[2] == "pending");

    let newcomer = scene.repo.propose("maintainer", [("other.c", "")]);
    eventually("the comment names the cause", || {
        newcomer.comments().iter().any(|comment| comment.body.contains("state folder is full"))
    });
    assert_eq!((greens(&scene, &newcomer.head()), scene.runs().len()), (0, 1));

    fs::remove_file(filler).unwrap();
    scene.write("go", "");
    eventually("both pass", || verdict(&pull) == "success" && verdict(&newcomer) == "success");
    assert_eq!(pull.comments().len(), 1);
}

#[test]
#[ignore = "needs the privilege to mount, in a namespace of its own"]
fn a_job_that_fills_the_disk_is_not_blamed_and_waits_for_room() {
    let script = "test -e $SCENE/go || head -c 64M /dev/zero > ../../../../filler";
    let scene = Scene::new(&one_job(script));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    let bot = Served::on_a_small_disk(&scene, "16m");
    eventually("it waits", || pull.comments().iter().any(|comment| comment.body.contains("state folder is full")));
    assert_eq!((verdict(&pull).as_str(), scene.runs().len()), ("pending", 1));

    scene.write("go", "");
    fs::remove_file(format!("/proc/{}/cwd/state/filler", bot.0.id())).unwrap();
    eventually("it passes", || verdict(&pull) == "success");
    assert_eq!(scene.runs(), ["pull_request test"]);
}

#[test]
fn a_control_that_cannot_start_does_not_hold_back_the_verdict() {
    let scene = Scene::new(&one_job(&format!("{HOLD}; test ! -e broken")));
    let pull = scene.repo.propose("maintainer", [("broken", "")]);
    scene.poll();
    await_lines(&scene, "runs", 1);
    fs::remove_dir_all(scene.path("state/mirrors")).unwrap();
    scene.hub.set_hook(|request| match request.path.contains(".git/") {
        true => Intercept::Instead(Reply::error(503, "git is down")),
        false => Intercept::Proceed,
    });
    scene.write("go", "");
    assert_has(&scene.with_bot(LiveBot::settle).unwrap_err().to_string(), "cannot start a control");
    assert_eq!((verdict(&pull).as_str(), blames(&pull)), ("failure", vec!["unknown".into()]));

    scene.hub.clear_hook();
    scene.hub.advance(HOUR);
    scene.settle();
    assert_eq!(blames(&pull), ["change"]);
}

#[test]
fn a_second_process_on_the_same_state_is_refused_and_does_nothing() {
    let scene = Scene::new(&one_job(HOLD));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    await_lines(&scene, "runs", 1);
    let unseen = scene.repo.propose("maintainer", [("other.c", "")]);
    for command in ["poll", "serve"] {
        assert_has(&exits_with(2, &scene, &[command]), "another autotester is using the state folder");
    }
    assert_eq!(verdict(&unseen), "none");
    scene.kill_bot();
    scene.write("go", "");
    exits_with(0, &scene, &["poll", "--wait"]);
    [pull, unseen].iter().for_each(assert_passed);
    assert_eq!(scene.runs().len(), 2);
}

#[test]
fn a_job_that_prints_for_ever_is_ended_and_fails() {
    let scene = Scene::new(&one_job("yes 'still converging' || true"));
    scene.configure(&format!("executors:\n  local: {{ max_log: 64KiB, {COUNTED} }}"), "controls: false");
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_eq!(verdict(&pull), "failure");
    assert_has(&status_comment(&pull), "printed more than the 64 KiB that `max_log` allows");
    assert_eq!(fs::metadata(&files_named(&scene, "state", "log")[0]).unwrap().len(), 64 << 10);
}

#[test]
fn a_daemon_that_holds_the_log_open_neither_delays_the_verdict_nor_outlives_the_job() {
    let daemon = format!(r#"(setsid sh -c 'trap "" TERM; echo $$ > $SCENE/pid; {HOLD}' &)"#);
    let scene = Scene::new(&one_job(&format!("{daemon}; until test -s $SCENE/pid; do sleep 0.01; done")));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    assert_passed(&pull);
    assert!(!lives(&scene, "pid"));
}

#[test]
fn a_proxy_in_the_environment_is_not_used_for_loopback() {
    let scene = Scene::new(&one_job("true"));
    let pull = scene.repo.propose("maintainer", [("kernel.c", "")]);
    let mut poll = scene.command(&["poll", "--wait"]);
    poll.env("http_proxy", "unusable://127.0.0.1").env_remove("no_proxy").env_remove("NO_PROXY").output().unwrap();
    assert_passed(&pull);
}
