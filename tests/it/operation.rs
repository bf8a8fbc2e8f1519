//! The real binary as an operator meets it: signals, the lock, logs, dry runs, backups and the crontab.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use autotester::demo::HubPull;
use rustix::process::Signal;
use serde_json::Value;

use crate::installation::{Installation, Process, assert_says};
use crate::scene::{REVIEW, TESTS};

fn propose(site: &Installation, file: &str) -> HubPull {
    site.repo.propose("maintainer", [(file, "new")])
}

fn is_green(pull: &HubPull, context: &str) -> bool {
    pull.statuses().get(context).is_some_and(|status| status.state == "success")
}

#[test]
fn sighup_takes_good_settings_and_keeps_the_old_for_wrong_ones() {
    let site = Installation::new();
    site.write("hold", "");
    let first = propose(&site, "first");
    let bot = site.start("serve");
    bot.until(|| site.read("runs") == "1\n");

    site.configure("statuses: { tests: Renamed }", "");
    bot.signal(Signal::HUP);
    bot.until_it_says("reloaded the settings");
    fs::remove_file(site.path("hold")).unwrap();
    bot.until(|| is_green(&first, "Renamed"));

    for (wrong, complaint) in [
        ("pol_interval: 1s", "unknown key `pol_interval`"),
        ("secrets: { KEY: { file: gone } }", "secret KEY"),
        ("state_dir: elsewhere", "takes a restart"),
    ] {
        site.configure(wrong, "");
        bot.signal(Signal::HUP);
        bot.until_it_says(complaint);
    }
    let second = propose(&site, "second");
    bot.until(|| is_green(&second, "Renamed"));
    assert_eq!(site.read("runs"), "1\n2\n");
    bot.stop();
}

#[test]
fn sigterm_leaves_a_job_running_and_the_next_start_adopts_it() {
    let site = Installation::new();
    site.write("hold", "");
    let pull = propose(&site, "change");
    let bot = site.start("serve");
    bot.until(|| site.read("runs") == "1\n");
    bot.stop();

    let bot = site.start("serve");
    bot.until_it_says("serving");
    assert!(!is_green(&pull, TESTS));
    fs::remove_file(site.path("hold")).unwrap();
    bot.until(|| is_green(&pull, TESTS));
    assert_eq!((site.read("runs").as_str(), pull.comments().len()), ("1\n", 1));
    bot.stop();
}

#[test]
fn a_second_process_on_the_same_state_is_refused() {
    let site = Installation::new();
    let bot = site.start("serve");
    bot.until_it_says("serving");
    for line in ["serve", "poll"] {
        assert_says(&site.run(line, 2), &["another autotester is using the state folder"]);
    }
    site.run("poll --dry-run", 0);
    drop(bot);
    site.run("poll", 0);
}

#[test]
fn completions_name_commands_and_flags() {
    let site = Installation::new();
    for shell in ["bash", "zsh", "fish"] {
        assert_says(&site.run(&format!("completions {shell}"), 0), &["doctor", "create-labels"]);
    }
}

#[test]
fn a_json_log_has_nothing_but_json_even_when_the_command_fails() {
    let site = Installation::new();
    propose(&site, "change");
    let messages = |log: String| -> String {
        let entry = |line: &str| line.parse::<Value>().unwrap_or_else(|_| panic!("not JSON: {line}"));
        log.lines().map(|line| entry(line)["fields"]["message"].as_str().unwrap().to_owned()).collect()
    };
    assert_says(&messages(site.run("poll --wait --log-format json", 0)), &["passed"]);
    site.repo.uninstall_app();
    assert_says(&messages(site.run("--log-format json poll", 2)), &["not installed"]);
}

/// SQLite's readers make these two, and put nothing of the state into them.
fn files_but_sqlite_indexes(site: &Installation) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = walkdir::WalkDir::new(&site.dir).into_iter().map(|entry| entry.unwrap().into_path());
    let files = paths.map(|path| (path.clone(), fs::read(path).unwrap_or_default()));
    let is_index = |path: &PathBuf, bytes: &[u8]| {
        path.ends_with("autotester.db-shm") || path.ends_with("autotester.db-wal") && bytes.is_empty()
    };
    files.filter(|(path, bytes)| !is_index(path, bytes)).collect()
}

#[test]
fn a_dry_run_changes_nothing() {
    let site = Installation::new();
    for number in 1..=2 {
        let pull = propose(&site, &format!("change-{number}"));
        site.hub.clear_log();
        let before = files_but_sqlite_indexes(&site);
        assert_says(
            &site.run("poll --dry-run", 0),
            &[&format!("#{number} {}", &pull.head()[..7]), "would start a round"],
        );
        assert!(site.hub.writes().is_empty() && files_but_sqlite_indexes(&site) == before);
        site.run("poll --wait", 0);
        assert!(is_green(&pull, TESTS));
    }
}

/// As docs/operation.md has it, on a new disk.
fn restore(site: &Installation, backup: &str) {
    fs::rename(site.path("state"), site.path("state.old")).unwrap();
    fs::create_dir(site.path("state")).unwrap();
    fs::copy(site.path(backup), site.path("state/autotester.db")).unwrap();
}

#[test]
fn a_backup_made_while_serving_goes_on_without_a_rerun_or_a_second_comment() {
    let site = Installation::new();
    let before = propose(&site, "before");
    let bot = site.start("serve");
    bot.until(|| is_green(&before, TESTS));
    site.run("backup copy.db", 0);
    assert_eq!(site.mode("copy.db"), 0o600);
    let after = propose(&site, "after");
    bot.until(|| is_green(&after, TESTS) && after.comments().len() == 1);
    bot.stop();

    restore(&site, "copy.db");
    before.approve("example");
    site.run("poll --wait", 0);
    assert_eq!(site.read("runs"), "1\n2\n2\n", "only what the backup does not know runs again");
    for pull in [&before, &after] {
        assert!(is_green(pull, TESTS) && pull.comments().len() == 1);
    }
    assert!(is_green(&before, REVIEW));
}

#[test]
fn a_green_that_a_restored_backup_never_knew_is_still_withdrawn() {
    let site = Installation::new();
    let pull = propose(&site, "kernel");
    site.run("poll --wait", 0);
    site.run("backup copy.db", 0);
    let approval = pull.approve("example");
    site.run("poll --wait", 0);
    assert!(is_green(&pull, REVIEW));

    restore(&site, "copy.db");
    pull.dismiss_review(approval);
    site.run("poll --wait", 0);
    assert_eq!([is_green(&pull, TESTS), is_green(&pull, REVIEW)], [true, false]);
}

#[test]
fn a_check_run_that_a_restored_backup_never_saw_conclude_is_succeeded_while_jobs_run_again() {
    let site = Installation::new();
    let newest = |pull: &HubPull| pull.checks().into_iter().max_by_key(|check| check.id).unwrap();
    site.write("hold", "");
    let known = propose(&site, "known");
    site.run("poll", 0);
    site.run("backup copy.db", 0);
    fs::remove_file(site.path("hold")).unwrap();
    let pulls = [known, propose(&site, "unknown")];
    site.run("poll --wait", 0);
    for pull in &pulls {
        pull.comment("maintainer", "/autotest retest all");
    }
    site.run("poll --wait", 0);
    assert!(pulls.iter().all(|pull| newest(pull).state == "success"));

    restore(&site, "copy.db");
    site.write("hold", "");
    site.run("poll", 0);
    for pull in &pulls {
        assert!(!is_green(pull, TESTS) && !newest(pull).is_completed(), "{:?}", pull.checks());
    }
    fs::remove_file(site.path("hold")).unwrap();
    site.run("poll --wait", 0);
    for pull in &pulls {
        assert_eq!(newest(pull).state, "success");
        assert!(pull.checks().iter().all(|check| check.is_completed()), "{:?}", pull.checks());
    }
}

#[test]
fn jobs_that_were_unfinished_at_the_backup_run_after_a_restore() {
    let site = Installation::new();
    site.write("hold", "");
    let pulls = ["a", "b", "c"].map(|file| propose(&site, file));
    site.run("poll", 0);
    site.run("backup copy.db", 0);
    fs::remove_file(site.path("hold")).unwrap();
    site.run("poll --wait", 0);

    restore(&site, "copy.db");
    let log = site.run("poll --wait", 0);
    for pull in pulls {
        assert!(is_green(&pull, TESTS) && pull.comments().len() == 1, "{log}");
    }
    assert_eq!(site.read("runs").lines().count(), 6);
}

#[test]
fn a_backup_overwrites_nothing_and_leaves_nothing_when_it_fails() {
    let site = Installation::new();
    assert_says(&site.run("backup copy.db", 2), &["nothing to back up"]);
    site.run("poll", 0);
    site.write("copy.db", "precious");
    assert_says(&site.run("backup copy.db", 2), &["never overwritten"]);
    assert_eq!(site.read("copy.db"), "precious");
    assert_says(&site.run("backup nowhere/copy.db", 2), &["cannot copy"]);

    fs::create_dir(site.path("backups")).unwrap();
    site.write("state/autotester.db", &"not a database".repeat(100));
    site.run("backup backups", 2);
    assert_eq!(fs::read_dir(site.path("backups")).unwrap().count(), 0);
}

#[test]
fn the_shipped_crontab_sweeps_backs_up_and_is_silent_unless_it_fails() {
    let (site, home) = (Installation::new(), tempfile::tempdir().unwrap());
    fs::create_dir_all(home.path().join(".cargo/bin")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_autotester"), home.path().join(".cargo/bin/autotester")).unwrap();
    std::os::unix::fs::symlink(&site.dir, home.path().join("autotester")).unwrap();
    let lines = include_str!("../../deploy/crontab").lines().filter(|line| line.contains("* * * "));
    let [sweep, backup] = Vec::from_iter(lines.filter_map(|line| line.splitn(6, ' ').last())).try_into().unwrap();
    let mail = |line: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &line.replace("\\%", "%")]).env("HOME", home.path()).env("no_proxy", "127.0.0.1");
        Process::start(shell).ends_with(0)
    };

    site.write("hold", "");
    let first = propose(&site, "first");
    assert_eq!(mail(sweep), "");
    let second = propose(&site, "second");
    assert_eq!(mail(sweep), "");
    assert!(!first.statuses().is_empty() && !second.statuses().is_empty(), "a running job must not hold the lock");
    fs::remove_file(site.path("hold")).unwrap();
    site.run("poll --wait", 0);
    assert_eq!((mail(backup).as_str(), fs::read_dir(site.path("backups")).unwrap().count()), ("", 1));
    site.repo.uninstall_app();
    assert_says(&mail(sweep), &["not installed"]);
}
