# shellcheck shell=bash disable=SC2164,SC2155,SC1091,SC2043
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

# A job that gives artifacts runs in a copy of the checkout, and leaves them in a folder beside that.
#: supplier_start
(mkdir -p __FOLDER__/artifacts; __SOURCE__; cd __FOLDER__

#: supplier_end
shopt -s globstar dotglob
for file in __PATTERNS__; do [ ! -f "$file" ] || cp --parents -- "$file" ../artifacts; done)

#: supplier_copies_source
cp -a src __FOLDER__

#: supplier_has_no_source
mkdir __FOLDER__/src

#: take_artifacts
cp -af __FOLDER__/artifacts/. src

#: jenkins_supplier
# The artifacts of the Jenkins job __NAME__ are left out.

# It is a batch job, as the attempt was, because `salloc` would run the steps on the login node.
#: batch
(trap 'cat ../slurm.log' EXIT; sbatch --wait __OPTIONS__ --export=ALL --chdir=. --output=../slurm.log __SCRIPT__
)

#: batch_start
#!/usr/bin/env bash
set -e; work=${PWD%/*}

# The rest is for going on in a workspace that was kept.

#: log_in
# After: ssh __HOST__

#: take_environment
source ../__SAVED__

#: run_in_workspace
source ../__SAVED__ &&
bash __ARGUMENTS__
