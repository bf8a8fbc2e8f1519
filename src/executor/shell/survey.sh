# shellcheck shell=bash
# survey FOLDER LOG_START MOST_LOG MOST_NOTES: five lines of base64, in the order that survey.rs reads them.
set +eo pipefail
line() { base64 -w0; echo; }
survey() {
  local supervisor
  readlink "$1/control/claim" | line
  supervisor=$(supervisor_of "$1")
  printf %s "$supervisor" | line
  if [ -e "$1/control/exit" ] || [ -z "$supervisor" ]; then
    line < <(cat "$1/control/exit")
    head -c "$4" "$1/control/notes" | line
  else
    printf '\n\n'
  fi
  tail -c +$(($2 + 1)) "$1/log" | head -c "$3" | line
} 2>/dev/null
