# shellcheck shell=bash
# Finding a job's processes.
#
# A daemon can leave its parent, its session and its environment behind, but it keeps its resource limits.
# So a job gets a number of its own, its mark, as the limit on file locks, which Linux does not enforce.

# signal_marked MARK SIGNAL: fails if no process has the mark.
signal_marked() {
  local limits stat found=1
  # shellcheck disable=SC2013
  for limits in $(grep -ls "^Max file locks  *$1 " /proc/[0-9]*/limits); do
    read -r stat 2>/dev/null <"${limits%limits}stat" || continue
    [[ ${stat##*) } == Z* && ! $(echo "${limits%limits}"task/*) == *' '* ]] && continue
    kill -"$2" "${stat%% *}" 2>/dev/null && found=0
  done
  return $found
}

# end_marked MARK: gives the processes two seconds to release their devices, then kills them.
end_marked() {
  local round
  signal_marked "$1" TERM || return 0
  for round in {1..140}; do
    sleep 0.05
    signal_marked "$1" $((round < 40 ? 0 : 9)) || return 0
  done
}

# supervisor_of FOLDER: prints the process id, unless the process is gone or another has its id by now.
supervisor_of() {
  local pid
  pid=$(readlink "$1/control/claim") && grep -qsF -- "$1/control/" "/proc/$pid/cmdline" && echo "$pid"
}
