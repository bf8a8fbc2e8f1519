# shellcheck shell=bash disable=SC2154,SC2034,SC2155,SC2215
# The lines that a job with `rerun` adds to its script and to its steps. pieces.rs says how this file is read.

# `autotester_mark FILE PROGRAM...` runs in a step, before its last command, which runs those programs. It leaves no
# mark if one is a function or a builtin, or if something has changed how the step fails. It waits for the file
# system's clock to move, so that all that was written before is older than the mark.
#: define_mark
resumption=$work/__FOLDER__
autotester_mark() {
  local program
  for program in "${@:2}"; do [ "$(type -t -- "$program")" = file ] || return 0; done
  [[ -o errexit && -o pipefail && $(trap -p EXIT) == *keep_exports* ]] || return 0
  : >|"$1.earlier"
  for _ in {1..250}; do
    : >|"$1"
    [[ ! $1 -nt $1.earlier ]] || break
    command -p sleep 0.01
  done
}

#: mark
{ autotester_mark __ARGUMENTS__ || :; } 2>/dev/null &&

# A step that fails leaves its exports even if it has a trap of its own for EXIT.
#: keep_on_failure
trap '{ keep_exports; } 2>&-' ERR;

#: restore
restore_environment "$resumption"/__FILE__ __VARIABLES__ || exit 1

#: cases_file
export AUTOTESTER_CASES_FILE=$(mktemp); printf '%s\n' __NAMES__ >"$AUTOTESTER_CASES_FILE"
