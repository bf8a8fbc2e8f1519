//! The search in a log finds what the page shows, and nothing else.

use std::fs;
use std::net::SocketAddr;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::crash_rig::{files_named, one_job};
use crate::scene::*;
use crate::web::{HELD, SECRET, get};

/// The jobs have run for one pull request.
pub fn ended(jobs: &str) -> Scene {
    let scene = Scene::on_the_web(jobs, "");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.settle();
    scene
}

/// Attempt 1 has run this script, whose output begins at line 5.
pub fn after_running(script: &str) -> Scene {
    ended(&one_job(script))
}

/// Attempt 1 has this as its stored log, unmasked.
fn with_log(log: impl AsRef<[u8]>) -> Scene {
    let scene = after_running("true");
    fs::write(&files_named(&scene, "state/attempts", "log")[0], log).unwrap();
    scene
}

#[track_caller]
fn search_from(at: SocketAddr, text: &str, from: u64) -> Value {
    let answer =
        get(at, &format!("/api/attempts/1/search?q={}&from={from}", utf8_percent_encode(text, NON_ALPHANUMERIC)));
    assert_eq!(answer.status, 200, "{}", answer.body);
    serde_json::from_str(&answer.body).unwrap()
}

#[track_caller]
fn search(at: SocketAddr, text: &str) -> Value {
    search_from(at, text, 1)
}

#[test]
fn finds_exactly_the_lines_that_the_page_shows_with_the_text() {
    let pieces = [
        "error",
        ": no member",
        " ",
        "é",
        "*",
        "correct",
        "-horse-",
        "battery",
        SECRET,
        "correct%2Dhorse%2dbattery",
        "correct&#45;horse-battery",
        r"correct\x2dhorse\-battery",
        "correct-[1mhorse-battery",
        "cor\x1b[1mrect-horse-battery",
        "correct-hor\x08se-battery~",
        "former-value",
        " ghp_9fK2mQ7xL4vB8nR1tY6wZ3cH5jD0sA9fK2m ",
        "ssh://me:hunter@host",
        "\x1b[01;31m",
        "\x1b[K",
        "\x1b(B",
        "\x1b]8;;file:///battery\x07",
        "\r",
        "\t",
        "[ 45%]",
        "[main]",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut line = || String::from_iter((0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()));
    let scene = with_log(Vec::from_iter((0..900).map(|_| line())).join("\n"));
    for value in ["former-value", SECRET] {
        scene.write("key", value);
        scene.kill_bot();
        scene.poll();
    }
    let at = scene.dashboard();
    let shown: Value = serde_json::from_str(&get(at, "/api/attempts/1/log").body).unwrap();
    let secrets = [SECRET, "former", "-value", "9fK2", "hunter", "%2Dhorse", "&#45;", r"\x2d", "[1mhorse"];
    let others =
        ["error: no member", "e", "é", "battery", "y-", "***", "*e", "r*", "31m", "file", "\t", "[main]", "%]"];
    for text in secrets.into_iter().chain(others).chain(["error\r", "r\ne"]) {
        let lines = shown["lines"].as_array().unwrap().iter();
        let expected = Vec::from_iter(lines.filter(|line| line["text"].as_str().unwrap().contains(text)));
        let found = search(at, text);
        assert_eq!((&found["total"], &found["matches"]), (&json!(expected.len()), &json!(expected)), "{text:?}");
        assert!(expected.is_empty() || !secrets.contains(&text), "{text}");
    }
    assert_ne!(search(at, "error: no member")["total"], 0);
    assert_eq!(search(at, "")["total"], 0);
    assert!(!get(at, &format!("/attempts/1/search?q={SECRET}")).body.contains(SECRET));
}

#[test]
fn counts_all_of_a_long_log_and_gives_its_matches_in_pages() {
    let scene = after_running("seq 5 200000");
    let at = scene.dashboard();
    let expected = Vec::from_iter((5..=200_000).filter(|line: &u64| line.to_string().contains("77")));
    let (mut seen, mut from, mut previous) = (Vec::new(), Some(1), Value::Null);
    while let Some(line) = from {
        let page = search_from(at, "77", line);
        assert_eq!((&page["total"], &page["skipped"]), (&json!(expected.len()), &json!(seen.len())));
        assert_eq!(page["previous"], previous);
        for found in page["matches"].as_array().unwrap() {
            assert_eq!(found["text"], found["line"].to_string());
            seen.push(found["line"].as_u64().unwrap());
        }
        previous = page["matches"][0]["line"].clone();
        from = page["next"].as_u64();
    }
    assert_eq!(seen, expected);
}

#[test]
fn finds_text_beyond_where_a_line_is_cut_but_no_secret_there() {
    // The last ones lie across the places where a huge line is read in pieces.
    let lengths = [5000, 20_000, (256 << 10) - 20, (256 << 10) - 3, (192 << 10) - 3, (448 << 10) - 20];
    let line = |length| format!("{}nee\x1b[1mdle {SECRET} {}\n", "x".repeat(length), "y".repeat(length / 2));
    let scene = with_log(lengths.map(line).concat() + "last needle");
    let at = scene.dashboard();
    let found = search(at, "needle");
    assert_eq!((&found["total"], &found["matches"][6]), (&json!(7), &json!({ "line": 7, "text": "last needle" })));
    for found in &found["matches"].as_array().unwrap()[..6] {
        let text = found["text"].as_str().unwrap();
        assert!(text.starts_with('…') && text.contains("xneedle") && text.len() < 1000, "{text}");
    }
    assert_eq!(search(at, "needle *** y")["total"], 6);
    for part in ["needle c", "correct", "horse", "ery y"] {
        assert_eq!(search(at, part)["total"], 0, "{part}");
    }
    assert_has(&get(at, "/attempts/1?q=needle&line=2").body, "x<mark>needle</mark>");
}

#[test]
fn half_a_secret_at_the_end_of_a_running_log_is_not_found() {
    let scene = Scene::on_the_web(HELD, "");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    let stored = || files_named(&scene, "state/attempts", "log").first().and_then(|log| fs::read_to_string(log).ok());
    eventually("half the secret is logged", || stored().is_some_and(|log| log.ends_with("correct-horse")));
    let at = scene.dashboard();
    assert_eq!([&search(at, "first")["total"], &search(at, "correct")["total"]], [1, 0]);
    scene.write("second", "");
    eventually("the line is whole", || search(at, "key ")["total"] == 1);
    assert_eq!(search(at, "key c")["total"], 0);
}
