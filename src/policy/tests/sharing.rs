//! The identities of jobs that read less than the whole tree, and which of their earlier passes are kept.

use super::*;

const IGNORING: &str = "{ name: a, paths_ignore: [docs, '*.md'] }";

/// With what `IGNORING` reads of a tree whose files are each given as `MODE CONTENT PATH`.
fn code_with(files: &[&str]) -> Code {
    let file = |line: &&str| {
        let (version, path) = line.rsplit_once(' ').unwrap();
        TreeFile { path: path.into(), version: version.into(), may_hold_files: !version.starts_with("100") }
    };
    let mut code = code(1);
    let part = tree_part(&code.sources.tree, &Vec::from_iter(files.iter().map(file)), &parse(IGNORING)[0].paths_ignore);
    code.sources.parts.push(part);
    code
}

fn identity(job: &str, code: &Code) -> Inputs {
    cards(&[&parse(job)[0]], &SETTINGS, code).remove(0).inputs
}

fn is_kept(plan: &Plan, jobs: &str, earlier: Round, changed: Option<&[String]>) -> Vec<bool> {
    let selection = JobSelection { earlier: &[earlier], changed, ..JobSelection::plain(plan, &SETTINGS, minute(1)) };
    selection.select(&Vec::from_iter(&parse(jobs))).iter().map(|it| it.disposition.kept_from().is_some()).collect()
}

/// Identities are stored. If this fails, those passes have stopped counting.
#[test]
fn these_identities_never_change() {
    let identities =
        [identity(IGNORING, &code_with(&["100644 1 a.c"])), identity("{ name: a, checkout: false }", &code(1))];
    assert_eq!(
        identities.each_ref().map(Inputs::as_str),
        ["34c9dc3a85869fe75f7c7bbd1416d867", "1a7ca978b2f418d0dabe6af29396d775"]
    );
}

#[test]
fn names_modes_and_contents_count_unless_all_at_their_path_is_ignored() {
    let plain = identity(IGNORING, &code_with(&["100644 1 a.c"]));
    for ignored in ["100644 2 a.md", "100755 2 docs/make", "120000 2 docs", "160000 2 docs/theme"] {
        assert_eq!(identity(IGNORING, &code_with(&["100644 1 a.c", ignored])), plain, "{ignored}");
    }
    for files in [&["100644 2 a.c"][..], &["100755 1 a.c"], &["100644 1 b.c"], &["100644 1 a.c", "160000 2 a.md"]] {
        assert_ne!(identity(IGNORING, &code_with(files)), plain, "{files:?}");
    }
}

#[test]
fn a_pass_that_an_older_release_stored_for_the_whole_tree_is_kept() {
    let plan = Plan { basis: Basis::Ready(Box::new(code_with(&["100644 1 a.c"]))), ..plan(Trigger::Retry, 1) };
    assert_eq!(is_kept(&plan, IGNORING, round(1, IGNORING, "p"), None), [true]);
}

#[test]
fn an_outsiders_head_keeps_no_pass_that_rests_on_secrets() {
    let jobs = "{ name: fetch, secrets: [KEY], artifacts: [sdk], paths: [sdk] },
                { name: build, needs: [fetch], artifacts: [lib] }, { name: lint }";
    let plan = Plan { admission: Admission::Inspected(Vec::new()), ..plan(Trigger::First, 1) };
    assert_eq!(is_kept(&plan, jobs, round(1, jobs, "p p p"), Some(&["a.c".into()])), [false, false, true]);
}
