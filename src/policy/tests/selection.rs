//! Which jobs of a new round run, and which keep a result, are skipped or are blocked.

use super::*;

const THREE: &str = "{ name: a }, { name: b }, { name: c, retry: { times: 0 } }";

fn asked(kind: RequestKind) -> Trigger {
    Trigger::Requested(Request { origin: Origin::Comment(CommentId(1)), by: None, kind })
}

fn dispositions(selection: JobSelection, jobs: &str) -> String {
    let word = |entry: &PlannedJob| match entry.disposition {
        Disposition::Run => "run",
        Disposition::Keep(_) => "keep",
        Disposition::Skip => "skip",
        Disposition::Block(_) => "block",
    };
    Vec::from_iter(selection.select(&Vec::from_iter(&parse(jobs))).iter().map(word)).join(" ")
}

#[test]
fn paths_choose_the_jobs() {
    let jobs = "{ name: a }, { name: b, paths: ['src/**'] }, { name: c, paths_ignore: ['**/*.md'] },
                { name: d, paths: ['src/**'], paths_ignore: ['**/*.md'] }";
    let plan = plan(Trigger::First, 1);
    for (changed, expected) in [
        ("src/blas/gemm.c", "run run run run"),
        ("README.md", "run skip skip skip"),
        ("src/README.md Makefile", "run run run skip"),
        ("", "run skip skip skip"),
    ] {
        let paths = Vec::from_iter(changed.split_whitespace().map(String::from));
        assert_eq!(
            dispositions(
                JobSelection { changed: Some(&paths), ..JobSelection::plain(&plan, &SETTINGS, minute(0)) },
                jobs
            ),
            expected,
            "{changed}"
        );
    }
}

#[test]
fn the_trigger_says_what_is_kept() {
    for (trigger, before, expected) in [
        (asked(RequestKind::Retest), "p f ee", "keep run run"),
        (asked(RequestKind::Retest), "p p p", "run run run"),
        (asked(RequestKind::RetestAll), "p f p", "run run run"),
        (asked(RequestKind::RetestMatching("a".into())), "p f p", "run keep keep"),
        (Trigger::Retry, "p f f", "keep run keep"),
        (Trigger::Resumed, "p r -", "keep run run"),
        (Trigger::First, "p f p", "keep run keep"),
        (asked(RequestKind::RetestAny(vec!["a,x".into(), "b".into()])), "p p f", "keep run keep"),
    ] {
        let plan = plan(trigger, 1);
        let earlier = [round(1, THREE, before)];
        let selection = JobSelection { earlier: &earlier, ..JobSelection::plain(&plan, &SETTINGS, minute(0)) };
        assert_eq!(dispositions(selection, THREE), expected, "{:?} after {before}", plan.trigger);
    }
}

#[test]
fn a_pass_is_kept_only_while_it_is_fresh_and_its_inputs_are_the_same() {
    let earlier = [round(1, THREE, "p p f")];
    let fresh_for = Some(Duration::from_secs(3600));
    let edited = THREE.replace("name: a", "name: a, env: { CC: clang }");
    for (age, tip, jobs, expected) in [
        (59, 1, THREE, "keep keep run"),
        (60, 1, THREE, "run run run"),
        (0, 2, THREE, "run run run"),
        (0, 1, &edited, "run keep run"),
    ] {
        let plan = plan(asked(RequestKind::Retest), tip);
        let selection =
            JobSelection { earlier: &earlier, fresh_for, ..JobSelection::plain(&plan, &SETTINGS, minute(age)) };
        assert_eq!(dispositions(selection, jobs), expected, "{age} minutes later on tip {tip}");
    }
}

#[test]
fn a_need_without_its_artifacts_runs_again() {
    let jobs = "{ name: lint, paths: [x] }, { name: build, paths: [x], artifacts: [bin] }, { name: test, needs: [lint, build] }";
    let plan = plan(asked(RequestKind::Retest), 1);
    let mut earlier = [round(1, jobs, "p p f")];
    assert_eq!(
        dispositions(JobSelection { earlier: &earlier, ..JobSelection::plain(&plan, &SETTINGS, minute(0)) }, jobs),
        "keep keep run"
    );
    earlier[0].jobs.iter_mut().for_each(|job| job.attempts[0].kept_bytes = None);
    assert_eq!(
        dispositions(JobSelection { earlier: &earlier, ..JobSelection::plain(&plan, &SETTINGS, minute(0)) }, jobs),
        "keep run run"
    );
    assert_eq!(
        dispositions(JobSelection { changed: Some(&[]), ..JobSelection::plain(&plan, &SETTINGS, minute(0)) }, jobs),
        "skip run run"
    );
}

#[test]
fn an_inspected_head_gets_no_secrets_and_no_unpinned_jenkins_job() {
    let mut jobs = parse("{ name: a }, { name: b, secrets: [KEY] }, { name: pinned }, { name: unpinned }");
    for (job, pinned) in jobs[2..].iter_mut().zip([true, false]) {
        job.jenkins = Some(crate::config::JenkinsJob { job: "legacy".into(), parameters: Default::default(), pinned });
    }
    let plan = Plan { admission: Admission::Inspected(Vec::new()), ..plan(Trigger::First, 1) };
    let entries = JobSelection::plain(&plan, &SETTINGS, minute(0)).select(&Vec::from_iter(&jobs));
    assert_eq!(
        Vec::from_iter(entries.iter().map(|entry| entry.disposition == Disposition::Run)),
        [true, false, true, false]
    );
}
