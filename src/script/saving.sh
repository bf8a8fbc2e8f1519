# shellcheck shell=bash disable=SC2154,SC1090
# Prints the steps' variables and functions as shell, for a rerun or a person to source. Expects $secret_names.
# Names that are used among the steps' own start with `autotester_`, so that they meet none of those.

own_functions=(print_environment)

# The name and the value of each secret. The longest come first, since they may hold shorter ones.
autotester_secrets=() names_by_length=()
for name in "${secret_names[@]}"; do
  value=${!name-}
  [ -z "$value" ] || names_by_length[${#value}]+=" $name"
done
# shellcheck disable=SC2048
for name in ${names_by_length[*]}; do autotester_secrets=("$name" "${!name}" "${autotester_secrets[@]}"); done

# What Slurm has said of this allocation.
autotester_allocation=("${!SLURM@}")
[ -z "${SLURM_JOB_ID-}" ] || autotester_allocation+=({CUDA,ROCR}_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK)

# Secrets and the allocation are only named, so they get the values of whoever sources the result.
print_environment() (
  unset -f "${own_functions[@]}"
  shopt -s extglob
  IFS= read -rd '' autotester_exports <"$AUTOTESTER_EXPORTS"
  . "$AUTOTESTER_EXPORTS"
  ((${#autotester_secrets[@]} == 0)) || autotester_take_out_secrets "$autotester_exports"
  for autotester_name in "${autotester_allocation[@]}"; do
    [[ $autotester_exports != *"declare -x $autotester_name="* ]] || echo "export $autotester_name"
  done
  export -n "${autotester_allocation[@]}" AUTOTESTER_EXPORTS PWD OLDPWD SHLVL
  unset -f keep_exports autotester_{take_out_secrets,holds_secret,print_word}
  export -p
  declare -f
) 2>/dev/null

# autotester_take_out_secrets EXPORTS: prints the variables that hold a secret, and stops exporting them. Forgets the
# functions that hold one.
autotester_take_out_secrets() {
  # It is one command, so that all its words are expanded before any variable changes. With no name it would print.
  printf 'export PATH'
  for autotester_name in $(compgen -e); do
    autotester_holds_secret "${!autotester_name}" || continue
    printf ' %s=' "$autotester_name"
    autotester_print_word "${!autotester_name}" "${autotester_secrets[@]}"
    export -n "${autotester_name?}"
  done
  echo
  autotester_holds_secret "$1" $' () \n' || return 0
  for autotester_name in $(compgen -A function); do
    [[ $autotester_name == autotester_* ]] || ! autotester_holds_secret "$(declare -f "$autotester_name")" ||
      unset -f "$autotester_name"
  done
}

# autotester_holds_secret TEXT [AFTER]
autotester_holds_secret() {
  local index
  for ((index = 1; index < ${#autotester_secrets[@]}; index += 2)); do
    [[ $1 != *"${2-}"*"${autotester_secrets[index]}"* ]] || return 0
  done
  return 1
}

# autotester_print_word TEXT [NAME VALUE]...: prints the text as one word, with a variable in place of each value.
autotester_print_word() {
  local text=$1
  (($# > 1)) || { printf %q "$text"; return; }
  while [[ $text == *"$3"* ]]; do
    autotester_print_word "${text%%"$3"*}" "${@:4}"
    # shellcheck disable=SC2016
    printf '"${%s-}"' "$2"
    text=${text#*"$3"}
  done
  autotester_print_word "$text" "${@:4}"
}
