# shellcheck shell=bash
#: disabled_filters
# Turns lists of disabled tests into filters for CTest, GoogleTest and Catch2.
autotester_disabled_filters() {
  local file
  { IFS= read -r AUTOTESTER_CTEST_EXCLUDE; IFS= read -r AUTOTESTER_GTEST_FILTER; IFS= read -r AUTOTESTER_CATCH2_SPEC; } <<<"$(
    export LC_ALL=C
    for file; do
      [ -f "$file" ] || continue
      tr -d '\000\376\377' <"$file" | tr '\r' '\n' | awk '
        NR == 1 { sub(/^\357\273\277/, "") }
        { gsub(/\302\240/, " "); line[NR] = $0; if (/"DisabledTests"/) json = 1 }
        function hex(s) { return s == "" ? 0 : 16 * hex(substr(s, 1, length(s) - 1)) + index("123456789abcdef", tolower(substr(s, length(s)))) }
        function utf8(n) { return n < 128 ? sprintf("%c", n) : (n < 2048 ? sprintf("%c", 192 + int(n / 64)) : sprintf("%c%c", 224 + int(n / 4096), 128 + int(n / 64) % 64)) sprintf("%c", 128 + n % 64) }
        function unquote(s,  out, at, wide) {
          while ((at = index(s, "\\"))) {
            wide = substr(s, at + 1, 1) == "u"
            out = out substr(s, 1, at - 1) (wide ? utf8(hex(substr(s, at + 2, 4))) : substr(s, at + 1, 1)); s = substr(s, at + 2 + 4 * wide)
          }
          s = out s; gsub(/^ +| +$/, "", s); return s
        }
        END { for (n = 1; n <= NR; n++) {
          rest = line[n]
          if (!json) { sub(/(^|[ \t])#.*/, "", rest); gsub(/^[ \t]+|[ \t]+$/, "", rest); print rest }
          else while (match(rest, /"([^"\\]|\\.)*"|\]/)) {
            word = substr(rest, RSTART, RLENGTH); rest = substr(rest, RSTART + RLENGTH)
            if (word == "]" || !inside) { inside = word == "\"DisabledTests\""; continue }
            word = unquote(substr(word, 2, length(word) - 2))
            if (word ~ "^[^ ]*([_*./<]|$| - )" && word !~ /^([=#]|[A-Z]+-[0-9]+([ :,]|$))/) print word
          }
        } }'
    done | awk '
      $0 != "" && !/^\*\*/ && !seen[$0]++ {
        regex = $0; escapes = gsub(/[][\\^$.|?+()]/, "\\\\&", regex); stars = gsub(/\*/, ".*", regex)
        # CMake compiles at most 64 KiB of regular expression.
        size += length($0) + 7 + 8 * escapes + 10 * stars
        if (size > 65000) { left++; next }
        ctest = ctest (ctest == "" ? "" : "|") regex
        if (!/[ :?]/) gtest = gtest (gtest == "" ? "" : ":") $0
        gsub(/[\\,"]/, "\\\\&"); catch2 = catch2 "~\"" $0 "\""
      }
      END {
        if (left) print "autotester: too many disabled tests for a filter: the last " left " will run" | "cat >&2"
        # Catch2 2 would run hidden tests once it is given any filter.
        print ctest == "" ? "^$" : "^(" ctest ")$"; print "-" gtest; print "~[.]" catch2
      }'
  )"
  export AUTOTESTER_CTEST_EXCLUDE AUTOTESTER_GTEST_FILTER AUTOTESTER_CATCH2_SPEC
}
