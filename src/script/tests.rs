//! The reproducer, run by real shells on real repositories.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use proptest::prelude::*;
use tempfile::TempDir;

use super::*;
use crate::config::{Dependency, ExecutorKind, Globs, Host, Job, Retry, Sandbox, Step};
use crate::model::{
    Change, DependencyPin, MERGE_IDENTITY, MERGE_MESSAGE, Pin, PullNumber, Purpose, Sha, Sources, Submodule,
};

const HOSTILE: &str = "a'b\"c $(touch ../owned) `touch ../owned` !! \\\nREPRODUCE\nEND\n\ttouch ../owned\r";

/// A job with these steps, named `s1`, `s2` and so on.
pub fn job(steps: &[&str]) -> Job {
    let step = |(index, run): (usize, &&str)| Step { name: format!("s{}", index + 1), run: (*run).to_owned() };
    Job {
        labels: None,
        history: false,
        checkout: true,
        queue_timeout: None,
        container: None,
        rerun: None,
        name: "build".into(),
        matrix: Default::default(),
        executor: "local".into(),
        setup: None,
        modules: Vec::new(),
        env: BTreeMap::new(),
        steps: steps.iter().enumerate().map(step).collect(),
        jenkins: None,
        timeout: Duration::from_secs(300),
        results: Vec::new(),
        fail_on: None,
        disabled_tests: Vec::new(),
        logs: Globs::default(),
        artifacts: Globs::default(),
        cache: Vec::new(),
        fingerprint: Vec::new(),
        secrets: Vec::new(),
        device: None,
        slurm: Default::default(),
        needs: Vec::new(),
        paths: Globs::default(),
        paths_ignore: Globs::default(),
        required: true,
        on: Vec::new(),
        schedule: None,
        retry: Retry { after: Duration::ZERO, times: 0 },
        controls: false,
        submodules: false,
        dependencies: Vec::new(),
    }
}

/// A host whose setup exports `SITE`.
pub fn site() -> Host {
    let setup = Some("export SITE=site".to_owned());
    Host { ssh: None, work_dir: None, setup, sandbox: Sandbox::None, containers: Default::default() }
}

fn shell(program: &str, folder: &Path, input: &str) -> Output {
    // A session of its own keeps an interactive shell off the terminal that runs the tests.
    let mut command = Command::new("setsid");
    command.arg("--wait").args(program.split(' '));
    command.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", folder);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap()
}

fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

/// A repository whose target has moved on since the merge that was tested.
pub struct Upstream {
    folder: TempDir,
    pub sources: Sources,
}

impl Upstream {
    fn new() -> Self {
        Self::with_changes(&["change"])
    }

    /// Each change adds the file of its name. Their pull requests are numbered from 7.
    pub fn with_changes(names: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let history = format!(
            "set -e; {identity}add() {{ echo $1 >$1; git add $1; git commit -qm $1; git rev-parse HEAD; }}
            git init -q -b main .; add base >/dev/null
            for name in {names}; do git checkout -qb $name main; add $name; done
            git checkout -q main; add target; git checkout -q --detach
            for name in {names}; do git merge -q --no-ff -m '{MERGE_MESSAGE}' $name; done
            git rev-parse HEAD HEAD^{{tree}}
            git checkout -q main; add later >/dev/null",
            identity = quoting::export(MERGE_IDENTITY),
            names = names.join(" "),
        );
        let output = shell("sh", folder.path(), &history);
        let shas: Vec<Sha> = printed(&output).lines().map(|line| line.parse().unwrap()).collect();
        let [heads @ .., base, commit, tree] = &shas[..] else { panic!("{shas:?}") };
        let change = |(head, number): (&Sha, u64)| Change {
            pull: Some(PullNumber(number)),
            head: Pin { url: "/a/deleted/fork".into(), branch: HOSTILE.into(), sha: head.clone() },
        };
        let base = Pin { url: folder.path().display().to_string(), branch: "main".into(), sha: base.clone() };
        let sources = Sources {
            changes: heads.iter().zip(7..).map(change).collect(),
            commit: commit.clone(),
            labels: vec!["one".into(), HOSTILE.into()],
            ..Sources::of_commit("LIB".into(), base, tree.clone())
        };
        Self { folder, sources }
    }

    fn reproducer(&self, job: &Job, dependencies: &[DependencyPin], failed_step: &str) -> String {
        let sources = &self.sources;
        let tag = &"tag".into();
        let context =
            Context { job, sources, dependencies, purpose: Purpose::PullRequest, tag, cases: &[], members: &[] };
        reproducer(&Part { context, executor: Some(&ExecutorKind::Local(site())) }, &at_step(failed_step), &[])
    }
}

pub fn at_step(name: &str) -> Failure<'_> {
    Failure { step: Some(name), ..Failure::default() }
}

#[test]
fn the_reproducer_makes_the_tested_commit_and_stops_at_the_failure() {
    let upstream = Upstream::new();
    let mut job =
        job(&["export CARRIED=$SITE-$OWN; cd /; exit 0", "git rev-parse HEAD; echo $CARRIED\nexit 9", "echo late"]);
    job.env.insert("OWN".into(), "own".into());
    let block = upstream.reproducer(&job, &[], "s2");
    assert!(!block.contains("late"));
    for program in ["sh", "bash"] {
        let empty = TempDir::new().unwrap();
        let output = shell(program, empty.path(), &format!("{block}echo \"still here after $?\"\n"));
        let expected = format!("s2\n{}\nsite-own\nstill here after 9\n", upstream.sources.commit);
        assert!(printed(&output).ends_with(&expected), "{}", printed(&output));
    }
}

#[test]
fn the_reproducer_merges_two_changes_in_their_order() {
    let upstream = Upstream::with_changes(&["first", "second"]);
    let job = job(&["git rev-parse HEAD; cat first second; echo \"pull=$PULLREQUESTNUM\""]);
    let output = shell("sh", TempDir::new().unwrap().path(), &upstream.reproducer(&job, &[], "s1"));
    let expected = format!("{}\nfirst\nsecond\npull=\n", upstream.sources.commit);
    assert!(printed(&output).ends_with(&expected), "{}", printed(&output));
}

#[test]
fn hostile_names_stay_values() {
    let upstream = Upstream::new();
    let job = job(&["printf %s \"$LIB_SOURCE_BRANCH|$PR_LABELS\" >../seen <<END\nREPRODUCE\nEND"]);
    for program in ["sh", "bash --norc -i"] {
        let empty = TempDir::new().unwrap();
        let output = shell(program, empty.path(), &upstream.reproducer(&job, &[], "s1"));
        assert!(output.status.success(), "{}", printed(&output));
        assert_eq!(std::fs::read_to_string(empty.path().join("seen")).unwrap(), format!("{HOSTILE}|one;{HOSTILE}"));
        assert!(!empty.path().join("owned").exists());
    }
}

#[test]
fn the_reproducer_fetches_submodules_and_dependencies() {
    let mut upstream = Upstream::new();
    let Pin { url, sha, .. } = upstream.sources.base.clone();
    upstream.sources.changes.clear();
    upstream.sources.submodules.push(Submodule { path: "third party/x".into(), url: url.clone(), sha });
    let mut job = job(&["cat 'third party/x/target' \"$CORE_PATH/base\"; echo $CORE_SOURCE_BRANCH"]);
    job.submodules = true;
    job.dependencies.push(Dependency { alias: "CORE".into(), url, reference: "main".into() });
    let block =
        upstream.reproducer(&job, &[DependencyPin { alias: "CORE".into(), pin: upstream.sources.base.clone() }], "s1");
    assert!(!block.contains("merge"));
    let output = shell("sh", TempDir::new().unwrap().path(), &block);
    assert!(printed(&output).ends_with("target\nbase\nmain\n"), "{}", printed(&output));
}

#[test]
fn the_reproducer_asks_for_secrets_by_name() {
    let upstream = Upstream::new();
    let job = Job { secrets: vec!["REVIEW_KEY".into()], ..job(&["echo \"got $REVIEW_KEY\""]) };
    let block = upstream.reproducer(&job, &[], "s1");
    let without = shell("sh", upstream.folder.path(), &block);
    assert!(!without.status.success() && printed(&without).contains("REVIEW_KEY: export this secret first"));
    let with = shell("sh", upstream.folder.path(), &format!("export REVIEW_KEY=mine\n{block}"));
    assert!(printed(&with).ends_with("got mine\n"), "{}", printed(&with));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn bash_reads_quoted_words_back(words in prop::collection::vec("[\\x01-\\x7fé☃]{0,12}", 100)) {
        let output = shell("bash", Path::new("/"), &format!("printf '%s\\0' {}", quote_all(&words)));
        prop_assert_eq!(printed(&output), words.join("\0") + "\0");
    }
}
