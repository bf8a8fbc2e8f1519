# shellcheck shell=bash disable=SC2154,SC1090
# What lets a rerun go on from any step. Only a job with `rerun` has this. Expects attempt.sh and $resumption, a folder.

own_functions+=(keep_environment restore_environment enter_step leave_step note_last_command)
position='' is_mark_new=false

# From here on a variable is saved only if the steps still export it.
# shellcheck disable=SC2046
export -n $(compgen -e)

# keep_environment FILE: the file is whole and of this run, or it is absent.
keep_environment() {
  { print_environment >"$1.new" && mv -f "$1.new" "$1"; } || rm -f "$1" || :
}

# restore_environment FILE [NAME=VALUE...]: the next step begins with what was kept, and these variables.
restore_environment() (
  unset -f "${own_functions[@]}" autotester_{take_out_secrets,holds_secret,print_word}
  shopt -s extglob
  if [ ! -f "$1" ] || ! . "$1"; then
    echo "its workspace has lost $1, the environment to go on with"
    exit 1
  fi
  export AUTOTESTER_EXPORTS "${@:2}"
  keep_exports
)

# enter_step [POSITION]: the environment is kept only around the job's own steps, which have a position.
enter_step() {
  position=${1-}
  if mkdir -p "$resumption" && rm -f "$resumption"/last-command{,.earlier}; then is_mark_new=true; fi
  [ -z "$position" ] || keep_environment "$resumption/before-$position.sh"
}

leave_step() {
  [ -z "$position" ] || keep_environment "$resumption/after-$position.sh"
  position='' is_mark_new=false
}

note_last_command() {
  local mark=$resumption/last-command
  if $is_mark_new && [[ -e $mark.earlier && $mark -nt $mark.earlier ]]; then
    note last_command "$(stat -c %.9Y "$mark")"
  fi
}

trap 'note code $?; note_last_command; leave_step; exit 3' ERR
