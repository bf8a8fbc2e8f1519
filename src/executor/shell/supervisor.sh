# shellcheck shell=bash disable=SC2154,SC2329,SC2317
# Runs one attempt from outside its sandbox, and records how it ended in control/exit.
# records.rs reads what it writes, so a change to any of that needs a new version there.
# Expects the variables that supervisor.rs sets, processes.sh, trees.sh, and $sandbox (empty for none).

work=$folder/work control=$folder/control

# Of several supervisors that were started for one attempt, only one makes this link.
ln -sT "${SLURM_JOB_ID:-$$}" "$control/claim" || { [ -L "$control/claim" ]; exit; }

# Ends the job's processes, and waits until what they printed is in the log.
end_job() {
  exec 7>&-
  kill %2 2>/dev/null # the job, which may be too young to have its mark
  end_marked "$mark"
  # A process that is not ours to end may have been handed the pipe, so the wait has a limit.
  for _ in {1..3000}; do kill -0 "${logger-}" 2>/dev/null || return 0; sleep 0.01; done
  kill "$logger"
}

# finish VERDICT [DETAIL]
finish() {
  trap '' TERM INT HUP
  rm -f "$control/output"
  if [ "$cache_writes" = discard ]; then chmod u+rwx "$work"; remove_tree "$cache"; fi
  printf 'version %s\n%s\n%s' "$records_version" "$1" "${2-}" >"$control/exit.new" &&
    mv "$control/exit.new" "$control/exit"
  exit
}
trap 'trap "" TERM INT HUP; end_job; finish lost "the job was stopped from outside"' TERM INT HUP

# Whoever started this waits for its output to close.
exec </dev/null >>"$control/messages" 2>&1

check_health() {
  [ -z "$health" ] || timeout -k 2 120 bash -ec "$health" >"$control/health" 2>&1 ||
    finish "unhealthy $host" "$(status=$?; tail -c 2000 "$control/health" | grep . || echo "the check exited with status $status")"
}

prepare() {
  local name
  mkdir -p "$work"/{home,tmp} && mkfifo "$control/output" && : >>"$folder/log" || return
  printf 'host\0%s\0started\0%s\0' "$host" "$(stat -c %.9Y "$control/claim")" >"$control/notes" || return
  for name in "${caches[@]}"; do
    mkdir -p "$shared_cache/$name" "$cache/$name" || return
    # A cache holds what was built from private sources.
    [ ! -O "$shared_cache" ] || chmod go= "$shared_cache"
    # Other jobs may be changing it, and part of a cache is still a cache.
    [ "$cache_writes" = keep ] || cp -aT --reflink=auto "$shared_cache/$name" "$cache/$name" || :
  done
}

host=${SLURMD_NODENAME:-$HOSTNAME}
prepare || finish lost "cannot prepare $folder on $host: $(tail -c 500 "$control/messages")"
check_health

if ((${#sandbox[@]})); then
  sandbox+=(--bind "$work" "$work" --ro-bind "$control/job.sh" "$control/job.sh")
  [ ! -d "$folder/history" ] || sandbox+=(--ro-bind "$folder/history" "$folder/history")
  if [ "$cache_writes" = keep ]; then
    for name in "${caches[@]}"; do sandbox+=(--bind "$cache/$name" "$cache/$name"); done
  fi
fi

# The job holds a pipe, never the log itself, so it can neither rewrite the log nor pass its limit.
{ (ulimit -c 0 -f "$max_log_kib" && exec cat >>"$folder/log") || { end_marked "$mark"; false; }; } <"$control/output" &
logger=$!
exec 7>"$control/output"
(
  ulimit -S -x "$mark" 2>/dev/null
  exec timeout "$seconds" "${sandbox[@]}" "$BASH" --norc "$control/job.sh"
) >&7 2>&1 7>&- 18>>"$control/notes" &
wait $!
status=$?

end_job
wait $logger
logged=$?
unset logger
if ((logged != 0 && logged != 143)); then
  (($(stat -c %s "$folder/log") < max_log_kib * 1024)) || finish flooded "$max_log_kib"
  finish lost "cannot write the log on $host: is the disk full?"
fi

((status != 0)) || finish passed
head -c 65536 /dev/zero >"$control/room" || { rm -f "$control/room"; finish lost "the disk is full on $host"; }
rm -f "$control/room"
check_health
((status != 3)) || finish failed
((status != 124)) || finish timeout
((status <= 128)) || finish "killed $((status - 128))"
finish unstarted "$(tail -c 500 "$folder/log")"
