# shellcheck shell=bash
# What `autotester doctor` checks on a host. Each fault is printed with how to mend it, and ended by NUL.
set +e

fault() { printf '%s\0' "$1"; }

for tool in setsid timeout realpath grep tar find; do
  type "$tool" &>/dev/null || fault "$tool is missing: install coreutils, util-linux, grep, tar and findutils"
done
(ulimit -S -x 12345 && grep -q '^Max file locks  *12345 ' /proc/self/limits) 2>/dev/null ||
  fault "the processes of a job cannot be found here: jobs need Linux with /proc, and no hard limit on file locks"

# check_work_dir FOLDER
check_work_dir() {
  said=$({ mkdir -p "$1" && probe=$(mktemp -p "$1") && rm "$probe"; } 2>&1) ||
    fault "cannot write to work_dir ($said): give it to $(id -un), or choose another"
}

# check_unreadable FILE...
check_unreadable() {
  local file advice='use the sandbox, or run jobs through ssh as a user who cannot read it'
  for file; do
    [ ! -r "$file" ] || fault "with sandbox: none, jobs can read $file: $advice"
  done
}

# check_sandbox ADVICE: needs $sandbox from sandbox.sh.
# shellcheck disable=SC2154
check_sandbox() {
  if ! type bwrap &>/dev/null; then
    fault "bwrap is missing: $1"
  elif ! said=$("${sandbox[@]}" "$BASH" -c : 2>&1); then
    fault "the sandbox does not start ($said): check binds, $1"
  fi
}
