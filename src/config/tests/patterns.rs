//! Patterns over paths and labels, and placeholders as other tools write them.

use super::{assert_faults, jobs_at};
use crate::config::{Job, SiteSettings};

fn job(keys: &str) -> Job {
    let text = format!("jobs:\n- name: a\n  steps: make\n  {keys}");
    jobs_at(&text, SiteSettings::Unknown).unwrap_or_else(|error| panic!("{error}")).remove(0)
}

#[test]
fn path_patterns_match_as_the_manual_says() {
    let mut wrong = Vec::new();
    for (pattern, matched, unmatched) in [
        ("**.c", "a.c src/solver/cg.c", "a.h src/a.cc"),
        ("src/**.c", "src/a.c src/solver/cg.c", "a.c lib/src/a.c"),
        ("src**", "src src2 src/solver/cg.c srcs/a", "lib/src"),
        ("a**b/c", "ab/c a/b/c a1/2/3b/c", "a/bc"),
        ("a**/b", "a/b a1/2/b", "ab"),
        ("src/***.c", "src/a/b.c", "src/a/b.h"),
        ("**.{c,h}", "a/b.c a/b/c.h", "a/b.o"),
        ("{**.c,docs/**}", "a/b.c docs/a/b", "a/b.h"),
        ("src/{**,x}", "src/a/b", "lib/a"),
        ("{**/a,b}", "a x/y/a b", "xa x/b"),
        ("a/**/b", "a/b a/x/y/b", "a/xb"),
        ("*.md", "a.md", "docs/a.md"),
        (r"a\**", "a* a*b", "a*/b ab"),
        ("a[**]b", "a*b", "a/b axb"),
        ("{src/,include/}", "src/a/b.c include/a.h", "docs/a"),
        ("{src/,lib/}a.c", "src/a.c", "src/x/a.c"),
        ("Makefile{,.am}", "Makefile Makefile.am", "Makefile.in"),
        (".", "a src/a.c", ""),
        ("src/.", "src/a/b.c", "a"),
        ("src//./a.c", "src/a.c", "a.c"),
    ] {
        let paths = job(&format!("paths: '{pattern}'")).paths;
        let missed = matched.split(' ').filter(|path| !paths.matches(path));
        let extra = unmatched.split_whitespace().filter(|path| paths.matches(path));
        wrong.extend(missed.chain(extra).map(|path| format!("{pattern} on {path}")));
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn a_placeholder_may_be_written_as_in_github_actions() {
    let step = r"${{ cc }} ${{cc}} ${{ matrix.cc }} ${{ matrix.cc.std }} ${{{cc}}} \${{cc}} $\{{cc}}";
    let job = job(&format!("matrix: {{ cc: [{{ name: gcc, std: c17, m: [a, b] }}] }}\n  setup: '{step}'"));
    assert_eq!(job.setup.unwrap(), r"gcc gcc gcc c17 ${gcc} \$gcc ${{cc}}");
}

#[test]
fn a_list_is_spliced_in_with_a_dollar_too() {
    assert_eq!(job("matrix: { cc: [{ name: gcc, m: [a, b] }] }\n  cache: ['${{ matrix.cc.m }}']").cache, ["a", "b"]);
}

#[test]
fn an_axis_named_matrix_keeps_its_fields() {
    let job = job("matrix: { matrix: [{ name: dense, cc: own }], cc: [gcc] }\n  setup: '{{matrix.cc}}'");
    assert_eq!(job.setup.unwrap(), "own");
}

#[test]
fn labels_and_history_come_from_defaults_and_placeholders() {
    let text = "defaults: { steps: make, labels: ['test-*'], history: true }
jobs:
  - { name: default }
  - { name: none, labels: [], history: false }
  - { name: all, labels: ~, history: ~ }
  - { name: cell, matrix: { b: [{ name: CUDA, more: [gpu/*], deep: yes }] }, labels: ['{{b}}', '{{b.more}}'],
      history: '{{b.deep}}' }";
    let seen = |job: &Job| {
        let labels = ["Test-GPU", "test-a/b", "cuda", "gpu/a100", "docs"].into_iter();
        (Vec::from_iter(labels.filter(|label| job.sees(&(*label).into()))).join(" "), job.history)
    };
    let jobs = jobs_at(text, SiteSettings::Unknown).unwrap();
    let expected = [
        ("Test-GPU test-a/b", true),
        ("", false),
        ("Test-GPU test-a/b cuda gpu/a100 docs", false),
        ("cuda gpu/a100", true),
    ];
    assert_eq!(Vec::from_iter(jobs.iter().map(seen)), expected.map(|(labels, history)| (labels.to_owned(), history)));
}

#[test]
fn a_label_with_brackets_matches_its_own_name() {
    let job = job("labels: ['[GPU] slow']");
    assert!(job.sees(&"[gpu] slow".into()));
    assert!(!job.sees(&"[cpu] slow".into()));
}

#[test]
fn a_wrong_pattern_gets_its_line_and_cause() {
    let cases = [
        "labels: ['Test-['] #! unclosed character class",
        "labels: ['{a,b'] #! unclosed alternate group",
        "labels: ['!skip'] #! cannot be negated",
        "labels: { a: b } #! expected text",
        "labels: ['{{gpu}}'] #! unknown placeholder",
        "history: full #! true or false",
        "paths: ['**.{c'] #! '**.{c'",
        "matrix: { cc: a }\n  setup: '${{ secrets.KEY }}' #! unknown placeholder `secrets.KEY`",
    ];
    let cases = cases.map(|case| format!("jobs:\n- name: a\n  steps: make\n  {case}"));
    assert_faults(&cases, |text| jobs_at(text, SiteSettings::Unknown));
}

#[test]
fn keys_that_are_not_used_leave_no_trace_in_a_stored_job() {
    let stored = |keys| serde_json::to_string(&job(keys)).unwrap();
    let plain = stored("results: { format: junit, path: a.xml }");
    assert!(!["labels", "history", "inherited"].iter().any(|key| plain.contains(key)), "{plain}");
    let keys = "labels: []\n  history: true\n  results: { format: junit, path: a.xml, inherited: true }";
    assert_eq!(serde_json::from_str::<Job>(&stored(keys)).unwrap(), job(keys));
}

#[test]
fn a_pattern_knows_the_folders_that_may_hold_its_matches() {
    for (pattern, named, crossed, others) in [
        ("*.xml", "", "", "a a.xml"),
        ("a/b*/c", "a a/b a/bx", "", "b a/c a/b/c"),
        ("a/**/c", "a", "a/b a/b/c", "ab b/a"),
        ("a/x**.c", "a", "a/x a/xy/z", "a/y"),
        ("{a,b}/c", "a b", "", "c a/c"),
        ("x/{a/b,c}/d", "x", "x/a x/a/b x/c", "y"),
        ("**.c", "", "a a/b", ""),
    ] {
        let paths = job(&format!("logs: '{pattern}'")).logs;
        let answers = |folder| (paths.names_folder(folder), paths.may_match_within(folder));
        for (folders, expected) in [(named, (true, true)), (crossed, (false, true)), (others, (false, false))] {
            folders.split_whitespace().for_each(|it| assert_eq!(answers(it), expected, "{pattern} on {it}"));
        }
    }
    for (pattern, covers) in [("ext/", true), ("ext/lib", true), ("e**", true), ("ext/*", false), ("ext/lib/*", false)]
    {
        assert_eq!(job(&format!("paths: '{pattern}'")).paths.matches_all_within("ext/lib"), covers, "{pattern}");
    }
}
