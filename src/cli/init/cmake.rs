//! What a CMake project's files say of its tests, without running any of them.

use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::{DirEntry, WalkDir};

/// With a timeout for each test, one that hangs is named, and the others still run.
pub const CTEST: &str = include_str!("ctest.yaml");

pub struct CMakeProject {
    pub has_tests: bool,
    /// The options that build its tests, and are off by default.
    pub test_options: Vec<String>,
}

impl CMakeProject {
    /// `top` is the text of its `CMakeLists.txt`.
    pub fn read(dir: &Path, top: &str) -> Self {
        let enables_tests = fixed(r"(?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest\b)");
        let has_tests =
            enables_tests.is_match(top) || modules(dir).any(|module| enables_tests.is_match(&text_of(&module)));
        let mut test_options = test_options_in(top);
        // Elsewhere a subfolder with such an option is someone else's project, whose tests are not wanted.
        if !fixed(r"(?im)^\s*\w*add_(library|executable|test)\s*\(").is_match(top) && test_options.is_empty() {
            for found in fixed(r#"(?im)^\s*add_subdirectory\s*\(\s*"?([\w.-]+)"?[\s)]"#).captures_iter(top) {
                let part = dir.join(&found[1]);
                if !part.join(".git").exists() {
                    test_options.extend(test_options_in(&text_of(&part.join("CMakeLists.txt"))));
                }
            }
        }
        test_options.retain(|_| has_tests);
        test_options.sort();
        test_options.dedup();
        Self { has_tests, test_options }
    }

    /// The job as far as its build step.
    pub fn build(&self) -> String {
        let options: String = self.test_options.iter().map(|option| format!(" -D{option}=ON")).collect();
        include_str!("cmake.yaml").replace("__OPTIONS__", &options)
    }
}

/// Options such as `FOO_BUILD_TESTS`, but not `FOO_ENABLE_CUDA_TESTS`, that are not plainly on.
fn test_options_in(text: &str) -> Vec<String> {
    let name = r"(?:\w+_)?(?:build|enable|with)_(?:unit_?)?test(?:s|ing)?|[a-z0-9]+_tests";
    let option = fixed(&format!(r#"(?im)^\s*option\s*\(\s*({name})\s+"[^"]*"\s*([^\s)]*)"#));
    let is_on = |default: &str| ["ON", "TRUE", "YES", "1"].contains(&default.to_uppercase().as_str());
    let is_negative =
        |name: &str| ["NO_", "SKIP_", "DISABLE_"].iter().any(|word| name.to_uppercase().starts_with(word));
    let found = option.captures_iter(text).filter(|found| !is_on(&found[2]) && !is_negative(&found[1]));
    found.map(|found| found[1].to_owned()).collect()
}

/// The files that the top one may include. Build folders and hidden ones are left out.
fn modules(dir: &Path) -> impl Iterator<Item = PathBuf> {
    let is_source = |entry: &DirEntry| {
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let is_build = entry.file_type().is_dir() && entry.path().join("CMakeCache.txt").exists();
        !is_hidden && !is_build
    };
    let entries = WalkDir::new(dir).min_depth(1).max_depth(4).into_iter().filter_entry(is_source).flatten();
    let files = entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
    files.filter(|file| file.extension().is_some_and(|extension| extension == "cmake"))
}

fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned()
}

fn fixed(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed")
}

#[cfg(test)]
mod tests {
    use super::test_options_in;

    #[test]
    fn only_an_option_that_builds_the_plain_tests_is_turned_on() {
        let text = r#"
            option(BUILD_TESTING "Tests (all)" OFF)
            OPTION( zip_enable_unit_tests
                    "Unit tests" )
            option(FMT_TESTS "Tests" ${IS_TOP})
            option(JSON_BUILD_TESTS "On anyway" ON)
            option(BUILD_TESTS_WITH_MPI "Needs more" OFF)
            option(SKIP_TESTS "The opposite" OFF)
            # option(OLD_BUILD_TESTS "Gone" OFF)"#;
        assert_eq!(test_options_in(text), ["BUILD_TESTING", "zip_enable_unit_tests", "FMT_TESTS"]);
    }
}
