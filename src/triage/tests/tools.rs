//! Each tool's messages, with the cause that they give.

use super::check;

#[test]
fn compilers() {
    check(
        r#"b.cpp: In function ‘int main()’:
b.cpp:3:3: error: ‘class std::vector<int>’ has no member named ‘push’
    3 | v.push(1);
      |   ^~~~
b.cpp:4:26: error: static assertion failed: narrow int
    4 | static_assert(sizeof(int)==2,"narrow int"); }
      |               ~~~~~~~~~~~^~~
b.cpp:4:26: note: the comparison reduces to ‘(4 == 2)’
b.cpp:2:37: error: unused variable ‘unused’ [-Werror=unused-variable]
    2 | int main(){ std::vector<int> v; int unused;
      |                                     ^~~~~~
cc1plus: all warnings being treated as errors"#,
        &[
            "compile b.cpp:3 ‘class std::vector<int>’ has no member named ‘push’",
            "compile b.cpp:4 static assertion failed: narrow int",
            "compile b.cpp:2 unused variable ‘unused’ [-Werror=unused-variable]",
        ],
    );
    check(
        "k.hip:4:10: fatal error: 'hip/x.h' file not found\n1 error generated when compiling for gfx90a.",
        &["compile k.hip:4 'hip/x.h' file not found"],
    );
    check(
        "f.f90:3:1:\n\n    3 | x = 1\n      | 1\nError: Symbol ‘x’ at (1) has no IMPLICIT type",
        &["compile f.f90:3 Symbol ‘x’ at (1) has no IMPLICIT type"],
    );
    check(
        r#"k.cu(12): error: expected a ";"

1 error detected in the compilation of "k.cu"."#,
        &[r#"compile k.cu:12 expected a ";""#],
    );
    check(
        "nvcc fatal   : Unsupported gpu architecture 'compute_30'",
        &["compile - nvcc fatal : Unsupported gpu architecture 'compute_30'"],
    );
    check(
        r#"a.cpp(3): catastrophic error: cannot open source file "mkl.h"
compilation aborted for a.cpp (code 4)"#,
        &[r#"compile a.cpp:3 cannot open source file "mkl.h""#],
    );
    check(
        "m.f90(8): error #6404: This name does not have a type.   [X]",
        &["compile m.f90:8 This name does not have a type. [X]"],
    );
    check(
        "error[E0425]: cannot find value `size` in this scope
 --> e.rs:1:24
  |
1 | fn main(){ let a: u8 = size; }
  |                        ^^^^ not found in this scope

error: aborting due to 1 previous error

For more information about this error, try `rustc --explain E0425`.",
        &["compile e.rs:1 error[E0425]: cannot find value `size` in this scope"],
    );
}

#[test]
fn linkers() {
    check(
        "gcc -g l.c -o app
/usr/bin/ld: /tmp/cc3mJgsv.o: in function `main':
/src/l.c:1: undefined reference to `solve'
collect2: error: ld returned 1 exit status
make: *** [Makefile:2: app] Error 1",
        &["link /src/l.c:1 undefined reference to `solve' in main"],
    );
    check(
        "/usr/bin/ld: cannot find -lblas9: No such file or directory
collect2: error: ld returned 1 exit status",
        &["link - cannot find -lblas9"],
    );
    check(
        "/usr/bin/ld: b.o:(.bss+0x0): multiple definition of `n'; a.o:(.bss+0x0): first defined here",
        &["link - multiple definition of `n'"],
    );
    check(
        r#"Undefined symbols for architecture arm64:
  "_solve", referenced from:
clang: error: linker command failed with exit code 1"#,
        &["link - undefined reference to `solve'"],
    );
    check(
        "./t: error while loading shared libraries: libk.so.4: cannot open shared object file",
        &["link - error while loading shared libraries: libk.so.4: cannot open shared object file"],
    );
}

#[test]
fn build_tools() {
    check(
        "CMake Error at CMakeLists.txt:3 (message):
  Kokkos is
  too old


-- Configuring incomplete, errors occurred!",
        &["configure CMakeLists.txt:3 Kokkos is too old"],
    );
    check(
        "make: *** No rule to make target 'a.c', needed by 'app'.  Stop.",
        &["configure - No rule to make target 'a.c', needed by 'app'"],
    );
    check(
        "[1/1] gcc -c a.c
FAILED: a.o 
gcc -c a.c
a.c: In function ‘main’:
a.c:1:24: error: ‘size’ undeclared (first use in this function)
    1 | int main(void){ return size; }
      |                        ^~~~
a.c:1:24: note: each undeclared identifier is reported only once for each function it appears in
ninja: build stopped: subcommand failed.",
        &["compile a.c:1 ‘size’ undeclared (first use in this function)"],
    );
    check(
        "configure: error: in `/src':\nconfigure: error: no acceptable C compiler",
        &["configure - no acceptable C compiler"],
    );
    check("run.sh: line 4: cmake: command not found", &["other run.sh:4 cmake: command not found"]);
    check(
        r#"Traceback (most recent call last):
  File "gen.py", line 2, in <module>
KeyError: 'n'"#,
        &["other gen.py:2 KeyError: 'n'"],
    );
}

#[test]
fn ctest_and_googletest() {
    check(
        "Internal ctest changing into directory: /src/b2
Test project /src/b2
    Start 1: unit
1/6 Test #1: unit .............................***Failed    0.01 sec
Running main() from ./googletest/src/gtest_main.cc
[==========] Running 2 tests from 1 test suite.
[----------] Global test environment set-up.
[----------] 2 tests from Sum
[ RUN      ] Sum.Adds
g.cpp:3: Failure
Expected equality of these values:
  1+1
    Which is: 2
  3
[  FAILED  ] Sum.Adds (0 ms)
[ RUN      ] Sum.Ok
ERROR: refused as expected
[       OK ] Sum.Ok (0 ms)
[----------] 2 tests from Sum (0 ms total)

[----------] Global test environment tear-down
[==========] 2 tests from 1 test suite ran. (4 ms total)
[  PASSED  ] 1 test.
[  FAILED  ] 1 test, listed below:
[  FAILED  ] Sum.Adds

 1 FAILED TEST

    Start 2: plain
2/6 Test #2: plain ............................***Failed    0.01 sec

    Start 3: crashy
3/6 Test #3: crashy ...........................***Exception: SegFault  0.01 sec

    Start 4: asserts
4/6 Test #4: asserts ..........................Subprocess aborted***Exception:   0.00 sec
as: as.c:3: main: Assertion `n == 2' failed.

    Start 5: gone
Could not find executable /src/none
Looked in the following places:
/src/none
/src/none
/src/Release/none
/src/Release/none
/src/Debug/none
/src/Debug/none
/src/MinSizeRel/none
/src/MinSizeRel/none
/src/RelWithDebInfo/none
/src/RelWithDebInfo/none
/src/Deployment/none
/src/Deployment/none
/src/Development/none
/src/Development/none
tmp/real/none
tmp/real/none
tmp/real/Release/none
tmp/real/Release/none
tmp/real/Debug/none
tmp/real/Debug/none
tmp/real/MinSizeRel/none
tmp/real/MinSizeRel/none
tmp/real/RelWithDebInfo/none
tmp/real/RelWithDebInfo/none
tmp/real/Deployment/none
tmp/real/Deployment/none
tmp/real/Development/none
tmp/real/Development/none
Unable to find executable: /src/none
5/6 Test #5: gone .............................***Not Run   0.00 sec
    Start 6: slow
6/6 Test #6: slow .............................***Timeout   0.21 sec


0% tests passed, 6 tests failed out of 6

Total Test time (real) =   0.26 sec

The following tests FAILED:
	  1 - unit (Failed)
	  2 - plain (Failed)
	  3 - crashy (SEGFAULT)
	  4 - asserts (Subprocess aborted)
	  5 - gone (Not Run)
	  6 - slow (Timeout)
Errors while running CTest",
        &[
            "assertion as.c:3 Assertion `n == 2' failed",
            "crash - crashy crashed: SegFault",
            "timeout - slow timed out",
            "test g.cpp:3 Sum.Adds failed: Expected equality of these values: 1+1 Which is: 2 3",
            "test - plain failed",
            "test - gone failed",
        ],
    );
}

#[test]
fn catch2() {
    check(
        "-------------------------------------------------------------------------------
vectors grow
  by one
-------------------------------------------------------------------------------
ca.cpp:3
...............................................................................

ca.cpp:4: FAILED:
  REQUIRE( 1+1==3 )
with expansion:
  2 == 3

===============================================================================
test cases: 1 | 1 failed
assertions: 1 | 1 failed",
        &["test ca.cpp:4 vectors grow by one failed: REQUIRE( 1+1==3 ) with expansion: 2 == 3"],
    );
}

#[test]
fn pytest() {
    check(
        r#"=================================== FAILURES ===================================
____________________________________ test_a ____________________________________

    def test_a():
>       assert 1 == 2
E       assert 1 == 2

test_x.py:4: AssertionError
_________________________________ TestB.test_b _________________________________

self = <test_x.TestB object at 0x7fc164f0b490>

    def test_b(self):
>       helper()

test_x.py:7: 
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ 

    def helper():
>       raise ValueError("bad")
E       ValueError: bad

test_x.py:2: ValueError
=========================== short test summary info ============================
FAILED test_x.py::test_a - assert 1 == 2
FAILED test_x.py::TestB::test_b - ValueError: bad
============================== 2 failed in 0.07s ==============================="#,
        &[
            "test test_x.py:4 test_x.py::test_a failed: assert 1 == 2",
            "test test_x.py:2 test_x.py::TestB.test_b failed: ValueError: bad",
        ],
    );
}

#[test]
fn cargo_test() {
    check(
        "running 1 test
test adds ... FAILED

failures:

---- adds stdout ----

thread 'adds' (12512) panicked at t.rs:2:12:
assertion `left == right` failed
  left: 2
 right: 3
error: test failed, to rerun pass `--lib`",
        &["test t.rs:2 adds failed: assertion `left == right` failed left: 2 right: 3"],
    );
}

#[test]
fn sanitizers() {
    check(
        "
=================================================================
==12145==ERROR: LeakSanitizer: detected memory leaks

Direct leak of 4 byte(s) in 1 object(s) allocated from:
    #0 0x7fde5a4b89cf in __interceptor_malloc ../../../../src/libsanitizer/asan/asan_malloc_linux.cpp:69
    #1 0x5653ca55e166 in main /src/k.c:2
    #2 0x7fde5a245249 in __libc_start_call_main ../sysdeps/nptl/libc_start_call_main.h:58

SUMMARY: AddressSanitizer: 4 byte(s) leaked in 1 allocation(s).",
        &["sanitizer /src/k.c:2 LeakSanitizer: detected memory leaks"],
    );
    check(
        "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x602000000010
READ of size 4 at 0x602000000010 thread T0
    #0 0x55d1 in main /src/s.c:3
==7==ABORTING",
        &["sanitizer /src/s.c:3 AddressSanitizer: heap-use-after-free"],
    );
    check(
        "WARNING: ThreadSanitizer: data race (pid=7)
  Write of size 4 at 0x7b04 by thread T1:
    #0 work(void*) r.cpp:5:10 (r+0x12)",
        &["sanitizer r.cpp:5 ThreadSanitizer: data race"],
    );
    check(
        "u.c:2:9: runtime error: signed integer overflow: 2147483647 + 1 cannot be represented in type 'int'",
        &["sanitizer u.c:2 signed integer overflow: 2147483647 + 1 cannot be represented in type 'int'"],
    );
}

#[test]
fn assertions() {
    check(
        "as: as.c:3: main: Assertion `n == 2' failed.\nx.sh: line 1: 12174 Aborted                 ./as",
        &["assertion as.c:3 Assertion `n == 2' failed"],
    );
    check(
        "k.cu:9: void f(): block: [0,0,0], thread: [0,0,0] Assertion `i < n` failed.
k.cu:9: void f(): block: [0,0,0], thread: [1,0,0] Assertion `i < n` failed.
CUDA error: device-side assert triggered",
        &["assertion k.cu:9 Assertion `i < n' failed x2", "device - CUDA error: device-side assert triggered"],
    );
    check("k.hip:9: void f(): Device-side assertion `i < n' failed.", &["assertion k.hip:9 Assertion `i < n' failed"]);
    check(
        "Kokkos contract violation: 
  Asserted condition `n > 0` evaluated false.
Error at v.hpp:12
Aborted (core dumped)",
        &["assertion v.hpp:12 Asserted condition `n > 0` evaluated false."],
    );
    check(
        "terminate called after throwing an instance of 'std::runtime_error'
  what():  Kokkos::View ERROR: out of bounds access",
        &["assertion - Kokkos::View ERROR: out of bounds access"],
    );
    check(
        "[ RUN      ] Copy.Tile
[ASSERT] copy.cpp:8: copy: length 40 is unaligned
[ERROR] aclrtSynchronizeStream failed: 507015
[  FAILED  ] Copy.Tile (4 ms)",
        &[
            "assertion copy.cpp:8 copy: length 40 is unaligned, in Copy.Tile",
            "device - aclrtSynchronizeStream failed: 507015",
        ],
    );
}

#[test]
fn crashes() {
    check("y.sh: line 1: 12186 Segmentation fault      ./sg", &["crash - Segmentation fault: sg"]);
    check(
        "terminate called after throwing an instance of 'std::runtime_error'
  what():  no mesh
z.sh: line 1: 13170 Aborted                 ./th",
        &["crash - uncaught std::runtime_error: no mesh"],
    );
    check(
        "At line 4 of file r.f90
Fortran runtime error: Index '4' of dimension 1 of array 'a' above upper bound of 3",
        &["crash r.f90:4 Fortran runtime error: Index '4' of dimension 1 of array 'a' above upper bound of 3"],
    );
    check(
        "MPI_ABORT was invoked on rank 2 in communicator MPI_COMM_WORLD\nsrun: error: n1: task 2: Aborted",
        &["crash - MPI_ABORT was invoked on rank 2"],
    );
    check(
        "mpirun noticed that process rank 1 with PID 7 on node n1 exited on signal 11 (Segmentation fault).",
        &["crash - Segmentation fault (signal 11) on rank 1"],
    );
}

#[test]
fn the_machine() {
    check(
        "g++: fatal error: Killed signal terminated program cc1plus",
        &["resource - g++: fatal error: Killed signal terminated program cc1plus"],
    );
    check(
        "a.c:9:1: fatal error: error writing to a.s: No space left on device",
        &["resource - a.c:9:1: fatal error: error writing to a.s: No space left on device"],
    );
    check(
        "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.",
        &["resource - slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch."],
    );
    check("RuntimeError: CUDA error: out of memory", &["resource - RuntimeError: CUDA error: out of memory"]);
    check(
        "sbatch: error: Batch job submission failed: Invalid partition",
        &["resource - Slurm: Batch job submission failed: Invalid partition"],
    );
    check(
        "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-02T03:04:05 DUE TO TIME LIMIT ***",
        &["timeout - CANCELLED DUE TO TIME LIMIT"],
    );
    check(
        "cudaDeviceSynchronize() error( cudaErrorIllegalAddress): an illegal memory access",
        &["device - cudaDeviceSynchronize() error( cudaErrorIllegalAddress): an illegal memory access"],
    );
    check(
        "Memory access fault by GPU node-2 on address 0x7f00. Reason: Page not present",
        &["device - Memory access fault by GPU node-2 on address 0x7f00. Reason: Page not present"],
    );
    check(
        "Unable to determine the device handle for GPU0: Unknown Error",
        &["device - Unable to determine the device handle for GPU0: Unknown Error"],
    );
    check(
        "fatal: unable to access 'https://example.org/a/': Could not resolve host: example.org",
        &["network - fatal: unable to access 'https://example.org/a/': Could not resolve host: example.org"],
    );
    check("ERROR: unexpected status 502 Bad Gateway", &["network - ERROR: unexpected status 502 Bad Gateway"]);
    check(
        "ssh: connect to host board port 22: Connection timed out",
        &["network - ssh: connect to host board port 22: Connection timed out"],
    );
}
