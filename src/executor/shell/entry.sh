# shellcheck shell=bash disable=SC2154,SC2034
# The supervisor's side of inside.sh: starts it through control/enter.sh, hears from it, and ends it.
# Expects processes.sh and the supervisor's variables. Descriptor 5 is read for reports, and 8 is the job's lifeline.

# in_clean_shell SCRIPT ARGUMENT...: a runtime gets neither the secrets nor anything else that could steer it.
in_clean_shell() {
  local name kept=()
  for name in PATH HOME USER LOGNAME SLURM_JOB_GPUS; do [ -z "${!name-}" ] || kept+=("$name=${!name}"); done
  [ -z "$runtime" ] || kept+=("AUTOTESTER_SCRATCH=$control/scratch")
  env -i "${kept[@]}" "$BASH" --norc "$@"
}

# Sets $entry. What the job prints goes to descriptor 7, and what the runtime says to control/complaints.
start_entry() {
  local name outer=()
  for name in "${namespaces[@]}"; do outer+=("$(readlink "/proc/self/ns/$name")"); done
  # Opened for both ways first, a pipe makes no open wait.
  # shellcheck disable=SC2094
  exec 8<>"$control/orders" 9<"$control/orders" 6<>"$control/reports" 5<"$control/reports"
  set -m
  {
    # Slurm signals every process of a job, and a runtime that died of it would take the job's with it at once.
    trap '' TERM INT HUP
    # Podman leaves a process that all the user's containers share, so that must carry no mark.
    [ "$runtime" = podman ] || ulimit -S -x $((mark + 1)) 2>/dev/null
    in_clean_shell "$control/enter.sh" --norc "$control/inside.sh" "$control/job.sh" "$mark" "${outer[@]}" ||
      echo "exit status $?" >&2
    echo gone >&4
  } <&9 >&7 2>"$control/complaints" 3>>"$control/notes" 4>&6 5<&- 6>&- 7>&- 8>&- 9<&- &
  entry=$!
  set +m
  exec 6>&- 7>&- 9<&-
}

# await_entry SECONDS: fails if the sandbox or the container did not start.
await_entry() {
  { read -r -t "$1" -u 5 && [ "$REPLY" = entered ]; } 8>&- &
  wait $!
}

# Lets the job start. An image has a PATH of its own, and the job's script sets the other names that are left out.
send_variables() {
  local name
  for name in $(compgen -e); do
    case $name in PATH | HOME | PWD | OLDPWD | SHLVL | _) ;; *) printf '%s=%s\0' "$name" "${!name}" ;; esac
  done
  printf '\0'
} >&8

# The statuses of $listener. One from 65 to 128 is 64 more than the signal that killed the job's script.
readonly passed=0 broke=1 vanished=2 failed=3 signalled=64 timed_out=$((128 + $(kill -l USR2)))

# Sets $listener, which ends when the job's script does or its time is up.
listen() {
  {
    trap '' TERM INT HUP
    read -r -n 32 -u 5 || exit $vanished
    case $REPLY in
      'ended 0') exit $passed ;;
      'ended 129' | 'ended 1'[3-8][0-9] | 'ended 19'[0-2]) exit $((${REPLY#* } - 128 + signalled)) ;;
      'ended 3') exit $failed ;;
      'ended '*) exit $broke ;;
      gone) exit $vanished ;;
      *) exit $failed ;;
    esac
  } 8>&- &
  listener=$!
  exec 9> >(count_time 5<&- 8>&-)
}

# Counts ticks and not the clock, so that a tick is all that it costs when Slurm suspends the job.
# It stops when its input is closed.
count_time() {
  trap '' TERM INT HUP
  for ((; ticks > 0; ticks--)); do
    read -r -t "$tick"
    (($? > 128)) || return
  done
  kill -USR2 "$listener"
}

# ends_within HUNDREDTHS PID
ends_within() {
  local left
  for ((left = $1; left > 0; left--)); do
    kill -0 "$2" 2>/dev/null || return 0
    sleep 0.01
  done
  return 1
}

# end_entry HUNDREDTHS: lets the runtime tidy up for that long, and then kills what is left.
end_entry() {
  exec 8>&-
  if ! ends_within "$1" "$entry"; then
    kill -KILL -- "-$entry"
    [ ! -e "$control/remove.sh" ] || in_clean_shell "$control/remove.sh"
  fi
  kill_marked "$mark"
}
