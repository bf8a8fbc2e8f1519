//! The messages of MPI, Fortran, linkers, harnesses and the other tools of a cluster, with the cause that they give.

use super::check;

#[track_caller]
fn check_each(logs: &[(&str, &str)]) {
    for (log, expected) in logs {
        check(log, &[expected]);
    }
}

#[test]
fn mpi_errors_name_the_test_the_class_and_the_rank() {
    let outputs = [
        (
            "[n:7] *** An error occurred in MPI_Recv\n[n:7] *** reported by process [16,1]\n[n:7] *** MPI_ERR_TRUNCATE: cut",
            "An error occurred in MPI_Recv on rank 1: MPI_ERR_TRUNCATE: cut",
        ),
        (
            "[n:7] Signal: Segmentation fault (11)\nprterun noticed that process rank 2 with PID 7 on node n exited on\n\
             signal 11 (Segmentation fault).",
            "Segmentation fault on rank 2",
        ),
        (
            "prterun noticed that process rank 2 with PID 7 on node n exited on\nsignal 9 (Killed).",
            "Killed (signal 9) on rank 2",
        ),
        (
            "Abort(805) on node 3: Fatal error in internal_Bcast: Invalid root, error stack:\nf(9): x\nf(4).: It is 7",
            "Fatal error in internal_Bcast: Invalid root on rank 3: It is 7",
        ),
        (
            "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n=   EXIT CODE: 8\n\
             YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Floating point exception (signal 8)",
            "BAD TERMINATION of an MPI process: Floating point exception (signal 8), EXIT CODE: 8",
        ),
    ];
    for (output, expected) in outputs {
        let log = format!("1/1 Test #1: halo ...***Failed 0.5 sec\n{output}\n\n0% tests passed\n 1 - halo (Failed)");
        check(&log, &[&format!("crash - halo crashed: {expected}")]);
    }
}

#[test]
fn fortran() {
    check_each(&[
        ("semantic error: no 'nu'\n --> f.f90:8:13", "compile f.f90:8 no 'nu'"),
        ("fatal Fortran runtime error(h.f90:11): End of file", "crash h.f90:11 End of file"),
        ("ERROR STOP diverged\n#0  0x1 in p\n\tat h.f90:2", "crash h.f90:2 ERROR STOP diverged"),
        (
            "Program received signal SIGFPE: bad sum.\n#0  0x1 in ???\n\tat ./signal/../sysdeps/s.c:4\n#1  0x2 in heat\n\tat h.f90:11",
            "crash h.f90:11 SIGFPE: bad sum.",
        ),
        ("In file 'h.f90', around line 4: Error allocating 9 bytes", "resource h.f90:4 Error allocating 9 bytes"),
    ]);
}

#[test]
fn link_errors_have_a_place() {
    check_each(&[
        (
            "/usr/bin/ld: t/CMakeFiles/u.dir/a.cpp.o: in function `run()':\na.cpp:(.text+0x1a): undefined reference to `dot()'",
            "link t/a.cpp undefined reference to `dot()' in run()",
        ),
        ("a.cpp:(.text+0x1a): undefined reference to `dot()'", "link a.cpp undefined reference to `dot()'"),
        (
            "ld.lld: error: undefined symbol: dot\n>>> referenced by a.c:4 (t/a.c:4)\n>>>               a.o:(main)",
            "link t/a.c:4 undefined reference to `dot' in main",
        ),
        (
            "/usr/bin/ld: a.o:src/../p.h:2: multiple definition of `n'; b.o: first",
            "link p.h:2 multiple definition of `n'",
        ),
        (
            "ld.lld: error: duplicate symbol: n\n>>> defined at p.h:2 (i/p.h:2)",
            "link i/p.h:2 multiple definition of `n'",
        ),
        ("a.c:1: error: relocation overflow: reference to 'b'", "link a.c:1 relocation overflow: reference to 'b'"),
        (
            "./t: /lib/libc.so.6: version `GLIBC_9' not found (required by ./t)",
            "link - libc.so.6: version `GLIBC_9' not found",
        ),
        ("ld.lld: error: undefined symbol: dot\n>>> referenced by libk.so", "link - undefined reference to `dot'"),
        ("ImportError: /x/ext.so: undefined symbol: dgemm_", "link - undefined symbol: dgemm_"),
    ]);
}

#[test]
fn a_stack_gives_the_projects_first_frame() {
    check_each(&[
        (
            "==7==ERROR: AddressSanitizer: SEGV\n    #0 0x1 in sum /usr/include/c++/12/n.h:9\n    #1 0x2 in main t.cpp:3",
            "sanitizer t.cpp:3 AddressSanitizer: SEGV",
        ),
        (
            "==7== Invalid read of size 1\n==7==    at 0x48: strlen (vg_replace_strmem.c:9)\n==7==    by 0x10: main (t.cpp:3)",
            "sanitizer t.cpp:3 Invalid read of size 1",
        ),
        (
            "CMake Error at /usr/share/cmake-3.25/F.cmake:9 (message):\n  No HDF5\nCall Stack:\n  CMakeLists.txt:5 (find_package)",
            "configure CMakeLists.txt:5 No HDF5",
        ),
        ("Fatal Python error: Aborted\n\n  File \"t.py\", line 5 in test_s", "crash t.py:5 Aborted in test_s"),
        (
            "t.py:13:\n/opt/py/numeric.py:9: in ones\nE   numpy._ArrayMemoryError: Unable to allocate",
            "resource t.py:13 numpy._ArrayMemoryError: Unable to allocate",
        ),
    ]);
}

#[test]
fn harnesses() {
    check_each(&[
        ("3/3 k:slow TIMEOUT 1.01s killed by signal 15 SIGTERM", "timeout - k:slow timed out"),
        ("3/3 k:amg FAIL  0.01s killed by signal 11 SIGSEGV", "crash - k:amg crashed: signal 11 SIGSEGV"),
        ("2/3 k:xp UNEXPECTEDPASS 0.02s", "test - k:xp passed, but is expected to fail"),
        ("XPASS: k :: a.c (1 of 2)", "test - k :: a.c failed: XPASS"),
        ("UNRESOLVED: k :: a.c (1 of 2)", "test - k :: a.c failed: UNRESOLVED"),
        (
            "FAIL: k :: a.c (1 of 2)\n# | t/a.c:2:11: error: CHECK: expected string not found in input",
            "test t/a.c:2 k :: a.c failed: CHECK: expected string not found in input",
        ),
        ("t.cpp(7): error: in \"rk4\": order is 3", "test t.cpp:7 rk4 failed: order is 3"),
        ("TEST CASE:  amg\nt.cpp:3: FATAL ERROR: test case CRASHED: SIGSEGV", "crash t.cpp:3 amg crashed: SIGSEGV"),
        (
            "[ RUN      ] N.l2\nn.cpp:6: Failure\nIt exceeds 1e-12, where\nl2(v) evaluates to 5.1.\n[  FAILED  ] N.l2 (0 ms)",
            "test n.cpp:6 N.l2 failed: It exceeds 1e-12, where l2(v) evaluates to 5.1.",
        ),
        (
            "1/1 Test #1: k ...Subprocess aborted***Exception: 0.01 sec\nnegative mass\n\n\n0% tests passed",
            "crash - k crashed: Subprocess aborted, after printing: negative mass",
        ),
    ]);
}

#[test]
fn the_cluster() {
    check_each(&[
        ("GPUassert: bad stream t.cu 4", "device t.cu:4 GPUassert: bad stream t.cu 4"),
        ("error: 'hipErrorNoDevice'(100) at t.c:6", "device t.c:6 error: 'hipErrorNoDevice'(100) at t.c:6"),
        ("libgomp: Thread creation failed", "resource - libgomp: Thread creation failed"),
        (
            "There are not enough slots available in the system",
            "resource - There are not enough slots available in the system",
        ),
        ("ERROR: Module cannot be loaded due to a conflict.", "configure - Module cannot be loaded due to a conflict."),
        (
            "-- No package 'petsc' found\nCMake Error at /usr/share/FindPkgConfig.cmake:6 (message):\n  It was not found\nCall Stack:\n  a.cmake:4 (f)",
            "configure a.cmake:4 It was not found: No package 'petsc' found",
        ),
    ]);
}
