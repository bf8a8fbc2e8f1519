//! Pages that keep themselves current.

use std::cell::Cell;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::ops::RangeInclusive;

use autotester::demo::BuildScript;
use serde_json::{Value, json};

use super::Browser;
use crate::crash_rig::{HOLD, amend_settings};
use crate::executors::cluster::Cluster;
use crate::executors::sshd::Sshd;
use crate::executors::{board, slurm};
use crate::executors_jenkins::Jenkins;
use crate::scene::*;
use crate::web::{HELD, get};

/// It runs the scene's files `order1`, `order2` and so on as they appear.
const OBEDIENT: &str = r#"
jobs:
  - name: obedient
    steps:
      - name: obey
        run: |
          for n in 1 2 3 4 5; do
            until [ -s $SCENE/order$n ] || [ ! -d $SCENE ]; do sleep 0.05; done
            . $SCENE/order$n
          done
"#;

/// A job that runs until it is told to end. From line 5 on, `seq` can make each line's text its number.
struct Running {
    scene: Scene,
    orders: Cell<u32>,
}

impl Running {
    fn start(top: &str) -> Self {
        let scene = Scene::on_the_web(OBEDIENT, top);
        scene.repo.propose("maintainer", [("kernel.c", "")]);
        scene.poll();
        Self { scene, orders: Cell::new(0) }
    }

    fn order(&self, script: &str) {
        self.orders.set(self.orders.get() + 1);
        self.scene.write(&format!("order{}", self.orders.get()), script);
    }

    fn print(&self, lines: RangeInclusive<u64>) {
        self.order(&format!("seq {} {}", lines.start(), lines.end()));
        let last = format!("\n{}\n", lines.end());
        eventually("the lines are logged", || get(self.scene.dashboard(), "/attempts/1/log").body.ends_with(&last));
    }

    fn fail(&self) {
        self.order("echo 'gemm.c:7:3: error: no such member'; exit 1");
        self.scene.settle();
    }

    fn open(&self) -> Browser {
        let browser = Browser::open(&self.scene);
        browser.go("/attempts/1");
        browser
    }
}

impl Browser {
    fn fetches(&self) -> u64 {
        let fetches = "performance.getEntriesByType('resource').filter(it => it.initiatorType == 'fetch').length";
        self.eval(fetches).as_u64().unwrap()
    }

    /// Waits until the page has taken in an answer that it asked for after this call.
    fn await_update(&self) {
        let before = self.fetches();
        eventually("the page is fetched again", || self.fetches() >= before + 3);
    }

    fn await_line(&self, line: u64) {
        eventually(&format!("line {line} shows"), || {
            self.eval(&format!("!!document.querySelector('#L{line}')")) == true
        });
    }

    fn top_of(&self, selector: &str) -> f64 {
        self.eval(&format!("document.querySelector({selector:?}).getBoundingClientRect().top")).as_f64().unwrap()
    }

    /// Pages scroll by whole pixels, and their parts may be of any height.
    #[track_caller]
    fn assert_stays(&self, selector: &str, top: f64) {
        let shift = self.top_of(selector) - top;
        assert!(shift.abs() <= 1.0, "{selector} has moved by {shift} pixels");
    }

    fn scroll_to(&self, selector: &str) {
        self.eval(&format!("document.querySelector({selector:?}).scrollIntoView({{ block: 'center' }})"));
    }

    /// The lines on the page, none of which may be left out or doubled.
    #[track_caller]
    fn lines(&self) -> RangeInclusive<u64> {
        let numbers = self.eval("[...document.querySelectorAll('#lines > div')].map(row => +row.id.slice(1))");
        let numbers: Vec<u64> = serde_json::from_value(numbers).unwrap();
        assert_eq!(numbers.windows(2).find(|pair| pair[1] != pair[0] + 1), None);
        numbers[0]..=numbers[numbers.len() - 1]
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn sees_a_running_log_grow_without_loading_the_page_again() {
    let scene = Scene::on_the_web(HELD, "");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    let browser = Browser::open(&scene);
    browser.go("/attempts/1");
    browser.eval("window.isTheSamePage = true");
    eventually("the first line shows", || browser.text("#lines").ends_with("first"));
    scene.write("second", "");
    eventually("the second line shows", || browser.text("#lines").ends_with("key ***"));
    scene.write("last", "");
    scene.settle();
    eventually("the end shows", || browser.text("h1").contains("passed"));
    let lines = browser.eval("[...document.querySelectorAll('#lines code')].map(line => line.textContent)");
    assert_eq!(lines, json!(["", "==> step: setup", "", "==> step: wait", "first", "key ***", "last"]));
    assert_eq!(browser.eval("window.isTheSamePage"), true);
    browser.assert_sound();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_burst_and_a_failure_leave_the_reader_at_their_line_and_lose_none() {
    let job = Running::start("");
    job.print(5..=300);
    let browser = job.open();
    assert!(browser.is_in_view("#L300"));
    browser.screenshot("attempt-running");
    browser.scroll_to("#L46");
    let top = browser.top_of("#L46");

    job.print(301..=1800);
    browser.await_line(1800);
    assert_eq!(browser.lines(), 1..=1800);
    browser.assert_stays("#L46", top);

    job.order("echo 'gemm.c:7:3: error: no such member'; seq 1802 4500; exit 1");
    job.scene.settle();
    browser.await_line(4500);
    browser.wait_for("#lines .cause", "no such member");
    assert_eq!(browser.lines(), 1..=4500);
    browser.assert_stays("#L46", top);
    browser.assert_sound();
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_hidden_tab_catches_up_with_a_job_that_has_ended() {
    let job = Running::start("");
    job.print(5..=300);
    let browser = job.open();
    browser.post("/window/minimize", json!({}));
    eventually("the page is hidden", || browser.eval("document.hidden") == true);
    job.print(301..=3000);
    job.fail();
    browser.post("/window/maximize", json!({}));
    browser.await_line(3001);
    assert_eq!(browser.lines(), 1..=3001);
    assert_has(&browser.text("h1"), "failed");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn in_a_flood_the_lines_that_the_page_has_no_room_for_are_one_link_away() {
    let job = Running::start("");
    job.print(5..=300);
    let (follower, reader) = (job.open(), job.open());
    reader.scroll_to("#L46");
    job.print(301..=60_000);

    follower.await_line(60_000);
    assert!(follower.is_in_view("#L60000"));
    let first = *follower.lines().start();
    follower.click("#log a[rel=prev]");
    assert_eq!(follower.lines(), first - 1000..=first - 1);
    drop(follower);

    reader.await_line(20_001);
    reader.await_update();
    assert!(reader.is_in_view("#L46"));
    let last = *reader.lines().end();
    reader.click("#log a[rel=next]");
    assert_eq!(*reader.lines().start(), last + 1);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn what_is_opened_typed_or_selected_stays_so_and_holds_nothing_back() {
    let job = Running::start("");
    job.print(5..=20);
    let browser = job.open();
    browser.click_on("Parameters");
    browser.tab_to("input[name=line]");
    browser.press("12");
    job.print(21..=30);
    browser.wait_for("#log-header", "30 lines");
    browser.press("3");
    assert_eq!(browser.eval("document.activeElement.value"), "123");

    browser.eval("getSelection().selectAllChildren(document.querySelector('h1 bdi'))");
    job.fail();
    browser.wait_for("h1", "failed");
    assert_has(&browser.text("#report"), "no such member");
    assert_eq!(browser.eval("getSelection().toString()"), "obedient");
    assert_eq!(browser.texts("details[open] summary"), ["Parameters"]);
    assert_eq!(browser.eval("document.querySelector('[data-every]')"), Value::Null);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_log_goes_on_growing_after_a_click_on_a_step() {
    let job = Running::start("");
    job.print(5..=300);
    let browser = job.open();
    browser.click("#steps a:last-child");
    job.print(301..=1500);
    browser.wait_for("#log-header", "1,500 lines");
    browser.await_line(1500);
    assert_eq!(browser.lines(), 1..=1500);
    assert!(browser.is_in_view("#L4"));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_list_changes_around_the_row_that_has_the_focus() {
    let scene = Scene::on_the_web("jobs: [{ name: build, steps: ['true'] }]", "");
    let pulls = ["a.c", "b.c"].map(|file| {
        let pull = scene.repo.propose("maintainer", [(file, "")]);
        pull.describe(&format!("Add {file}"), "");
        scene.settle();
        pull
    });
    let browser = Browser::open(&scene);
    browser.go("/");
    browser.tab_to(".pulls li:last-child .title");
    assert_eq!(browser.text(":focus"), "Add a.c");

    scene.repo.propose("maintainer", [("c.c", "")]).describe("Add c.c", "");
    scene.settle();
    pulls[0].push([("a.h", "")]);
    pulls[1].close("maintainer");
    scene.settle();
    eventually("the list has changed", || {
        let titles = browser.texts(".pulls .title");
        titles.len() == 2 && titles.contains(&"Add c.c".into())
    });
    assert_eq!(browser.text(":focus"), "Add a.c");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_matrix_on_a_phone_stays_where_it_was_scrolled_to() {
    let matrix = "{ compiler: [gcc, clang], backend: [Serial, Pthread, OpenMP, Cuda, Hip, Sycl] }";
    let step = format!("{HOLD}; [ {{{{backend}}}} != Hip ]");
    let scene = Scene::on_the_web(&format!("jobs: [{{ name: unit, matrix: {matrix}, steps: ['{step}'] }}]"), "");
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    let browser = Browser::open(&scene);
    browser.be_a_phone();
    browser.go("/rounds/1");
    browser.scroll_to(".scroll");
    browser.eval("document.querySelector('.scroll').scrollLeft = 90");
    let top = browser.top_of(".scroll");
    scene.write("go", "");
    scene.settle();
    browser.wait_for("main", "What went wrong");
    assert_eq!(browser.eval("document.querySelector('.scroll').scrollLeft"), 90);
    browser.assert_stays(".scroll", top);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_page_says_when_the_bot_has_stopped_or_the_session_has_ended_and_then_goes_on() {
    let scene = Scene::on_the_web(OBEDIENT, "");
    scene.poll();
    let at = scene.dashboard();
    let browser = Browser::open(&scene);
    browser.go("/");
    assert_has(&browser.text("main"), "just now");
    scene.kill_bot();
    browser.wait_for("[role=alert]", "The bot does not answer");
    assert!(!browser.text("main").contains("just now"));
    browser.screenshot("bot-stopped");

    let stand_in = TcpListener::bind(at).unwrap();
    for (status, notice) in [
        ("401 Unauthorized", "Your session has ended"),
        ("502 Bad Gateway", "The bot does not answer"),
        ("303 See Other\r\nLocation: /login", "Your session has ended"),
        ("404 Not Found", "can no longer be shown"),
    ] {
        let (mut stream, _) = stand_in.accept().unwrap();
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        write!(stream, "HTTP/1.0 {status}\r\nContent-Length: 0\r\n\r\n").unwrap();
        browser.wait_for("[role=alert]", notice);
    }
    drop(stand_in);

    amend_settings(&scene, "127.0.0.1:0", &at.to_string());
    scene.poll();
    assert_eq!(scene.dashboard(), at);
    browser.wait_for("main", "just now");
    assert!(browser.texts("[role=alert]").is_empty());
}

/// `top` is more settings.
fn follows_a_log_with(top: &str) {
    let job = Running::start(top);
    let browser = job.open();
    job.print(5..=10);
    browser.await_line(10);
    job.print(11..=2500);
    browser.await_line(2500);
    assert_has(&browser.text("h1"), "running");
    job.fail();
    browser.wait_for("#report", "no such member");
    browser.wait_for("#lines", "no such member");
    let shown = browser.eval("[...document.querySelectorAll('#lines code')].map(line => line.textContent)");
    assert_eq!(shown, json!(Vec::from_iter(get(job.scene.dashboard(), "/attempts/1/log").body.lines())));
}

#[test]
#[ignore = "needs chromium, chromedriver and sshd"]
fn follows_a_log_on_another_host() {
    let sshd = Sshd::new();
    follows_a_log_with(&format!("executors:\n  local: {}", board(&sshd)));
}

#[test]
#[ignore = "needs chromium, chromedriver and Slurm"]
fn follows_a_log_on_slurm() {
    let _cluster = Cluster::take();
    follows_a_log_with(&format!("executors:\n  local: {}", slurm("")));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn follows_a_log_on_copies_of_the_released_pages() {
    follows_a_log_with(concat!("templates_dir: '", env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/templates-0.1.0'"));
}

/// Jenkins leaves a gap after 10,000 lines at once, which the finished console fills.
#[test]
#[ignore = "needs chromium and chromedriver"]
fn follows_a_jenkins_console_and_ends_with_what_jenkins_had_left_out() {
    let scene = Scene::on_the_web("jobs: [{ name: legacy, executor: jenkins, jenkins: { job: gpu/Kernels } }]", "");
    let numbers = |lines: RangeInclusive<u32>| String::from_iter(lines.map(|line| format!("{line}\n")));
    let jenkins = Jenkins::start(&scene, BuildScript { held: true, console: numbers(2..=9), ..Default::default() });
    amend_settings(&scene, "executors:", &format!("executors:\n  jenkins: {}", jenkins.executor()));
    scene.repo.propose("maintainer", [("kernel.c", "")]);
    scene.poll();
    let browser = Browser::open(&scene);
    browser.go("/attempts/1");
    browser.await_line(9);
    jenkins.server.state().builds[0].script.console += &numbers(10..=10_100);
    browser.await_line(10_009);
    jenkins.server.state().builds[0].script.console += &numbers(10_101..=10_200);
    browser.wait_for("#lines > :last-child code", "10200");

    jenkins.server.release();
    scene.settle();
    browser.wait_for("#L10201", "Finished: SUCCESS");
    let misplaced =
        "[...document.querySelectorAll('#lines > div')].filter(row => `L${row.lastChild.textContent}` != row.id)";
    eventually("the gap is filled", || {
        browser.eval(&format!("{misplaced}.map(row => row.id)")) == json!(["L1", "L10201"])
    });
    assert_eq!(*browser.lines().end(), 10_201);
}
