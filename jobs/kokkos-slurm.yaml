# yaml-language-server: $schema=../deploy/schemas/jobs.json
#
# A Kokkos-style library on a Slurm cluster: compilers by backends, each built against Kokkos from source.
# Wants the executor `cluster` and the dependency KOKKOS, as in deploy/autotester.yaml.
defaults:
  executor: cluster
  timeout: 3h
  paths_ignore: ["docs/**", "**/*.md"]
  matrix:
    # A row has a name, and whatever else the job needs to know of that value.
    compiler:
      - { name: gcc/13, cxx: g++, modules: [gcc/13, openblas] }
      - { name: clang/17, cxx: clang++, modules: [clang/17, openblas] }
      - { name: intel/2024, cxx: icpx, modules: [intel/2024, mkl] }
    backend:
      - { name: Serial, option: SERIAL, constraint: skx, sbatch: [] }
      - { name: OpenMP, option: OPENMP, constraint: skx, sbatch: [] }
      - { name: Threads, option: THREADS, constraint: skx, sbatch: [] }
  exclude:
    - { compiler: intel/2024, backend: Threads }
  include:
    - compiler: { name: cuda/12, cxx: g++, modules: [gcc/12, cuda/12] }
      backend: { name: Cuda, option: CUDA, constraint: a100, sbatch: ["--gres=gpu:1"] }
  slurm: { constraint: "{{backend.constraint}}", cpus: 16, memory: 64G, args: ["{{backend.sbatch}}"] }
  # The row's list is spliced into this one.
  modules: [cmake, ccache, "{{compiler.modules}}"]
  env:
    CXX: "{{compiler.cxx}}"
    CMAKE_CXX_COMPILER_LAUNCHER: ccache
    OMP_NUM_THREADS: 8
    OMP_PROC_BIND: spread
  cache: [ccache]
  # Each attempt has a folder of its own; a base folder lets the cache hit all the same.
  setup: export CCACHE_DIR=$AUTOTESTER_CACHE/ccache CCACHE_BASEDIR=$(dirname "$PWD")
  fingerprint: ["$CXX --version", "cmake --version"]
  # The nightly run tells a broken target from a broken pull request before anyone asks.
  on: [pull_request, schedule]
  schedule: "0 2 * * *"

jobs:
  # It runs once for each commit of Kokkos, and its installation serves all pull requests.
  - name: "kokkos-{{compiler}}-{{backend}}"
    checkout: false
    steps:
      - name: configure
        run: |
          cmake -S "$KOKKOS_PATH" -B build -DCMAKE_BUILD_TYPE=Release \
            -DCMAKE_INSTALL_PREFIX="$PWD/kokkos-install" -DKokkos_ENABLE_{{backend.option}}=ON
      - name: build
        run: cmake --build build --parallel 16 --target install
    artifacts: [kokkos-install/]

  - name: "{{compiler}}-{{backend}}"
    needs: "kokkos-{{compiler}}-{{backend}}"
    steps:
      - name: configure
        run: |
          cmake -B build -DCMAKE_BUILD_TYPE=Release -DKokkos_ROOT="$PWD/kokkos-install" \
            -DKokkosKernels_ENABLE_TESTS=ON
      - name: build
        run: cmake --build build --parallel 16
      - name: test
        # A test's whole output is kept, since it names the GoogleTest cases inside.
        run: |
          ctest --test-dir build --output-on-failure --timeout 2500 --no-tests=error --output-junit junit.xml \
            --test-output-size-passed 1000000 --test-output-size-failed 1000000
    results: [{ format: junit, path: build/junit.xml }]
    # Runs only the failed cases again, to tell a flake from a fault.
    rerun: |
      GTEST_FILTER=$AUTOTESTER_GTEST_INCLUDE ctest -R "$AUTOTESTER_CTEST_INCLUDE" \
        --test-dir build --output-on-failure --timeout 2500 --no-tests=error --output-junit junit.xml \
        --test-output-size-passed 1000000 --test-output-size-failed 1000000
    logs: [build/Testing/Temporary/LastTest.log]
