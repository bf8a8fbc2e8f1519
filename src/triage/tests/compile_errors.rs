//! One mistake in C or C++ is one cause, at the project's line, whichever compiler reports it.

use super::{check, signature, triage};

const GCC_SORT: &str = "\
/usr/include/c++/12/bits/ops.h: In instantiation of 'bool Less::operator()(I, I) [with I = Cell*]':
/usr/include/c++/12/bits/algo.h:18:14:   required from 'void std::sort(I, I) [with I = Cell*]'
../../include/stats.hpp:27:12:   required from 'T median(T*) [with T = Cell]'
../../test/stats.cpp:20:3:   required from here
/usr/include/c++/12/bits/ops.h:45:23: error: no match for 'operator<' (operand types are 'Cell' and 'Cell')
   45 |       { return *a < *b; }
      |                ~~~^~~~
/usr/include/c++/12/bits/ops.h:69:22: error: no match for 'operator>' (operand types are 'Cell' and 'Cell')
";

const CLANG_SORT: &str = "\
/usr/bin/../include/c++/12/bits/ops.h:45:23: error: invalid operands to binary expression ('Cell' and 'Cell')
      { return *a < *b; }
               ~~ ^ ~~
/usr/bin/../include/c++/12/bits/algo.h:18:8: note: in instantiation of member function 'Less::operator()' requested here
include/stats.hpp:31:8: note: in instantiation of function template specialization 'std::sort<Cell *>' requested here
test/stats.cpp:20:3: note: in instantiation of function template specialization 'median<Cell>' requested here
1 error generated.
";

#[test]
fn a_template_error_is_at_the_projects_line() {
    let expected = "compile include/stats.hpp:27 no match for 'operator<' (operand types are 'Cell' and 'Cell'), \
                    from test/stats.cpp:20 x2";
    check(GCC_SORT, &[expected]);
    assert_eq!(triage(CLANG_SORT).causes[0].place().unwrap(), "include/stats.hpp:31");
    assert_eq!(signature(GCC_SORT), signature(CLANG_SORT));
    assert_ne!(signature(GCC_SORT), signature(&GCC_SORT.replace("Cell", "Edge")));
    assert_ne!(signature(GCC_SORT), signature(&GCC_SORT.replace("sort", "nth_element")));
}

#[test]
fn other_ways_into_a_library_lead_back_too() {
    let logs = [
        "/usr/include/fma.h:47:1: error: inlining failed\n   47 | fma(\n      | ^\na.c:3:8: note: called from here",
        "In function 'memcpy',\n    inlined from 'f' at a.c:3:1:\n/usr/include/s.h:29:10: error: out of bounds",
        "In file included from /opt/x/a.h:1,\n                 from a.c:3:\n/opt/x/b.h:9:2: error: #error too new",
        "/usr/include/n.h(9): error: no operator\n  detected during instantiation of \"T sum(T)\" at line 3 of a.c",
        "/site/k/View.hpp: In instantiation of 'void copy()':\na.c:3:1:   required from here\n/site/k/View.hpp:9:1: error: no",
        "t.h: In instantiation of 'struct Tile<3>':\na.c:3:9:   required from here\nt.h:2:1: error: static assertion failed",
    ];
    for log in logs {
        assert_eq!(triage(log).causes[0].place().unwrap(), "a.c:3", "{log}");
    }
}

#[test]
fn a_warning_as_error_goes_by_the_line_that_is_quoted() {
    let gcc = |line: u32, source: &str| {
        format!("a.c:{line}:9: error: different signedness [-Werror=sign-compare]\n {line} | {source}\n   | ^\n")
    };
    let clang = "a.c:21:9: error: different signs [-Werror,-Wsign-compare]\n  if (i < n)\n      ~ ^ ~\n";
    assert_eq!(signature(&gcc(40, "if (i < n)")), signature(clang));
    assert_eq!(triage(gcc(7, "if (i < n)") + &gcc(9, "while (j > m)")).causes.len(), 2);
}

#[test]
fn a_wrong_name_in_a_macro_is_in_its_body() {
    let gcc = "m.h:2:20: error: 'strid' was not declared in this scope
    2 | #define AT(i) (i*strid)
      |                  ^~~~~
a.c:3:9: note: in expansion of macro 'AT'";
    let clang = "a.c:3:9: error: use of undeclared identifier 'strid'
 return AT(i);
        ^
m.h:2:20: note: expanded from macro 'AT'
#define AT(i) (i*strid)
                 ^";
    assert_eq!(triage(clang).causes[0].place().unwrap(), "m.h:2");
    assert_eq!(signature(gcc), signature(clang));
}

#[test]
fn paths_from_the_build_folder_become_the_checkouts() {
    let paths = [
        ("../include/x.hpp", "include/x.hpp"),
        ("../../../src/../include/./x.hpp", "include/x.hpp"),
        ("../../deps/kokkos/x.hpp", "../../deps/kokkos/x.hpp"),
    ];
    for (logged, file) in paths {
        check(&format!("{logged}:12:1: error: oops"), &[&format!("compile {file}:12 oops")]);
    }
}

#[test]
fn the_failed_target_is_one_that_the_top_of_the_build_knows() {
    let target = |rest: &str| triage(format!("a.c:1:1: error: oops\n{rest}")).failed_target;
    let cmake = "gmake[2]: *** [t/CMakeFiles/blas.dir/build.make:76: t/CMakeFiles/blas.dir/a.c.o] Error 1
gmake: *** [Makefile:9: all] Error 2";
    assert_eq!(target(cmake).unwrap(), "blas");
    assert_eq!(target("FAILED: [code=1] t/a.f90.o a.mod\nFAILED: b.o").unwrap(), "t/a.f90.o");
    assert_eq!(target("make[1]: *** [Makefile:2: a.o] Error 1\nmake: *** [Makefile:5: lib] Error 2").unwrap(), "lib");
    assert_eq!(target("FAILED: $(reboot)"), None);
    assert_eq!(triage("FAIL: t1\nmake: *** [Makefile:5: check] Error 2").failed_target, None);
}
