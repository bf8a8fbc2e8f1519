# shellcheck shell=bash disable=SC2154
# Slurm's commands. Expects $try_again, the exit status that asks for another try later.
# CLUSTERS is empty for the one that the commands speak to unasked.

# keep_only NAMES: exports no other variable, so that every command sees the Slurm that `sbatch` does.
keep_only() {
  for name in $(compgen -e); do [[ " $1 " == *" $name "* ]] || export -n "${name?}"; done
}

# list_variables: the names of the login's variables, one on each line.
list_variables() {
  compgen -e
}

# list_jobs CLUSTERS NAME,NAME...: the time, and then the fields that queue.rs reads.
# However squeue fails, that says nothing about the jobs.
list_jobs() {
  local fields=(Name JobID Cluster State Partition QOS TimeLimit TimeUsed SubmitTime StartTime EndTime PreemptTime)
  type squeue >/dev/null || exit
  unset "${!SQUEUE_@}"
  date +%s
  # A federation goes on listing the copies of a job that it has dropped, under a number that means "none".
  SLURM_TIME_FORMAT=%s squeue ${1:+"--clusters=$1"} -h -a --sibling -t all -u "$UID" -n "$2" \
    -O "$(printf '%s:0|,' "${fields[@]}")Reason:0" | { grep -vF '|4294967294|' || :; } || exit "$try_again"
}

# list_accounted_jobs CLUSTERS ID,ID...: prints nothing on a cluster without accounting.
list_accounted_jobs() {
  local where=--federation
  [ -z "$1" ] || where=--clusters=$1
  timeout 60 sacct "$where" -nPX -o JobName,JobID,State,Elapsed,Suspended -j "$2" 2>/dev/null || :
}

# list_time_limits CLUSTERS PARTITION,PARTITION...: prints nothing if sinfo fails.
list_time_limits() {
  timeout 60 sinfo ${1:+"--clusters=$1"} -h -p "$2" -o '%R|%l' 2>/dev/null || :
}

# find_job CLUSTERS NAME CONTROL_FOLDER: prints what `sbatch --parsable` did, or nothing if it took no such job.
find_job() {
  local clusters listed id cluster
  grep -sE '^ *[0-9]+(;|\s*$)' "$3/submitted" && return
  # A variable that was not kept is still set, but no longer exported.
  clusters=${1:-$(printenv SLURM_CLUSTERS || printenv SBATCH_CLUSTERS || :)}
  listed=$(list_jobs "$clusters" "$2") || exit
  if IFS='|' read -r _ id cluster _ < <(grep -F "$2|" <<<"$listed"); then
    echo "$id${clusters:+;$cluster}"
  else
    readlink "$3/claim" || :
  fi
}

# submit_once CLUSTERS NAME SBATCH_ARGUMENT...: in the attempt's control folder, prints the id of its job, new or not.
submit_once() {
  local answer
  type sbatch >/dev/null
  # Where the file system has no locks, two jobs may be queued; the claim still lets only one run.
  exec 9>>submit.lock
  flock -w 60 9 2>/dev/null || :
  answer=$(find_job "$1" "$2" .)
  [ -n "$answer" ] || answer=$(SLURM_EXPORT_ENV=ALL sbatch "${@:3}" supervisor.sh)
  # Only this answer tells which cluster a site's own filter has chosen.
  echo "$answer" >submitted || :
  echo "$answer"
}

# try_request SBATCH_ARGUMENT...: submits nothing.
try_request() {
  local said
  said=$(sbatch --test-only "$@" --wrap true 2>&1) || { echo "$said" >&2; exit 1; }
  echo "$said"
}

# cancel_job CLUSTERS NAME
cancel_job() {
  type scancel >/dev/null
  unset "${!SCANCEL_@}"
  scancel ${1:+"--clusters=$1"} -Q -u "$UID" -n "$2" || exit "$try_again"
}

# check_slurm CLUSTERS: needs faults.sh.
check_slurm() {
  if ! type sbatch squeue scancel &>/dev/null; then
    fault 'sbatch, squeue or scancel is not on PATH: install the Slurm clients, or name a login node in ssh'
  elif ! said=$(list_jobs "$1" autotester-doctor 2>&1 >/dev/null); then
    fault "Slurm takes no job ($said): check the controller and SLURM_CONF, and name other variables that it needs in keep_env"
  fi
}
