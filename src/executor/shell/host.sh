# shellcheck shell=bash
# What the local and the Slurm executor do alike on their host.

# install_attempt FOLDER JOB_SCRIPT SUPERVISOR_SCRIPT KEPT_NAMES [SECRET=VALUE...]
# Writes both scripts and enters their folder. Afterwards only the kept variables and the secrets are exported, and
# no function is defined, so whatever starts the supervisor must be included after the call.
install_attempt() {
  mkdir -p "$1/control"
  cd "$1/control" || exit
  # A script that may be running already is left as it is.
  [ -e job.sh ] || { printf %s "$2" >"job.$$"; mv "job.$$" job.sh; }
  [ -e supervisor.sh ] || { printf %s "$3" >"supervisor.$$"; mv "supervisor.$$" supervisor.sh; }
  for name in $(compgen -e); do [[ " $4 " == *" $name "* ]] || export -n "${name?}"; done
  # shellcheck disable=SC2046
  unset -f $(compgen -A function)
  export PATH "${@:5}"
}

# discard_copy FOLDER
discard_copy() {
  # Builds leave folders that are read-only.
  chmod -R u+rwX "$1" 2>/dev/null || :
  rm -rf "$1"
}

# measure_copy FOLDER: prints a total even if some folders cannot be read, and none if the copy is gone.
measure_copy() {
  timeout 120 du -sb "$1" 2>/dev/null || :
}

# check_device COMMAND [NAME=VALUE...]: prints the command's status on one line, and then the end of its output.
check_device() {
  # The output goes to a file, since whatever the check leaves running would hold a pipe open.
  out=$(mktemp)
  trap 'rm -f "$out"' EXIT
  status=0
  env "${@:2}" timeout -k 2 120 bash -ec "$1" </dev/null >"$out" 2>&1 || status=$?
  echo "$status"
  tail -c 2000 "$out"
}
