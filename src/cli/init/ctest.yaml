      - name: test
        # The timeout is for each test that sets none of its own. A test's output names the cases inside it.
        run: >-
          ctest --test-dir build --timeout 600 --no-tests=error --output-on-failure --output-junit junit.xml
          --test-output-size-passed 1000000 --test-output-size-failed 1000000
    results: [{ format: junit, path: build/junit.xml }]
    # Runs only the failed cases again, to tell a flake from a fault.
    rerun: >-
      GTEST_FILTER=$AUTOTESTER_GTEST_INCLUDE ctest -R "$AUTOTESTER_CTEST_INCLUDE"
      --test-dir build --timeout 600 --no-tests=error --output-on-failure --output-junit junit.xml
      --test-output-size-passed 1000000 --test-output-size-failed 1000000
