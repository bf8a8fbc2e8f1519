//! The set of rules in force.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::Context;

use super::rule::{Pattern, Role, Rule};
use super::words::Words;
use super::{failed_target, markers, rule_file};

/// The first rule that matches a line wins, so the particular comes before the general.
const BUILT_IN: [(&str, &str); 7] = [
    ("sanitizers.rules", include_str!("rules/sanitizers.rules")),
    ("frame.rules", include_str!("rules/frame.rules")),
    ("tests.rules", include_str!("rules/tests.rules")),
    ("machine.rules", include_str!("rules/machine.rules")),
    ("runtime.rules", include_str!("rules/runtime.rules")),
    ("build.rules", include_str!("rules/build.rules")),
    ("general.rules", include_str!("rules/general.rules")),
];

/// Some of the rules, found by their words.
pub struct Index {
    pub words: Words,
    /// Tried on every line.
    pub wordless: Vec<usize>,
}

/// Stand in the place of a rule's number, after all of them, for the lines that code of their own reads.
pub const MARKER: usize = usize::MAX;
pub const TARGET: usize = usize::MAX - 1;

impl Index {
    fn new(rules: &[Rule], wanted: impl Fn(Role) -> bool, more_words: &[(&str, usize)]) -> Self {
        let rules = rules.iter().enumerate().filter(|(_, rule)| wanted(rule.role));
        let words = rules.clone().flat_map(|(id, rule)| rule.words.iter().map(move |word| (word.as_str(), id)));
        let wordless = rules.filter(|(_, rule)| rule.words.is_empty()).map(|(id, _)| id).collect();
        Self { words: Words::new(words.chain(more_words.iter().copied())), wordless }
    }
}

pub struct RuleSet {
    pub rules: Vec<Rule>,
    /// Without the `ignore` rules, which matter only once another rule has matched.
    pub for_scan: Index,
    pub for_excerpt: Index,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Rules(pub(super) Arc<RuleSet>);

impl Rules {
    pub fn built_in() -> Self {
        static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::before_built_in(Vec::new()));
        RULES.clone()
    }

    /// The operator's rules, then the built-in ones.
    pub fn load(operator_files: &[PathBuf]) -> anyhow::Result<Self> {
        let mut rules = Vec::new();
        for file in operator_files {
            let bytes = std::fs::read(file).with_context(|| format!("cannot read rules from {}", file.display()))?;
            let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
            anyhow::ensure!(!malformed, "{}: not UTF-8 text; save it as UTF-8", file.display());
            rules.extend(rule_file::parse(&file.display().to_string(), &text, Pattern::checked)?);
        }
        Ok(if rules.is_empty() { Self::built_in() } else { Self::before_built_in(rules) })
    }

    fn before_built_in(mut rules: Vec<Rule>) -> Self {
        for (name, text) in BUILT_IN {
            let parsed = rule_file::parse(name, text, |source| Ok(Pattern::unchecked(source)));
            rules.extend(parsed.expect("the built-in rules are well formed"));
        }
        let markers = markers::WORDS.map(|word| (word, MARKER));
        let targets = failed_target::WORDS.map(|word| (word, TARGET));
        let is_scanned = |role| matches!(role, Role::Cause(_) | Role::Passed | Role::Failed);
        let for_scan = Index::new(&rules, is_scanned, &[&markers[..], &targets].concat());
        let for_excerpt = Index::new(&rules, |role| role != Role::Passed, &[]);
        Self(Arc::new(RuleSet { rules, for_scan, for_excerpt }))
    }
}

impl std::fmt::Debug for Rules {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} rules", self.0.rules.len())
    }
}

#[test]
fn built_in_rules_pass_the_checks_of_an_operators_file() {
    for (name, text) in BUILT_IN {
        assert!(!rule_file::parse(name, text, Pattern::checked).unwrap().is_empty());
    }
    assert!(Rules::built_in().0.for_scan.wordless.is_empty(), "a rule without words slows every log");
}
