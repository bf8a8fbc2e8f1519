//! What `init` finds out about a project, and the files that suit it.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use regex::Regex;
use serde_json::json;

use super::cmake::{CMakeProject, CTEST};
use crate::cli::remote::Remote;

pub enum Project {
    CMake(CMakeProject),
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
            Ok(Self::CMake(CMakeProject::read(dir, &text)))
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
            Self::CMake(_) => "CMake",
            Self::Cargo { .. } => "Cargo",
            Self::Make { .. } => "Make",
        }
    }

    /// The job file for the project in `dir`.
    pub fn jobs(&self, dir: &Path) -> String {
        let jobs = match self {
            Self::CMake(cmake) if cmake.has_tests => cmake.build() + CTEST,
            Self::CMake(cmake) => cmake.build() + &commented(CTEST),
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
        let submodules = if dir.join(".gitmodules").exists() { "    submodules: true\n" } else { "" };
        let jobs = jobs.replacen("    steps:\n", &format!("{submodules}    steps:\n"), 1);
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
