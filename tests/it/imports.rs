//! Imports follow the module table, and no files import each other in a circle. Test code is exempt.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// Each module, with those that it may use besides `model`.
const TABLE: [(&str, &str); 20] = [
    ("model", ""),
    ("system", ""),
    ("config", "system"),
    ("policy", "config"),
    ("engine", "config policy"),
    ("script", "config"),
    ("triage", ""),
    ("results", ""),
    ("view", "policy"),
    ("render", "system view"),
    ("github", "system config"),
    ("workspace", "system"),
    ("executor", "system config script"),
    ("store", "config policy engine"),
    ("runner", "system config policy engine script triage results workspace executor store"),
    ("publish", "system config policy script render github store"),
    ("bot", "system config policy engine script triage results render github workspace executor store runner publish"),
    (
        "web",
        "config policy::with_supplier_cards store view render policy::access github::Handshake github::OAuthApp github::SignInError github::UserToken bot::Handle bot::People bot::RepoHealth",
    ),
    // Without `github`, so that the stand-in cannot share the client's mistakes.
    ("demo", "config policy engine store bot web"),
    (
        "cli",
        "system config policy engine script triage results view render github workspace executor store runner publish bot web demo",
    ),
];

/// The libraries that one module keeps to itself.
const OWNERS: [(&str, &str); 3] = [("serde_yaml", "config"), ("octocrab", "github"), ("rusqlite", "store")];

const PURE: [&str; 3] = ["policy", "script", "view"];

/// What reaches files, processes, the network, the clock or chance.
const EFFECTS: &str = r"\b(std::(fs|io|net|env|process|thread|os)|tokio|reqwest|rustix|tempfile|walkdir|tracing|fastrand|uuid|Clock|Instant|SystemTime|Timestamp::now|e?print(ln)?!)";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

fn is_within(path: &str, item: &str) -> bool {
    path.strip_prefix(item).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

struct Scanner {
    /// Comments, visibilities, and test modules as rustfmt lays them out.
    exempt: Regex,
    submodule: Regex,
    token: Regex,
    effect: Regex,
}

impl Scanner {
    fn new() -> Self {
        Self {
            exempt: regex(
                r"(?m)^[ ]*//.*$|pub\(in [a-z_:]+\)|^#\[cfg\((all\()?test\b.*\n(pub\S* )?mod [a-z_]+(;| \{(?s:.*?)\n\})",
            ),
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

    /// The text of a module's file, and of all those that its `mod` lines lead to.
    fn files_below(&self, module: Module) -> Vec<(Module, String)> {
        let stem = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module.join("/"));
        let file = [stem.with_extension("rs"), stem.join("mod.rs"), stem.join("lib.rs")]
            .into_iter()
            .find(|file| file.exists());
        let text = std::fs::read_to_string(file.unwrap()).unwrap();
        let mut files = Vec::new();
        for name in self.submodule.captures_iter(&self.exempt.replace_all(&text, "")) {
            files.extend(self.files_below([&module[..], &[name[1].to_owned()]].concat()));
        }
        files.push((module, text));
        files
    }
}

#[test]
fn imports_follow_the_module_table() {
    let scanner = Scanner::new();
    let files = scanner.files_below(Module::new());
    let mut faults = Vec::new();
    for (module, text) in files.iter().filter(|(module, _)| !module.is_empty()) {
        faults.extend(scanner.faults(&Vec::from_iter(module.iter().map(String::as_str)), text));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(files.len() > 100, "only {} files were found", files.len());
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

/// A module's path from the crate's root. Outside tests, each module is one file.
type Module = Vec<String>;

/// The names that one file knows.
#[derive(Default)]
struct Scope {
    defined: BTreeSet<String>,
    /// The path behind each name that `use` brings in.
    imported: BTreeMap<String, String>,
    globs: Vec<String>,
    /// Its imports, and the paths and type names in its code.
    mentioned: BTreeSet<String>,
}

enum Meaning {
    Module(Module),
    ItemIn(Module),
}

struct Crate(BTreeMap<Module, Scope>);

impl Crate {
    fn new(files: impl IntoIterator<Item = (Module, String)>) -> Self {
        let scanner = Scanner::new();
        let string = regex(r#"'"'|"(?:[^"\\]|\\(?s:.))*""#);
        let import = regex(r"(?m)^ *(?:pub\S* )?use ([^;]+);");
        let renaming = regex(r" as (\w+)");
        // A macro that is called outside any function is taken to define its first argument.
        let definition =
            regex(r"(?m)^(?:(?:pub\S* )?(?:async |const )?(?:struct|enum|trait|type|fn|const|static) |\w+!\(\s*)(\w+)");
        let scope_of = |text: &str| {
            let code = scanner.exempt.replace_all(text, "");
            let mut scope = Scope::default();
            scope.defined.extend(definition.captures_iter(&code).map(|item| item[1].to_owned()));
            for statement in import.captures_iter(&code) {
                for path in scanner.paths(&renaming.replace_all(&statement[1], "::as::$1")) {
                    scope.add_import(&path);
                }
            }
            let rest = import.replace_all(&code, "");
            let paths = scanner.paths(&string.replace_all(&rest, "")).into_iter();
            scope.mentioned.extend(paths.filter(|path| path.contains("::") || path.starts_with(char::is_uppercase)));
            scope
        };
        Self(files.into_iter().map(|(module, text)| (module, scope_of(&text))).collect())
    }

    /// What a path means in the file `from`. Nothing for what other crates define.
    fn resolve(&self, from: &Module, path: &str, asked: &mut BTreeSet<(Module, String)>) -> Option<Meaning> {
        let mut module = from.clone();
        for name in path.split("::") {
            module = match name {
                "crate" => Module::new(),
                "self" => module,
                "super" => module.split_last()?.1.to_vec(),
                _ => match self.look_up(&module, name, asked)? {
                    Meaning::Module(inner) => inner,
                    item => return Some(item),
                },
            };
        }
        Some(Meaning::Module(module))
    }

    /// Follows re-exports and globs to the definition. `asked` ends the search where globs lead back.
    fn look_up(&self, module: &Module, name: &str, asked: &mut BTreeSet<(Module, String)>) -> Option<Meaning> {
        let child = [&module[..], &[name.to_owned()]].concat();
        let scope = self.0.get(module)?;
        if self.0.contains_key(&child) {
            Some(Meaning::Module(child))
        } else if scope.defined.contains(name) {
            Some(Meaning::ItemIn(module.clone()))
        } else if !asked.insert((module.clone(), name.to_owned())) {
            None
        } else if let Some(path) = scope.imported.get(name) {
            self.resolve(module, path, asked)
        } else {
            scope.globs.iter().find_map(|glob| self.resolve(module, &format!("{glob}::{name}"), asked))
        }
    }

    /// The other files of its top-level module that define what a file names.
    fn files_used_by(&self, file: &Module) -> BTreeSet<Module> {
        let meanings = self.0[file].mentioned.iter().filter_map(|path| self.resolve(file, path, &mut BTreeSet::new()));
        let used = meanings.map(|(Meaning::Module(used) | Meaning::ItemIn(used))| used);
        used.filter(|used| used != file && used.first() == file.first()).collect()
    }

    /// Each group of files of which every one leads to all the others.
    fn circles(&self) -> BTreeSet<Vec<String>> {
        let uses = BTreeMap::from_iter(self.0.keys().map(|file| (file, self.files_used_by(file))));
        let reached_from = |start: &Module| {
            let mut reached = BTreeSet::new();
            let mut waiting = Vec::from_iter(&uses[start]);
            while let Some(file) = waiting.pop() {
                if reached.insert(file) {
                    waiting.extend(&uses[file]);
                }
            }
            reached
        };
        let reached = BTreeMap::from_iter(self.0.keys().map(|file| (file, reached_from(file))));
        let circle_of = |file: &Module| {
            let leading_back = reached[file].iter().filter(|other| reached[**other].contains(file));
            Vec::from_iter(leading_back.map(|other| other.join("::")))
        };
        self.0.keys().map(circle_of).filter(|circle| !circle.is_empty()).collect()
    }
}

impl Scope {
    /// `a as b` is given as `a::as::b`.
    fn add_import(&mut self, path: &str) {
        if let Some(glob) = path.strip_suffix("::*") {
            self.globs.push(glob.to_owned());
            return;
        }
        let (path, renamed) = path.split_once("::as::").map_or((path, None), |(path, name)| (path, Some(name)));
        let path = path.trim_end_matches("::self");
        let name = renamed.or(path.rsplit("::").next()).unwrap();
        self.imported.insert(name.to_owned(), path.to_owned());
        self.mentioned.insert(path.to_owned());
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = Crate::new(Scanner::new().files_below(Module::new())).circles();
    let circles = Vec::from_iter(circles.iter().map(|circle| circle.join(", ")));
    assert!(circles.is_empty(), "these files import each other:\n{}", circles.join("\n"));
}

#[test]
fn each_kind_of_circle_is_found() {
    let circles = |parent: &str, first: &str, second: &str| {
        let files = [("", ""), ("m", parent), ("m a", first), ("m b", second)];
        let files = files.map(|(module, code)| (module.split_whitespace().map(Into::into).collect(), code.to_owned()));
        Vec::from_iter(Crate::new(files).circles().iter().map(|circle| circle.join(" "))).join(", ")
    };
    let a_uses_b = "use super::b::B;\npub struct A;";
    for (parent, second, expected) in [
        ("", "use super::a::A;", "m::a m::b"),
        ("", "fn f() { crate::m::a::A::new() }", "m::a m::b"),
        ("pub use a::A;", "use super::{A as Other, b};", "m::a m::b"),
        ("pub use self::a::A as Renamed;", "use crate::m::Renamed;", "m::a m::b"),
        ("pub use a::*;\npub use b::*;", "use super::*;\nfn f(a: A) {}", "m::a m::b"),
        ("pub struct M;\nfn f() { a::A }", "use super::M;", "m m::a m::b"),
        ("pub use a::A;\npub use b::B;", "", ""),
        ("pub use a::*;", "use super::*;\n/// Like [`super::A`].\nconst TEXT: &str = \"A\";", ""),
        ("", "#[cfg(test)]\nmod tests {\n    use crate::m::a::A;\n}", ""),
    ] {
        assert_eq!(circles(parent, a_uses_b, &format!("pub struct B;\n{second}")), expected, "{parent}\n{second}");
    }
}
