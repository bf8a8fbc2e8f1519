# shellcheck shell=bash disable=SC2154
# Slurm's commands. Expects $try_again, the exit status that asks for another try later.

# list_jobs NAME,NAME...: however squeue fails, that says nothing about the jobs.
list_jobs() {
  type squeue >/dev/null
  unset "${!SQUEUE_@}"
  squeue -h -a -t all -u "$UID" -o '%j|%i|%T|%r' -n "$1" || exit "$try_again"
}

# list_accounted_jobs ID,ID...: prints nothing on a cluster without accounting.
list_accounted_jobs() {
  timeout 60 sacct -nPX -o JobName,JobID,State -j "$1" 2>/dev/null || :
}

# submit_once NAME SBATCH_ARGUMENT...: in the attempt's control folder, prints the id of its job, new or not.
submit_once() {
  type sbatch >/dev/null
  # Where the file system has no locks, two jobs may be queued; the claim still lets only one run.
  exec 9>>submit.lock
  flock -w 60 9 2>/dev/null || :
  readlink claim && exit
  queued=$(list_jobs "$1")
  [ -z "$queued" ] || { cut -d'|' -f2 <<<"$queued"; exit; }
  SLURM_EXPORT_ENV=ALL sbatch "${@:2}" supervisor.sh
}

# cancel_job NAME
cancel_job() {
  unset "${!SCANCEL_@}"
  scancel -Q -u "$UID" -n "$1" || exit "$try_again"
}

# check_slurm SBATCH_OPTION...: needs faults.sh.
check_slurm() {
  if ! type sbatch squeue scancel &>/dev/null; then
    fault 'sbatch, squeue or scancel is not on PATH: install the Slurm clients, or name a login node in ssh'
  elif ! said=$(sbatch --test-only "$@" --wrap true 2>&1); then
    fault "Slurm takes no job ($said): check the controller, SLURM_CONF and this executor's options"
  fi
}
