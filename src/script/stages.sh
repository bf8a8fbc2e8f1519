# shellcheck shell=bash disable=SC2154,SC2043,SC2016
# What an attempt's script and its reproducer share. pieces.rs says how this file is read.

#: dependency_path
export __ALIAS___PATH="$work"/deps/__ALIAS__

# Each attempt has another folder, which must not enter the hash.
#: ccache
export CCACHE_DIR="$AUTOTESTER_CACHE/ccache" CCACHE_BASEDIR="$work" CCACHE_NOHASHDIR=1

#: job_env
job_env() { __EXPORT__; }; job_env

# `module` is a shell function, which a cleared environment lacks. This one loads the real one on first use.
# OpenHPC's script does nothing inside a batch job, which it expects to inherit `module`, so it must not see one.
# shellcheck disable=SC1090
#: find_module
type module &>/dev/null || module() {
  unset -f module; local init
  for init in /etc/profile.d/{modules,lmod,z00_lmod}.sh /usr/share/{[Mm]odules,lmod/lmod}/init/bash; do
    [ ! -r "$init" ] || SLURM_NODELIST='' PBS_NODEFILE='' . "$init" || :
    ! type module &>/dev/null || break
  done
  module "$@"
}

# Old module systems exit 0 after a failed load, hence the second question.
# shellcheck disable=SC2015
#: load_modules
for name in __MODULES__; do
  module load "$name" && module is-loaded "$name" || { echo "error: cannot load module $name"; exit 1; }
done

# `step [NAME]` runs its input. Each step has a shell of its own, so that `exit`, `exec` and traps end only that
# step; its exports and functions reach the next through the file $AUTOTESTER_EXPORTS.
# What a step's shell runs is one line in the end, so that errors give the step's own line numbers.
#: step
keep_exports() { { export -p; declare -f; } >|"$AUTOTESTER_EXPORTS"; }; keep_exports
step() {
  [ -z "${1-}" ] || printf '\n__MARKER__%s\n' "$1"
  env -i "$BASH" --norc -O extglob -c '. "$1"; shift; cd .; set -eo pipefail;'\
' trap "{ keep_exports; } 2>&-" EXIT; eval "$(</dev/stdin)" </dev/null;'\
' { set -- $?; keep_exports && exit "$1"; } 2>&-' "${1-}" "$AUTOTESTER_EXPORTS"
}
