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

# check_sandbox ENTER_SCRIPT ADVICE: faults.rs adds the remedy to what bubblewrap says.
check_sandbox() {
  if ! type bwrap &>/dev/null; then
    fault "bwrap is missing: $2"
  elif ! said=$("$BASH" --norc -c "$1" enter -c : 2>&1 </dev/null); then
    fault "bubblewrap said: $said"
  fi
}

# check_container ENTER_SCRIPT
check_container() {
  local inside='type env grep head readlink rm timeout tr >/dev/null && echo has-entered'
  said=$("$BASH" --norc -c "$1" enter --norc -c "$inside" 2>&1 </dev/null)
  [[ $said == *has-entered* ]] || fault "the container does not start: ${said:-its bash did not run}"
}
