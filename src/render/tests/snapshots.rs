//! The whole text of every case, as the built-in templates give it.

use super::cases::{self, Case};
use crate::render::{PullView, Templates};

fn all<T>(cases: Vec<Case<T>>, render: impl Fn(T) -> String) -> String {
    let texts = cases.into_iter().map(|case| format!("======== {} ========\n{}\n", case.name, render(case.sample)));
    Vec::from_iter(texts).join("\n")
}

#[test]
fn comments() {
    let templates = Templates::load(None).unwrap();
    for (name, cases) in cases::comments() {
        insta::assert_snapshot!(name, all(cases, |pull| templates.comment(pull.with_facts(PullView::new))));
    }
}

#[test]
fn notices() {
    let templates = Templates::load(None).unwrap();
    insta::assert_snapshot!(all(cases::notices(), |view| templates.notice(&view)));
}

#[test]
fn replies() {
    let templates = Templates::load(None).unwrap();
    insta::assert_snapshot!(all(cases::replies(), |view| templates.reply(&view)));
}

#[test]
fn issues() {
    let templates = Templates::load(None).unwrap();
    insta::assert_snapshot!(all(cases::issues(), |view| templates.issue(view)));
}
