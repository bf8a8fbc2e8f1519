# shellcheck shell=bash
# What the local and the Slurm executor do alike on their host.

# install_scripts FOLDER [NAME TEXT]...: enters the attempt's control folder, where each script appears whole.
install_scripts() {
  local drafts=()
  mkdir -p "$1/control/drafts.$$"
  cd "$1/control" || exit
  shift
  while (($#)); do
    # A script that may be running already is left as it is.
    [ -e "$1" ] || { printf %s "$2" >"drafts.$$/$1"; drafts+=("drafts.$$/$1"); }
    shift 2
  done
  ((${#drafts[@]} == 0)) || mv "${drafts[@]}" .
}

# clear_environment KEPT_NAMES [SECRET=VALUE...]: afterwards only the kept variables and the secrets are exported,
# and no function is defined, so whatever starts the supervisor must be included after the call.
clear_environment() {
  for name in $(compgen -e); do [[ " $1 " == *" $name "* ]] || export -n "${name?}"; done
  # shellcheck disable=SC2046
  unset -f $(compgen -A function)
  export PATH "${@:2}"
}

# discard_copy FOLDER: needs trees.sh. The files of `history` may be other attempts' too, so their modes stay.
discard_copy() {
  remove_tree "$1/work"
  # A supervisor that was killed has left a container's /tmp there.
  remove_tree "$1/control"
  rm -rf "$1"
}

# measure_copy FOLDER: needs trees.sh. Prints the bytes that discarding it would free, and nothing if it is gone.
measure_copy() {
  cd "$1" 2>/dev/null || return 0
  open_tree work
  open_tree control
  {
    find . -mindepth 1 -maxdepth 1 ! -name history -print0
    [ ! -d history ] || find history -type f -links 1 -print0
  } | timeout 120 du -scb --files0-from=- 2>/dev/null | tail -n 1 || :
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
