# shellcheck shell=bash disable=SC2034
# The first lines of an attempt's script. pieces.rs says how this file is read.

#: start
cd -P __WORK__/src || exit 1
# Without links or "..", since tools such as ccache compare paths as text.
work=${PWD%/*} secret_names=(__SECRET_NAMES__)
saved=$work/__SAVED__
export HOME=$work/home TMPDIR=$work/tmp AUTOTESTER_CACHE=__CACHE__ AUTOTESTER_EXPORTS=/dev/fd/19
# Exports may hold secrets, so they pass from step to step in a file without a name.
exec 19<>"$TMPDIR/exports" && rm "$TMPDIR/exports" || exit 1
