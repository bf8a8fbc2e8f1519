//! Cases as the filters of CTest, GoogleTest and Catch2. A filter may select too much, but never too little.

use indexmap::IndexSet;

use crate::model::{CaseId, Nesting};

/// A longer filter gives way to one for all tests. CMake compiles any regular expression of this length.
const LONGEST_FILTER: usize = 14_000;

/// What stands in a name for what is not known of it: bytes that were not UTF-8, or the end of a very long one.
const UNKNOWN: [char; 2] = [char::REPLACEMENT_CHARACTER, '…'];

pub fn variables(cases: &[CaseId]) -> [(&'static str, String); 3] {
    [
        ("AUTOTESTER_CTEST_INCLUDE", ctest(cases)),
        ("AUTOTESTER_GTEST_INCLUDE", gtest(cases).unwrap_or_else(|| "*".to_owned())),
        // Catch2 2 would run hidden tests for `*`.
        ("AUTOTESTER_CATCH2_INCLUDE", catch2(cases).unwrap_or_else(|| "~[.]".to_owned())),
    ]
}

/// As the result file has them, each once.
pub fn listed_names(cases: &[CaseId]) -> IndexSet<&str> {
    cases.iter().map(CaseId::listed_name).collect()
}

pub fn ctest(cases: &[CaseId]) -> String {
    let escape = |c: char| match c {
        c if UNKNOWN.contains(&c) => ".*".to_owned(),
        c if r"\^$.|?*+()[]".contains(c) => format!(r"\{c}"),
        c => c.to_string(),
    };
    let patterns = listed_names(cases).into_iter().map(|name| name.chars().map(escape).collect());
    joined(patterns, "|").map_or_else(|| ".*".to_owned(), |any| format!("^({any})$"))
}

/// Absent where all cases must run.
pub fn gtest(cases: &[CaseId]) -> Option<String> {
    // There is no escape. A colon would end the pattern, and a dash would begin those that are left out.
    let patterns = of_single_cases(cases)?.iter().map(|case| case.name.replace([':', '-'], "?").replace(UNKNOWN, "*"));
    joined(patterns, ":")
}

fn catch2(cases: &[CaseId]) -> Option<String> {
    joined(of_single_cases(cases)?.iter().flat_map(catch2_names).map(catch2_pattern), ",")
}

/// Absent if one is a whole program, in which a filter that matched nothing would pass.
fn of_single_cases(cases: &[CaseId]) -> Option<&[CaseId]> {
    cases.iter().all(|case| case.nesting != Nesting::Program).then_some(cases)
}

/// What Catch2 may call the case. Its own JUnit report has `program.class.name/section`, and any part may hold dots
/// and slashes, so each way of reading that is given.
fn catch2_names(case: &CaseId) -> impl Iterator<Item = &str> {
    let name = case.name.as_str();
    let cuts = move |mark| name.match_indices(mark).map(|(at, _)| at).filter(|_| case.nesting.is_plain());
    let starts = [0].into_iter().chain(cuts('.').map(|dot| dot + 1));
    let readings = starts.flat_map(move |start| cuts('/').chain([name.len()]).map(move |end| name.get(start..end)));
    readings.flatten().filter(|reading| !reading.trim().is_empty())
}

fn catch2_pattern(name: &str) -> String {
    let known = name.split_once(UNKNOWN).map_or_else(|| name.to_owned(), |(start, _)| format!("{start}*"));
    // Even in quotes, this start would turn the pattern into its opposite.
    let known = known.strip_prefix("exclude:").map_or(known.clone(), |rest| format!("*:{rest}"));
    let escape = |c: char| if r#"\,"[]"#.contains(c) { format!(r"\{c}") } else { c.to_string() };
    format!("\"{}\"", known.chars().map(escape).collect::<String>())
}

/// Absent if there are none, or too many.
fn joined(patterns: impl Iterator<Item = String>, separator: &str) -> Option<String> {
    let mut distinct = IndexSet::new();
    let mut length = 0;
    for pattern in patterns {
        if !distinct.contains(&pattern) {
            length += pattern.len() + separator.len();
            distinct.insert(pattern);
        }
        if length > LONGEST_FILTER {
            return None;
        }
    }
    (!distinct.is_empty()).then(|| Vec::from_iter(distinct).join(separator))
}
