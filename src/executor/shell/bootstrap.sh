# shellcheck shell=bash
# Runs the first $1 bytes of standard input as a script, and leaves the rest for that script to read.
# Only the last line is used. It passes through any login shell in single quotes, so it must hold none.
eval "$(head -c "$1")"
