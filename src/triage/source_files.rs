//! Tells the project's files from its libraries', and gives each one spelling.

use std::sync::LazyLock;

use regex::Regex;

use super::text::fixed_text;

static OUTSIDE_CHECKOUT: LazyLock<Regex> = LazyLock::new(|| {
    fixed_text(concat!(
        // Where systems and sites install software, and a job's dependencies
        r"^/(?:usr|opt|lib|lib64|nix|sw|soft|cvmfs|Library|Applications)/|^(?:/.*|\.\..*)/deps/",
        r"|/(?:include/c\+\+|lib/gcc|lib/clang|spack|share/cmake-[\d.]+|lib/cmake|lib/python[\d.]+)/",
        // The sources of run-time libraries, as debugging information names them
        r"|(?:^|/)(?:libsanitizer|compiler-rt|libgfortran|libgomp|libstdc\+\+-v3|sysdeps|csu|nptl)/",
        r"|^\./(?:stdlib|assert|malloc|signal|string|libio|stdio-common|debug|elf)/|^<",
        // Valgrind gives no folders.
        r"|^(?:vg_\w+\.c|[a-z]+_intercepts\.c|(?:stl_\w+|new_allocator|alloc_traits|unique_ptr|shared_ptr\w*)\.h|\w+\.tcc)$",
    ))
});

/// What a project brings along, fetches or installs.
static BUNDLED: LazyLock<Regex> = LazyLock::new(|| {
    fixed_text(
        r"(?:^|/)(?:_?deps|extern|externals?|third[_-]?party\w*|3rdparty|vendor|subprojects|[\w.-]*install|googletest)/",
    )
});

/// CMake keeps the object of `dir/a.c` in `CMakeFiles/TARGET.dir/dir/`, and writes `..` as `__` there.
static OBJECT: LazyLock<Regex> = LazyLock::new(|| fixed_text(r"^(.*?)CMakeFiles/[^/]+\.dir/(.+)\.o$"));

/// By the path alone, since a log is all that triage has.
pub fn is_own(file: &str) -> bool {
    !OUTSIDE_CHECKOUT.is_match(file) && !BUNDLED.is_match(file)
}

/// Without `.` and `..`. ccache and Meson name a project's file from the build folder, which lies in the checkout,
/// so the steps up from there lead to its top. A file outside keeps them, and so never passes for the project's.
pub fn tidy(file: &str) -> String {
    let source = OBJECT.captures(file).map(|parts| [&parts[1], &parts[2].replace("__/", "../")].concat());
    let file = source.as_deref().unwrap_or(file);
    let mut parts = Vec::new();
    for part in file.split('/').filter(|&part| part != ".") {
        match parts.last() {
            Some(&last) if part == ".." && !matches!(last, ".." | "") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let tidy = parts.join("/");
    if OUTSIDE_CHECKOUT.is_match(&tidy) { tidy } else { tidy.trim_start_matches("../").to_owned() }
}
