jobs:
  - name: "cmake-{{build_type}}"
    matrix:
      build_type: [Debug, Release]
      # For a job with each compiler, add this axis and the env below, and put {{compiler}} into the name.
      # compiler: [{ name: gcc, cc: gcc, cxx: g++ }, { name: clang, cc: clang, cxx: clang++ }]
    # env: { CC: "{{compiler.cc}}", CXX: "{{compiler.cxx}}" }
    cache: [ccache]
    setup: if command -v ccache >/dev/null; then export CMAKE_{C,CXX,CUDA}_COMPILER_LAUNCHER=ccache; fi
    fingerprint: ["cmake --version", "${CC:-cc} --version"]
    steps:
      - name: configure
        run: cmake -S . -B build -DCMAKE_BUILD_TYPE={{build_type}}__OPTIONS__
      - name: build
        run: cmake --build build --parallel "$(nproc)"
