//! What `init` finds out about a project, and the files that suit it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{bail, ensure};
use regex::Regex;
use serde_json::json;

pub enum Project {
    CMake { has_tests: bool },
    Cargo { rustup: Option<Rustup> },
    Make { test_target: Option<&'static str> },
}

/// A job has a home of its own, so it must be told where these are.
pub struct Rustup {
    toolchains: PathBuf,
    programs: PathBuf,
}

impl Project {
    /// Make comes last, since the others often have a Makefile for convenience.
    pub fn detect(dir: &Path) -> anyhow::Result<Self> {
        ensure!(dir.is_dir(), "{} is not a folder", dir.display());
        let read = |name| std::fs::read(dir.join(name)).ok().map(|it| encoding_rs::UTF_8.decode(&it).0.into_owned());
        let has = |text: &str, pattern: &str| Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text));
        if let Some(text) = read("CMakeLists.txt") {
            Ok(Self::CMake { has_tests: has(&text, r"(?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest\b)") })
        } else if dir.join("Cargo.toml").exists() {
            Ok(Self::Cargo { rustup: Rustup::find() })
        } else if let Some(text) = ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(read) {
            let is_target = |target: &&str| has(&text, &format!(r"(?m)^([\w.-]+ +)*{target}( +[\w.-]+)* *:([^=]|$)"));
            Ok(Self::Make { test_target: ["check", "test"].into_iter().find(is_target) })
        } else {
            bail!("{} has no CMakeLists.txt, Cargo.toml or Makefile; run init at the project's root", dir.display())
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::CMake { .. } => "CMake",
            Self::Cargo { .. } => "Cargo",
            Self::Make { .. } => "Make",
        }
    }

    pub fn jobs(&self) -> String {
        let jobs = match self {
            Self::CMake { has_tests: true } => [include_str!("cmake.yaml"), CTEST].concat(),
            Self::CMake { has_tests: false } => [include_str!("cmake.yaml"), &commented(CTEST)].concat(),
            Self::Cargo { rustup } => {
                let env =
                    rustup.iter().map(|rustup| format!("    env: {{ RUSTUP_HOME: {} }}\n", quoted(&rustup.toolchains)));
                include_str!("cargo.yaml").to_owned() + &env.collect::<String>()
            }
            Self::Make { test_target } => {
                let step = format!("      - {{ name: test, run: make {} }}\n", test_target.unwrap_or("check"));
                include_str!("make.yaml").to_owned() + &if test_target.is_some() { step } else { commented(&step) }
            }
        };
        format!("# What runs for each pull request. `autotester check` on this file lists the jobs.\n{jobs}")
    }

    pub fn settings(&self, remote: Option<&Remote>) -> String {
        let name = remote.map_or("OWNER/NAME", |remote| &remote.name);
        // A name that starts with a digit gives no good prefix for variables.
        let is_odd = !crate::config::alias_of(name).as_str().starts_with(char::is_alphabetic);
        let binds = match self {
            Self::Cargo { rustup: Some(it) } => format!("{}, {}", quoted(&it.toolchains), quoted(&it.programs)),
            _ => String::new(),
        };
        format!(
            include_str!("settings.yaml.in"),
            api_url = remote.and_then(|remote| remote.api_url.as_deref()).unwrap_or("https://api.github.com"),
            name = name,
            alias = if is_odd { "\n    alias: REPO" } else { "" },
            network = matches!(self, Self::Cargo { .. }),
            binds = binds,
        )
    }
}

const CTEST: &str = "      - name: test
        run: ctest --test-dir build --output-on-failure --output-junit junit.xml
    results: [{ format: junit, path: build/junit.xml }]
";

fn commented(lines: &str) -> String {
    let lines: String = lines.lines().map(|line| format!("#{line}\n")).collect();
    format!("# No tests were found. Once there are some:\n{lines}")
}

/// A JSON string is a YAML string too.
fn quoted(path: &Path) -> String {
    json!(path.to_string_lossy()).to_string()
}

impl Rustup {
    fn find() -> Option<Self> {
        let home = |variable, usual| {
            std::env::var_os(variable).map(PathBuf::from).or(std::env::home_dir().map(|home| home.join(usual)))
        };
        let toolchains = home("RUSTUP_HOME", ".rustup")?;
        let programs = home("CARGO_HOME", ".cargo")?.join("bin");
        (toolchains.is_dir() && programs.is_dir()).then_some(Self { toolchains, programs })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Remote {
    name: String,
    /// Absent for github.com.
    api_url: Option<String>,
}

impl Remote {
    /// In a fork's clone, pull requests go to `upstream`.
    pub fn of(dir: &Path) -> Option<Self> {
        let git = |args: &[&str]| {
            String::from_utf8(Command::new("git").arg("-C").arg(dir).args(args).output().ok()?.stdout).ok()
        };
        let listed = git(&["remote"])?;
        let mut remotes = ["upstream", "origin"].into_iter().chain(listed.lines());
        remotes.find_map(|remote| Self::parse(git(&["remote", "get-url", "--", remote])?.trim()))
    }

    fn parse(url: &str) -> Option<Self> {
        let pattern = r"^(?:(\w+)://)?(?:[^/]*@)?([\w.-]+)(:\d+)?[:/]([\w-]+/[\w.-]+?)(?:\.git)?/?$";
        let parts = Regex::new(pattern).expect("the pattern is fixed").captures(url).filter(|_| url.contains(':'))?;
        let part = |index| parts.get(index).map_or("", |part| part.as_str());
        let scheme = part(1);
        let host = part(2);
        let port = part(3);
        // A host without a dot, or one such as `github.com-work`, is an alias in the user's SSH settings.
        let is_public = host.contains("github.com") || !host.contains('.') && !scheme.starts_with("http");
        let origin =
            if scheme.starts_with("http") { format!("{scheme}://{host}{port}") } else { format!("https://{host}") };
        Some(Self { name: part(4).to_owned(), api_url: (!is_public).then(|| format!("{origin}/api/v3")) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_gives_the_name_and_the_api() {
        for (url, api_url) in [
            ("https://github.com/example/ker.nels.git", None),
            ("https://bot:token@github.com/example/ker.nels/", None),
            ("git@github.com:example/ker.nels.git", None),
            ("work:example/ker.nels", None),
            ("ssh://git@git.example.org:2222/example/ker.nels.git", Some("https://git.example.org/api/v3")),
            ("https://git.example.org:8443/example/ker.nels", Some("https://git.example.org:8443/api/v3")),
        ] {
            let expected = Remote { name: "example/ker.nels".to_owned(), api_url: api_url.map(str::to_owned) };
            assert_eq!(Remote::parse(url), Some(expected), "{url}");
        }
        for local in ["/srv/git/kernels.git", "../example/kernels", "file:///srv/example/kernels"] {
            assert_eq!(Remote::parse(local), None, "{local}");
        }
    }
}
