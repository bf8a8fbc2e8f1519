//! The history of cases, on rounds that are made up from one of the sample's.

use super::columns::Json;
use super::database::Store;
use super::samples::samples;
use super::{CaseQuery, baselines};
use crate::model::{
    Attempt, AttemptState, Basis, CaseId, CaseOutcome, CaseResult, CaseSummary, Flake, JobCard, JobName, Masker,
    Nesting, Plan, PullNumber, RepoId, Rerun, RerunWork, RoundId, Search, Side, Signature, Subject, Timestamp, Totals,
};

struct Site {
    store: Store,
    repo: RepoId,
    job: JobName,
    plan: Plan,
    card: JobCard,
    now: std::cell::Cell<i64>,
}

fn inner(name: &str) -> CaseId {
    CaseId { name: name.into(), nesting: Nesting::Inside("unit".into()) }
}

/// Each word is a case inside `unit`, or `unit` itself, with its outcome after a colon. Any other word there is a cause.
fn results(words: &str) -> Vec<CaseResult> {
    let result = |(name, outcome): (&str, &str)| CaseResult {
        case: if name == "unit" { CaseId::program(name) } else { inner(name) },
        outcome: match outcome {
            "ok" => CaseOutcome::Passed,
            "skip" => CaseOutcome::Skipped,
            "unlisted" => CaseOutcome::PassedUnlisted,
            "inside" => CaseOutcome::FailedInside,
            cause => CaseOutcome::Failed(Some(Signature(cause.into()))),
        },
        millis: Some(20),
    };
    let mut results = Vec::from_iter(words.split_whitespace().map(|word| result(word.split_once(':').unwrap())));
    results.sort_by(|one, other| one.case.cmp(&other.case));
    results
}

impl Site {
    fn new() -> Self {
        let store = samples().next().unwrap();
        let round = store.round(RoundId(1)).unwrap().unwrap();
        let card = JobCard { name: "cases".into(), ..round.jobs[0].card.clone() };
        let now = round.started_at.as_second().into();
        Self { store, repo: round.plan.repo.unwrap(), job: card.name.clone(), plan: round.plan, card, now }
    }

    fn tick(&self) -> Timestamp {
        self.now.set(self.now.get() + 1);
        Timestamp::from_second(self.now.get()).unwrap()
    }

    /// A round that tests the tree `tree` on top of `base`. Each is a hex digit, and names its commit and inputs too.
    fn round(&self, subject: Subject, base: &str, tree: &str) -> RoundId {
        let sha = |digit: &str| digit.repeat(40).parse().unwrap();
        let mut plan = Plan { subject, tip: sha(base), upstream: Vec::new(), ..self.plan.clone() };
        let Basis::Ready(code) = &mut plan.basis else { panic!("the sample's round has no code") };
        code.base.commit = sha(base);
        code.base.tree = sha(base);
        code.sources.commit = sha(tree);
        code.sources.tree = sha(tree);
        let now = self.tick();
        let add = |connection: &rusqlite::Connection| {
            let sql = "INSERT INTO rounds (repo, pull, purpose, target, started_at, plan) VALUES (?, ?, ?, ?, ?, ?)";
            connection.execute(
                sql,
                (self.repo, plan.subject.pull(), plan.purpose(), &plan.target, now.as_millisecond(), Json(&plan)),
            )?;
            let round = RoundId(connection.last_insert_rowid() as u64);
            let sql = "INSERT INTO jobs (round, position, name, inputs, card) VALUES (?, 0, ?, ?, ?)";
            connection.execute(sql, (round, &self.job, tree, Json(&self.card)))?;
            baselines::note_round(connection, round, &plan, now).map(|()| round)
        };
        self.store.transaction(add).unwrap()
    }

    fn end(&self, attempt: Attempt, cases: &str) -> Attempt {
        let cases = results(cases);
        let has_failed = cases.iter().any(|result| matches!(result.outcome, CaseOutcome::Failed(_)));
        let mut attempt = self.store.add_attempt(&self.job, attempt).unwrap();
        assert_eq!(self.store.is_workspace_busy(attempt.workspace().attempt).unwrap(), attempt.rerun.is_some());
        attempt.state = if has_failed { AttemptState::Failed } else { AttemptState::Passed };
        attempt.started_at = Some(self.tick());
        attempt.ended_at = Some(self.tick());
        attempt.report.totals = Some(Totals::default());
        attempt.report.environment.host = Some(format!("host of {}", attempt.id));
        // The second is what follows a crash, and the third what follows an inquiry.
        self.store.save_ended_attempt(&attempt, None, &cases).unwrap();
        self.store.save_ended_attempt(&attempt, None, &cases).unwrap();
        self.store.save_attempt(&attempt, None).unwrap();
        attempt
    }

    fn run(&self, subject: Subject, base: &str, tree: &str, cases: &str) -> Attempt {
        self.end(Attempt::new(self.round(subject, base, tree), AttemptState::Running, None, self.tick()), cases)
    }

    fn rerun(&self, of: &Attempt, built_by: &Attempt, work: RerunWork, cases: &str) -> Attempt {
        let rerun = Rerun {
            of: of.id,
            workspace: built_by.workspace(),
            step: 1,
            work,
            watched: Vec::new(),
            timeout: Default::default(),
        };
        self.end(
            Attempt { rerun: Some(rerun), ..Attempt::new(of.round, AttemptState::Running, None, self.tick()) },
            cases,
        )
    }

    /// Each case's name, failures, runs, reruns, and failures and runs as a flake.
    fn list(&self) -> Vec<String> {
        let cases = list(&self.store, CaseQuery { job: Some(&self.job), ..CaseQuery::default() });
        let flake = |flake: Option<Flake>| flake.map(|flake| format!(" flaky {}/{}", flake.failures, flake.runs));
        let line = |it: &CaseSummary| {
            format!("{} {}/{} {}{}", it.case.name, it.failures, it.runs, it.reruns, flake(it.flake).unwrap_or_default())
        };
        cases.iter().map(line).collect()
    }

    fn dropped_by(&self, attempt: &Attempt) -> Vec<String> {
        let changes = self.store.suite_changes(&self.store.round(attempt.round).unwrap().unwrap()).unwrap();
        changes.into_iter().flat_map(|change| change.dropped.first).map(|case| case.name).collect()
    }
}

fn list(store: &Store, query: CaseQuery) -> Vec<CaseSummary> {
    let repo = store.repos().unwrap().remove(0).repo;
    store.list_cases(&CaseQuery { repos: vec![&repo], ..query }).unwrap()
}

fn pull(number: u64) -> Subject {
    Subject::Pull(PullNumber(number))
}

fn only(name: &str) -> RerunWork {
    RerunWork::Cases(vec![inner(name)])
}

#[test]
fn a_sample_counts_for_its_cases_on_the_side_of_its_workspace_and_never_for_its_job() {
    let site = Site::new();
    let Site { store, repo, job, plan, .. } = &site;
    let failed = site.run(pull(1), "a", "b", "dot:ok racy:race unit:inside");
    let control = site.run(Subject::Control, "a", "a", "unit:unlisted");
    site.rerun(&failed, &failed, only("racy"), "unit:unlisted");
    let on_target = site.rerun(&failed, &control, only("racy"), "racy:race unit:inside");
    let mut stored = store.cases_of(failed.id).unwrap();
    stored.sort_by(|one, other| one.case.cmp(&other.case));
    assert_eq!(stored, results("dot:ok racy:race unit:inside"));

    let runs = |name, since| store.case_runs(*repo, job, &plan.target, &inner(name), since).unwrap();
    let racy = runs("racy", Timestamp::UNIX_EPOCH);
    let own = Side::Pull(PullNumber(1));
    let outline =
        Vec::from_iter(racy.iter().map(|run| (run.side, run.inputs.as_str(), run.outcome == CaseOutcome::Passed)));
    assert_eq!(outline, [(own, "b", false), (Side::Target, "a", true), (own, "b", true), (Side::Target, "a", false)]);
    assert_eq!(
        (racy[3].attempt, racy[3].workspace, &racy[3].environment),
        (on_target.id, control.id, &control.report.environment)
    );
    assert_eq!(racy[3].outcome, CaseOutcome::Failed(Some(Signature("race".into()))));
    assert_eq!(runs("racy", on_target.created_at).len(), 1);
    assert_eq!(runs("dot", Timestamp::UNIX_EPOCH).len(), 2);
    assert_eq!(runs("never listed", Timestamp::UNIX_EPOCH).len(), 1);
    assert_eq!(site.list(), ["racy 2/4 2 flaky 2/4", "dot 0/2 0"]);

    assert_eq!(store.runs(*repo, job, Some(PullNumber(1))).unwrap().len(), 2);
    assert_eq!(store.last_pass(*repo, job, &plan.target, on_target.id).unwrap(), None);
    let in_use = store.workspaces_in_use().unwrap();
    assert!(
        in_use.contains(&failed.id) && in_use.contains(&control.id) && !store.is_workspace_busy(failed.id).unwrap()
    );

    site.rerun(&failed, &failed, RerunWork::LaterSteps { owed_results: Vec::new() }, "");
    let days = store.job_days(*repo, failed.created_at).unwrap();
    let day = days.iter().find(|day| day.job == *job).unwrap();
    assert_eq!((day.passed, day.failed, day.passing_seconds, day.seconds), (2, 0, 3., 5.));
}

#[test]
fn a_pass_by_an_excuse_has_all_that_ran_in_its_workspace() {
    let site = Site::new();
    let last_pass = || site.store.last_passing_cases(site.repo, &site.job, &site.plan.target).unwrap();
    let failed = site.run(pull(1), "a", "b", "dot:ok racy:crash unit:inside");
    site.rerun(&failed, &failed, only("racy"), "racy:ok scan:ok unit:ok");
    assert_eq!(last_pass(), None);
    site.rerun(&failed, &failed, RerunWork::LaterSteps { owed_results: Vec::new() }, "");
    assert_eq!(last_pass(), Some(results("dot:ok racy:ok scan:ok unit:ok")));
    site.run(Subject::Control, "a", "a", "dot:ok unit:ok");
    site.run(pull(2), "a", "c", "other:ok unit:ok");
    assert_eq!(last_pass(), Some(results("dot:ok unit:ok")));
}

#[test]
fn a_suite_is_compared_with_the_target_as_it_was_when_the_round_began() {
    let site = Site::new();
    let first = site.run(pull(1), "a", "b", "dot:ok gemm:ok unit:ok");
    assert_eq!(site.dropped_by(&first), [""; 0]);
    site.run(Subject::Control, "a", "a", "dot:ok scan:ok unit:ok");
    assert_eq!(site.dropped_by(&first), ["scan"]);
    assert_eq!(site.dropped_by(&site.run(pull(2), "a", "c", "dot:crash unit:inside")), [""; 0]);

    // The first has landed.
    assert_eq!(site.dropped_by(&site.run(pull(3), "b", "d", "dot:ok unit:ok")), ["gemm"]);
    let after_a_push = site.run(pull(4), "e", "f", "dot:ok unit:ok");
    site.run(Subject::Merged(PullNumber(5)), "e", "9", "dot:ok later:ok unit:ok");
    assert_eq!(site.dropped_by(&after_a_push), ["gemm"]);
}

#[test]
fn old_results_go_and_take_their_sums_along() {
    let site = Site::new();
    let old = site.run(Subject::Control, "a", "a", "gone:ok racy:race unit:inside");
    site.rerun(&old, &old, only("racy"), "racy:ok unit:ok");
    let open = site.run(pull(1), "a", "b", "racy:bug unit:inside");
    assert_eq!(site.list(), ["racy 2/3 1 flaky 1/2", "gone 0/1 0"]);
    site.store.forget_before(open.created_at).unwrap();
    assert_eq!(site.list(), ["racy 1/1 0"]);
    assert_eq!(site.store.cases_of(old.id).unwrap(), []);
}

#[test]
fn the_failed_cases_of_earlier_formats_are_listed_with_their_causes() {
    for store in samples() {
        let search = Search::new("GEMM", &Masker::default());
        let gemm = list(&store, CaseQuery { search, ..CaseQuery::default() }).remove(0);
        assert_eq!((&*gemm.case.name, gemm.failures, gemm.flake), ("gemm", 1, None));
        assert_eq!(gemm.causes[0].signature.0, "test: gemm");
    }
}
