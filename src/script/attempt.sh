# shellcheck shell=bash disable=SC2154,SC1090
# What only a real attempt does around its steps. Expects `step`, $saved and $secret_names.

note() { printf '%s\0%s\0' "$1" "$2" >&18; }

begin() {
  note step "$1"
  save_environment >"$saved" || :
}

# For whoever rebuilds in place: without secrets, and without the allocation, which will be gone.
save_environment() (
  secrets=()
  for name in "${secret_names[@]}"; do [ -z "${!name-}" ] || secrets+=("${!name}"); done
  shopt -s extglob
  . "$AUTOTESTER_EXPORTS"
  for secret in "${secrets[@]}"; do
    for name in $(compgen -e); do [[ ${!name} != *"$secret"* ]] || unset "$name"; done
  done
  unset "${!SLURM_@}" AUTOTESTER_EXPORTS PWD OLDPWD SHLVL
  unset -f note begin save_environment note_modules note_fingerprint step keep_exports
  export -p
  declare -f
) 2>/dev/null

note_modules() {
  # shellcheck disable=SC2016
  note modules "$(step <<<'echo "${LOADEDMODULES-}"')"
}

note_fingerprint() {
  note command "$1"
  note output "$(step 2>&1 18>&- <<<"timeout -k 1 30 \"\$BASH\" -c $(printf %q "$1")" | head -c 4096 | tr -d '\0')"
}

trap 'note code $?; exit 3' ERR
