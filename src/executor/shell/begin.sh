# shellcheck shell=bash disable=SC2154
# Starts every script that is sent to a host. A login may print things first, so $output_begins marks our output.
echo
echo "$output_begins"
set -eo pipefail
