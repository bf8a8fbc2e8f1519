# shellcheck shell=bash
# Finding a job's processes.
#
# A daemon can leave its parent, its session and its environment behind, but it keeps its resource limits.
# So a job gets a number of its own, its mark, as the limit on file locks, which Linux does not enforce.
# The processes that hold its sandbox or container open have the next number.

# signal_marked MARK SIGNAL: fails if no process has the mark, which may be a pattern.
signal_marked() {
  local limits stat marked=()
  # shellcheck disable=SC2013
  for limits in $(grep -lsE "^Max file locks +($1) " /proc/[0-9]*/limits); do
    read -r stat 2>/dev/null <"${limits%limits}stat" || continue
    [[ ${stat##*) } == Z* && ! $(echo "${limits%limits}"task/*) == *' '* ]] && continue
    marked+=("${stat%% *}")
  done
  # All at once, so that no shell sees its child die before it has the signal itself.
  ((${#marked[@]})) && kill -"$2" "${marked[@]}" 2>/dev/null
}

# end_marked MARK [FIRST_SIGNAL]: gives the processes two seconds to release their devices, then kills them.
end_marked() {
  # On a busy host the rounds are slow, and Slurm kills the supervisor a few seconds after its signal.
  local round deadline=$((SECONDS + 3))
  signal_marked "$1" "${2-TERM}" || return 0
  for round in {1..140}; do
    sleep 0.05
    signal_marked "$1" $((round < 40 && SECONDS < deadline ? 0 : 9)) || return 0
  done
}

# kill_marked MARK: kills the job's processes, and those that hold its sandbox or container open.
kill_marked() {
  for _ in {1..100}; do
    signal_marked "$1|$(($1 + 1))" 9 || return 0
    sleep 0.05
  done
}

# supervisor_of FOLDER: prints the process id, unless the process is gone or another has its id by now.
supervisor_of() {
  local pid
  pid=$(readlink "$1/control/claim") && grep -qsF -- "$1/control/" "/proc/$pid/cmdline" && echo "$pid"
}
