# shellcheck shell=bash disable=SC2154
# What only a real attempt does around its steps. Expects `step`, saving.sh and $saved.

own_functions+=(note begin note_modules note_fingerprint step)

note() { printf '%s\0%s\0' "$1" "$2" >&18; }

begin() {
  note step "$1"
  print_environment >"$saved" || :
}

note_modules() {
  # shellcheck disable=SC2016
  note modules "$(step <<<'echo "${LOADEDMODULES-}"')"
}

note_fingerprint() {
  note command "$1"
  note output "$(step 2>&1 18>&- <<<"timeout -k 1 30 \"\$BASH\" -c $(printf %q "$1")" | head -c 4096 | tr -d '\0')"
}

trap 'note code $?; exit 3' ERR
