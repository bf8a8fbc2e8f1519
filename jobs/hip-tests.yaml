# yaml-language-server: $schema=../deploy/schemas/jobs.json
#
# A HIP suite on two kinds of GPU, less the tests that its disabled list names.
# Wants the executor `cluster`, as in deploy/autotester.yaml.
jobs:
  - name: "hip-{{gpu}}"
    matrix:
      gpu:
        - { name: mi250, arch: gfx90a }
        - { name: mi300, arch: gfx942 }
    executor: cluster
    slurm: { gres: "gpu:{{gpu}}:1", cpus: 16 }
    timeout: 4h
    modules: [cmake, rocm]
    fingerprint: [hipconfig --version, cat /sys/module/amdgpu/version]
    # A step may generate the list: later steps get filters made from it.
    disabled_tests: build/disabled.json
    steps:
      - name: disabled list
        run: |
          mkdir -p build
          cc -E -P -x c -D{{gpu.arch}} -DGITHASH='"none"' catch/hipTestMain/config/config_amd_linux >build/disabled.json
      - name: configure
        run: cmake -S catch -B build -DHIP_PLATFORM=amd -DOFFLOAD_ARCH_STR=--offload-arch={{gpu.arch}}
      - name: build
        run: cmake --build build --parallel 16 --target build_tests
      - name: test
        run: |
          ctest --test-dir build --output-on-failure --timeout 600 --no-tests=error --output-junit junit.xml \
            -E "$AUTOTESTER_CTEST_EXCLUDE"
    results: [{ format: junit, path: build/junit.xml }]
    # Each Catch2 case is a CTest test here.
    rerun: |
      ctest --test-dir build --output-on-failure --timeout 600 --no-tests=error --output-junit junit.xml \
        -R "$AUTOTESTER_CTEST_INCLUDE"
