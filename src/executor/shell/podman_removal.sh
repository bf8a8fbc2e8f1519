# shellcheck shell=bash disable=SC2154
# Ends a container whose `podman run` was killed, which it outlives. Expects image.sh and $container_name.
set_up_runtime
timeout -k 1 60 "${podman[@]}" rm --force --ignore --time=0 -- "$container_name"
