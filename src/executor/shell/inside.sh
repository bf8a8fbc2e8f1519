# shellcheck shell=bash
# The first process in a job's sandbox or container. Usage: inside.sh JOB_SCRIPT MARK [OUTER_NAMESPACE...]
#
# When that process ends, the kernel kills all the others at once. So this one outlasts the job, until the supervisor
# has given them their time and closes standard input. Before that, standard input brings the job's variables, where
# no runtime can evaluate, store or show them. Descriptor 3 is for the job's notes. Descriptor 4 tells the supervisor
# `entered` and then `ended STATUS`, so a runtime's own exit status is never taken for the job's.

trap '' TERM INT HUP
trap exit USR1
refuse() { echo "$1" >&2; exit 1; }

type env readlink rm &>/dev/null || refuse "coreutils are missing there"
# A site can set up its runtime to leave out a namespace, with no more than a warning.
for outer in "${@:3}"; do
  [ "$(readlink "/proc/self/ns/${outer%%:*}" || echo "$outer")" != "$outer" ] ||
    refuse "the runtime gave it no ${outer%%:*} namespace of its own: allow that in the runtime's configuration"
done

# The job must be able to trap what is ignored here. Before coreutils 8.31, only `timeout` gives the signals back.
if env --default-signal --version &>/dev/null; then
  set -- "$2" env --default-signal "$BASH" --norc "$1"
else
  set -- "$2" timeout --foreground 0 "$BASH" --norc "$1"
fi

exec 2>/dev/null
ulimit -S -x $(($1 + 1))
echo entered >&4
while :; do
  read -rd '' || exit
  [ -n "$REPLY" ] || break
  export "${REPLY?}"
done
{ read -r; kill -USR1 $$; } <&0 >/dev/null 3>&- 4>&- &

# The job gets a process group of its own.
set -m
{ ulimit -S -x "$1" 2>/dev/null; exec "${@:2}"; } </dev/null 2>&1 18>&3 3>&- 4>&- &
set +m
wait $!
echo "ended $?" >&4
wait
