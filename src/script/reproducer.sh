# shellcheck shell=bash disable=SC2164,SC2155,SC1091
# The lines of a reproducer, which runs under `bash -e`. pieces.rs says how this file is read.

#: require_secret
: "${__NAME__:?export this secret first}"

# This fails in a folder that has a `src` of its own, before git could touch it.
#: start
mkdir src

# `get FOLDER URL COMMIT...` fetches the commits, and checks out the first. Tags follow only a fetch into a ref.
#: define_get
get() { git init __OPTIONS__ "$1"; git -C "$1" fetch -q -- "$2" "$3:refs/got" "${@:4}"
  git -C "$1" checkout -q "$3"; git -C "$1" update-ref -d refs/got; }

#: get
get __FOLDER__ __URL__ __COMMITS__

#: name_target
git -C src update-ref __REF__ __COMMIT__

#: merge
(__EXPORT_IDENTITY__
  git -C src merge -q --no-ff --no-log --no-gpg-sign -m __MESSAGE__ __HEAD__)

#: enter_checkout
unset -f get; work=$PWD; cd src

#: exports_file
export AUTOTESTER_EXPORTS=$(mktemp); trap 'rm "$AUTOTESTER_EXPORTS"' EXIT

#: caches
export AUTOTESTER_CACHE="$work/cache"; mkdir -p __FOLDERS__

# The rest is for going on in a workspace that was kept.

#: log_in
# After: ssh __HOST__

#: enter_workspace
cd __WORKSPACE__ && source ../__SAVED__

#: rerun_step
bash -eo pipefail -c '__STEP__'
