# shellcheck shell=bash
# Starts and stops a supervisor on this host.

# require_bwrap ADVICE
require_bwrap() {
  type bwrap &>/dev/null || { echo "bwrap is missing: $1" >&2; exit 1; }
}

# start_supervisor FOLDER: prints the process id of the supervisor that has claimed the attempt.
start_supervisor() {
  # The supervisor closes the pipe once the attempt is claimed.
  said=$(setsid "$BASH" --norc "$1/control/supervisor.sh" </dev/null 2>&1 &)
  readlink "$1/control/claim" || { echo "the job did not start: $said" >&2; exit 1; }
}

# stop_supervisor FOLDER: needs processes.sh. A supervisor that has ended already is no error.
stop_supervisor() {
  local pid
  pid=$(supervisor_of "$1") || return 0
  kill "$pid" || :
}

# end_abandoned FOLDER MARK: needs processes.sh. Ends all of a job whose supervisor has died.
end_abandoned() {
  end_marked "$2"
  kill_marked "$2"
  [ ! -e "$1/control/remove.sh" ] || "$BASH" --norc "$1/control/remove.sh" </dev/null &>/dev/null || :
}
