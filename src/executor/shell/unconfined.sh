# shellcheck shell=bash
# Runs bash with this script's arguments, for an executor without a sandbox.
exec "$BASH" "$@"
