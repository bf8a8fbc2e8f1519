# yaml-language-server: $schema=../deploy/schemas/jobs.json
#
# Ascend kernels on scarce boards, with and without the device's debug checks. Compiling holds no board: the
# binaries reach the board jobs as artifacts. Wants the executor `boards` and the pool `a3`, as in
# deploy/autotester.yaml. The scripts under test/ are the project's own.
defaults:
  executor: boards
  matrix:
    checks:
      - { name: release, enabled: "OFF" }
      - { name: debug-checks, enabled: "ON" }

jobs:
  - name: "build-{{checks}}"
    on: [pull_request, merged, command]
    steps:
      - name: configure
        run: cmake -B build -DSOC_VERSION=Ascend910_9391 -DENABLE_DEBUG_CHECKS={{checks.enabled}}
      - name: build
        run: cmake --build build --parallel "$(nproc)"
    artifacts: ["build/bin/**", "build/lib/**"]
    fingerprint: [bisheng --version]

  # Runs after a merge, and on `/autotest run board-* [CASE...]`, rather than on every push.
  - name: "board-{{checks}}"
    on: [merged, command]
    needs: "build-{{checks}}"
    device: a3
    timeout: 2h
    steps:
      - name: run
        # Unquoted, so that each case is an argument; with none, all run.
        run: test/run-on-board.sh --results board.tsv $AUTOTESTER_CASES
    results: [{ format: tsv, path: board.tsv }]
    # Boards are scarce, so failed cases get fewer reruns than the usual ten.
    rerun:
      run: |
        mapfile -t cases <"$AUTOTESTER_CASES_FILE"
        test/run-on-board.sh --results board.tsv "${cases[@]}"
      times: 6
    logs: ["board-logs/**/*.log"]
    fingerprint: [cat /usr/local/Ascend/driver/version.info]

  # The harness exits 0 whatever happens, so its log is what counts.
  - name: error-scenarios
    matrix: ~
    needs: build-debug-checks
    device: a3
    timeout: 20m
    steps:
      - { name: run, run: test/run-error-scenarios.sh }
    results: scenarios
