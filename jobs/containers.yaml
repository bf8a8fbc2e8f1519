# yaml-language-server: $schema=../deploy/schemas/jobs.json
#
# One CMake project in three images: two of the site's SIF files on Slurm, and a Podman image on this machine.
# Wants the executor `cluster`, as in deploy/autotester.yaml.
defaults:
  fingerprint: [c++ --version]
  steps:
    - { name: configure, run: cmake -B build }
    - { name: build, run: cmake --build build --parallel 8 }
    - name: test
      run: |
        ctest --test-dir build --output-on-failure --timeout 600 --no-tests=error --output-junit junit.xml \
          --test-output-size-passed 1000000 --test-output-size-failed 1000000
  results: [{ format: junit, path: build/junit.xml }]
  rerun: |
    GTEST_FILTER=$AUTOTESTER_GTEST_INCLUDE ctest -R "$AUTOTESTER_CTEST_INCLUDE" \
      --test-dir build --output-on-failure --timeout 600 --no-tests=error --output-junit junit.xml \
      --test-output-size-passed 1000000 --test-output-size-failed 1000000

jobs:
  - name: "cuda-{{cuda}}"
    matrix: { cuda: [11.8, 12.6] }
    executor: cluster
    slurm: { gres: "gpu:1", cpus: 8 }
    container: "/images/cuda-{{cuda}}.sif"

  - name: alma
    container: { image: "localhost/alma-gcc:9", runtime: podman }
