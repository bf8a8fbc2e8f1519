//! A scripted week, priced by a ledger: building the dependency costs 10, building the project 20, and a case 1.
//!
//! Four cells each build the dependency and the project, and run ten cases. Eight pull requests open, two with a typo.
//! Three push documents, the typos are mended, and all are merged. The aim is 40% of the older release's cost, with one
//! retest by hand. Which cell meets the flake depends on the order of the runs, so the figures vary a little.

use std::fs;
use std::path::Path;
use std::process::Command;

use autotester::demo::{Access, Hub, HubPull};
use tempfile::TempDir;

/// One case fails on every tenth of its runs, wherever those are.
const HARNESS: &str = r#"
status=0; echo "1..$#" >results.tap
for name; do
  echo "1 $name" >>"$LEDGER"
  if [ "$name" = racy ] && [ $(($(grep -c racy "$LEDGER") % 10)) = 0 ]; then status=1; printf 'not ' >>results.tap; fi
  echo "ok - $name" >>results.tap
done
exit $status
"#;

const BUILD_DEPENDENCY: &str = r#"'echo 10 dependency >>"$LEDGER"; cp "$LIBRARY_PATH/library.h" .'"#;
const OWN_STEPS: &str = r#"'echo 20 project >>"$LEDGER"; cc -fsyntax-only *.c', 'sh harness a b c d racy e f g h i'"#;
const DEFAULTS: &str = "defaults: { env: { LEDGER: $FOLDER/ledger }, matrix: { cell: [1, 2, 3, 4] } }";
const TESTS: &str = "name: unit, paths_ignore: [docs/], results: [{ format: tap, path: results.tap }]";

struct Release<'a> {
    binary: &'a Path,
    jobs: String,
    rules: &'a str,
}

pub fn cost() {
    let Some(old) = std::env::var_os("AUTOTESTER_BENCH_BINARY") else {
        return println!("  not measured: AUTOTESTER_BENCH_BINARY must name the older release");
    };
    let jobs = format!("{DEFAULTS}\njobs: [{{ {TESTS}, steps: [{BUILD_DEPENDENCY}, {OWN_STEPS}] }}]");
    let before = Release { binary: old.as_ref(), jobs, rules: "" }.play();
    let jobs = format!(
        r#"{DEFAULTS}
jobs:
  - {{ name: library, checkout: false, artifacts: [library.h], steps: [{BUILD_DEPENDENCY}] }}
  - {{ {TESTS}, needs: ["library-{{{{cell}}}}"], steps: [{OWN_STEPS}], rerun: 'sh harness $(cat "$AUTOTESTER_CASES_FILE")' }}"#
    );
    let binary = env!("CARGO_BIN_EXE_autotester").as_ref();
    let now = Release { binary, jobs, rules: ", merge_batch: 8, fail_fast: true" }.play();
    for (name, (cost, retests)) in [("older release", before), ("this build", now)] {
        println!("  {name}: cost {cost}, {retests} retests by hand");
    }
    println!("  ratio {:.2}", now.0 as f64 / before.0 as f64);
}

impl Release<'_> {
    /// Gives the cost, and the number of retests by hand.
    fn play(&self) -> (usize, usize) {
        let hub = Hub::start().unwrap();
        hub.set_quota(10_000_000);
        let folder = TempDir::new().unwrap();
        let library = hub.create_repo("example/library", [("library.h", "")]).clone_url();
        let repo = hub.create_repo("example/kernels", [("harness", HARNESS), ("base.c", "int base;\n")]);
        repo.grant("maintainer", Access::Write);
        repo.grant("reviewer", Access::Write);
        let settings = format!(
            "github: {{ api_url: '{}', app_id: {}, private_key_file: app.pem, write_interval: 0s }}
executors: {{ local: {{ kind: local, slots: 2, sandbox: none }} }}
repositories:
  - {{ name: example/kernels, jobs: jobs.yaml, automerge: true, dependencies: [{{ alias: LIBRARY, url: '{library}', ref: main }}]{} }}",
            hub.api_url(),
            Hub::APP_ID,
            self.rules
        );
        let jobs = self.jobs.replace("$FOLDER", folder.path().to_str().unwrap());
        for (name, text) in [("app.pem", hub.app_key()), ("autotester.yaml", &settings), ("jobs.yaml", &jobs)] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let poll = || {
            let mut command = Command::new(self.binary);
            command.args(["poll", "--wait"]).current_dir(folder.path()).env("AUTOTESTER_LOG", "error");
            assert!(command.status().unwrap().success());
        };
        let mut retests = 0;
        // Whoever is red without a typo asks for a retest, until the bot has nothing left to do.
        let mut settle = |sound: &[HubPull]| loop {
            let open = || sound.iter().filter(|pull| pull.is_open());
            let before = open().count();
            poll();
            let is_red = |pull: &&HubPull| pull.statuses()["Pull Request AutoTester"].state == "failure";
            let red = open().filter(is_red).map(|pull| pull.label("maintainer", "AT: RETEST")).count();
            retests += red;
            if red == 0 && open().count() == before {
                break;
            }
        };
        let source =
            |index: usize, text: &str| [(format!("{index}.c"), format!("int f{index}(int n) {{ return {text}; }}\n"))];
        let pulls = Vec::from_iter(
            (0..8).map(|index| repo.propose("maintainer", source(index, ["m", "n"][usize::from(index > 1)]))),
        );
        settle(&pulls[2..]);
        for pull in &pulls[2..5] {
            pull.push([(format!("docs/{}.md", pull.number()), "Words.\n".to_owned())]);
        }
        settle(&pulls[2..]);
        for (index, pull) in pulls[..2].iter().enumerate() {
            pull.push(source(index, "n"));
        }
        settle(&pulls);
        for pull in &pulls {
            pull.approve("reviewer");
            pull.label("maintainer", "AT: AUTOMERGE");
        }
        settle(&pulls);
        assert!(pulls.iter().all(|pull| pull.merge_commit().is_some()));
        let ledger = fs::read_to_string(folder.path().join("ledger")).unwrap();
        (ledger.lines().map(|line| line.split(' ').next().unwrap().parse::<usize>().unwrap()).sum(), retests)
    }
}
