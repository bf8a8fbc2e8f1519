//! Imports follow the module table. Test code is exempt.

use std::path::Path;

use regex::Regex;

/// Each module, with those that it may use besides `model`.
const TABLE: [(&str, &str); 18] = [
    ("model", ""),
    ("system", ""),
    ("config", "system"),
    ("policy", "config"),
    ("script", "config"),
    ("triage", ""),
    ("results", ""),
    ("render", "system"),
    ("github", "system config"),
    ("workspace", "system"),
    ("executor", "system config script"),
    ("store", ""),
    ("runner", "config policy script triage results workspace executor store"),
    ("publish", "script render github store"),
    ("bot", "config policy script triage results render github workspace executor store runner publish"),
    ("web", "config policy::flaky_cases store render bot::Handle bot::RepoHealth"),
    // Without `github`, so that the stand-in cannot share the client's mistakes.
    ("demo", "config bot web"),
    ("cli", "config policy script triage results render github workspace executor store runner publish bot web demo"),
];

/// The libraries that one module keeps to itself.
const OWNERS: [(&str, &str); 3] = [("serde_yaml", "config"), ("octocrab", "github"), ("rusqlite", "store")];

const PURE: [&str; 2] = ["policy", "script"];

/// What reaches files, processes, the network, the clock or chance.
const EFFECTS: &str = r"\b(std::(fs|io|net|env|process|thread|os)|tokio|reqwest|rustix|tempfile|walkdir|tracing|fastrand|uuid|Clock|Instant|SystemTime|Timestamp::now|e?print(ln)?!)";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

struct Scanner {
    /// Comments, and test modules as rustfmt lays them out.
    exempt: Regex,
    submodule: Regex,
    token: Regex,
    effect: Regex,
}

impl Scanner {
    fn new() -> Self {
        Self {
            exempt: regex(r"(?m)^[ ]*//.*$|^#\[cfg\((all\()?test\b.*\n(pub\S* )?mod [a-z_]+(;| \{(?s:.*?)\n\})"),
            submodule: regex(r"(?m)^(?:pub\S* )?mod ([a-z0-9_]+);"),
            token: regex(r"(?-u)(\w+::)+\{|(\w+::)*(\w+!?|\*)|[{}]"),
            effect: regex(&format!("(?-u){EFFECTS}")),
        }
    }

    /// Every path in the code, with groups spelled out: `a::{b, c}` gives `a::b` and `a::c`.
    fn paths(&self, code: &str) -> Vec<String> {
        let (mut groups, mut paths) = (Vec::new(), Vec::new());
        for token in self.token.find_iter(code).map(|token| token.as_str()) {
            match token.strip_suffix('{') {
                Some(prefix) if !prefix.is_empty() => groups.push(prefix),
                Some(_) => {}
                None if token == "}" => drop(groups.pop()),
                None => paths.push(groups.concat() + token),
            }
        }
        paths
    }

    /// What is wrong with the code of the module at `place`, such as `["bot", "sweep"]`.
    fn faults(&self, place: &[&str], text: &str) -> Vec<String> {
        let module = place[0];
        let Some((_, allowed)) = TABLE.iter().find(|(name, _)| *name == module) else {
            return vec![format!("the table has no module {module}")];
        };
        let is_within = |path: &str, item: &str| {
            path.strip_prefix(item).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
        };
        let to_the_root = "super::".repeat(place.len());
        let is_forbidden = |path: &String| match path.strip_prefix("crate::").or(path.strip_prefix(&to_the_root)) {
            Some(path) => !allowed.split_whitespace().chain(["model", module]).any(|item| is_within(path, item)),
            None => OWNERS
                .iter()
                .any(|(library, owner)| module != *owner && path.starts_with(library) && path.contains("::")),
        };
        let is_impure =
            |path: &String| PURE.contains(&module) && path.contains([':', '!']) && self.effect.is_match(path);
        let paths = self.paths(&self.exempt.replace_all(text, "")).into_iter();
        paths
            .filter(|path| is_forbidden(path) || is_impure(path))
            .map(|path| format!("{} uses {path}", place.join("::")))
            .collect()
    }

    /// Follows the `mod` lines down from `place`, and returns how many files it has read.
    fn walk(&self, place: &[&str], faults: &mut Vec<String>) -> usize {
        let stem = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(place.join("/"));
        let file = [stem.with_extension("rs"), stem.join("mod.rs"), stem.join("lib.rs")]
            .into_iter()
            .find(|file| file.exists());
        let text = std::fs::read_to_string(file.unwrap()).unwrap();
        if !place.is_empty() {
            faults.extend(self.faults(place, &text));
        }
        let code = self.exempt.replace_all(&text, "");
        let below = self.submodule.captures_iter(&code).map(|name| self.walk(&[place, &[&name[1]]].concat(), faults));
        1 + below.sum::<usize>()
    }
}

#[test]
fn imports_follow_the_module_table() {
    let mut faults = Vec::new();
    let files = Scanner::new().walk(&[], &mut faults);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(files > 100, "only {files} files were found");
}

#[test]
fn each_kind_of_wrong_import_is_found() {
    let scanner = Scanner::new();
    for (place, code, expected) in [
        ("policy", "use crate::store::Store;", "policy uses crate::store::Store"),
        ("runner", "use crate::{\n  policy::{a, b},\n  github::GitHub,\n};", "runner uses crate::github::GitHub"),
        ("render", "fn f() { crate::config::load() }", "render uses crate::config::load"),
        ("store::rounds", "use super::super::bot;", "store::rounds uses super::super::bot"),
        ("web", "use crate::bot::{Handle, Parts};", "web uses crate::bot::Parts"),
        ("demo", "use crate::github::*;", "demo uses crate::github::*"),
        ("cli", "serde_yaml::from_str(text)", "cli uses serde_yaml::from_str"),
        ("bot", "use rusqlite::Connection;", "bot uses rusqlite::Connection"),
        ("script", "use std::{fmt, fs};", "script uses std::fs"),
        ("policy", "let now = Timestamp::now();", "policy uses Timestamp::now"),
        ("model", "#[cfg(test)]\nmod tests {\n    use crate::bot;\n}\nuse crate::cli;", "model uses crate::cli"),
        ("plugins", "", "the table has no module plugins"),
    ] {
        assert_eq!(scanner.faults(&Vec::from_iter(place.split("::")), code), [expected]);
    }
}
