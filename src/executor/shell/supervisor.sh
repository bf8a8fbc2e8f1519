# shellcheck shell=bash disable=SC2154,SC2329,SC2317
# Runs one attempt from outside its sandbox, and records how it ended in control/exit.
# records.rs reads what it writes, so a change to any of that needs a new version there.
# Expects the variables that supervisor.rs sets, processes.sh, trees.sh and entry.sh.

control=$folder/control

# Of several supervisors that were started for one attempt, only one makes this link.
ln -sT "${SLURM_JOB_ID:-$$}" "$control/claim" || { [ -L "$control/claim" ]; exit; }

entry='' listener='' logger='' status='' has_entered=false first_signal=TERM

# Ends the job's processes, and waits until what they printed is in the log.
end_job() {
  local signal=$first_signal
  exec 7>&- 9>&-
  # Each process gets one SIGTERM, since a second would end what its trap has started. Slurm sends its own to all.
  first_signal=0
  [ "$status" != $((signalled + 15)) ] || signal=0
  end_marked "$mark" "$signal"
  if $has_entered; then end_entry 1000; elif [ -n "$entry" ]; then end_entry 100; fi
  # A process that is not ours to end may have been handed the pipe, so the wait has a limit.
  ends_within 3000 "$logger" || kill -KILL "$logger"
}

# finish VERDICT [DETAIL]
finish() {
  trap '' TERM INT HUP
  rm -f "$control"/{output,orders,reports}
  [ -z "$runtime" ] || remove_tree "$control/scratch"
  # A rerun goes on with the copy of the cache that the steps have written to.
  if [ "$cache_writes" = discard ] && ! $may_be_rerun && ! $is_rerun; then chmod u+rwx "$work"; remove_tree "$cache"; fi
  printf 'version %s\n%s\n%s' "$records_version" "$1" "${2-}" >"$control/exit.new" &&
    mv "$control/exit.new" "$control/exit"
  exit
}

stop() {
  trap '' TERM INT HUP
  if [[ -n ${SLURM_JOB_ID-} && -n $listener && -z $status ]] && ends_within 20 "$listener"; then
    wait "$listener"
    status=$?
  fi
  end_job
  finish lost "the job was stopped from outside"
}
trap stop TERM INT HUP

# Whoever started this waits for its output to close.
exec </dev/null >>"$control/messages" 2>&1

check_health() {
  [ -z "$health" ] || timeout -k 2 120 bash -ec "$health" >"$control/health" 2>&1 ||
    finish "unhealthy $host" "$(status=$?; tail -c 2000 "$control/health" | grep . || echo "the check exited with status $status")"
}

prepare() {
  local name
  mkdir -p "$work"/{home,tmp} && mkfifo "$control"/{output,orders,reports} && : >>"$folder/log" || return
  printf 'host\0%s\0started\0%s\0' "$host" "$(stat -c %.9Y "$control/claim")" >"$control/notes" || return
  for name in "${caches[@]}"; do
    mkdir -p "$shared_cache/$name" || return
    # Retention takes this for the time of its last use.
    touch "$shared_cache/$name"
    # A cache holds what was built from private sources.
    [ ! -O "$shared_cache" ] || chmod go= "$shared_cache"
    if [ "$cache_writes" = discard ] && ! $is_rerun; then
      mkdir -p "$cache/$name" || return
      # Other jobs may be changing it, and part of a cache is still a cache.
      cp -aT --reflink=auto "$shared_cache/$name" "$cache/$name" || :
    fi
  done
}

host=${SLURMD_NODENAME:-$HOSTNAME}
if $is_rerun && [[ -L $work || -L $work/src || ! -d $work/src ]]; then
  finish lost "its workspace is gone: $work/src is no folder on $host"
fi
prepare || finish lost "cannot prepare $folder on $host: $(tail -c 500 "$control/messages")"
check_health

# An MPI launcher that sees Slurm's variables starts its ranks with `srun`, which a confined job cannot reach.
# These keep Open MPI 4 and 5, MPICH and Intel MPI on this node.
if $is_confined && [[ -n ${SLURM_JOB_ID-} && ($network != true || ${SLURM_JOB_NUM_NODES-1} == 1) ]]; then
  export OMPI_MCA_ras=^slurm OMPI_MCA_plm=isolated PRTE_MCA_ras=^slurm PRTE_MCA_plm=^slurm
  export HYDRA_RMK=user HYDRA_LAUNCHER=fork I_MPI_HYDRA_BOOTSTRAP=fork
fi

# The job holds a pipe, never the log itself, so it can neither rewrite the log nor pass its limit.
{
  trap '' TERM INT HUP
  (ulimit -c 0 -f "$max_log_kib" && exec cat >>"$folder/log") || { end_marked "$mark"; false; }
} <"$control/output" &
logger=$!
exec 7>"$control/output"

start_entry
# Fetching or unpacking an image is not the job's doing, so it has time of its own.
if await_entry $((ticks + 300)); then
  has_entered=true
  send_variables
  listen
  wait "$listener"
  status=$?
fi

end_job
wait "$logger"
logged=$?
logger=''
if ((logged != 0 && logged != 137)); then
  (($(stat -c %s "$folder/log") < max_log_kib * 1024)) || finish flooded "$max_log_kib"
  finish lost "cannot write the log on $host: is the disk full?"
fi

[ "$status" != "$passed" ] || finish passed
head -c 65536 /dev/zero >"$control/room" || { rm -f "$control/room"; finish lost "the disk is full on $host"; }
rm -f "$control/room"
check_health
complaints=$(tail -c 700 "$control/complaints")
case $status in
  '')
    [ -n "$runtime" ] || finish unstarted "$complaints"
    finish lost "the container did not start on $host: ${complaints:-$runtime did not get to run its bash}"
    ;;
  "$failed") finish failed ;;
  "$timed_out") finish timeout ;;
  "$broke") finish lost "the job did not start: $(tail -c 500 "$folder/log")" ;;
esac
((status <= signalled || status > 128)) || finish "killed $((status - signalled))"
finish lost "${runtime:-what holds the job} ended before the job did, on $host: $complaints"
