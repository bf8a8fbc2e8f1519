# shellcheck shell=bash disable=SC2154
# Runs the image's bash under Podman, with this script's arguments. Expects container.sh, $network and $runtime_args.

# The container's root is the user who starts it, whoever the image names, so the job's files stay that user's.
# It has no capabilities, which Open MPI cannot tell.
options=(--rm --interactive --pull=never --entrypoint= --user=0:0 --workdir=/ --cap-drop=all --read-only
  --security-opt=no-new-privileges --security-opt=label=disable --pid=private --ipc=private --init=false
  --env-host=false --http-proxy=false --image-volume=ignore --no-healthcheck --shm-size=0
  --env=OMPI_ALLOW_RUN_AS_ROOT=1 --env=OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
if [ "$network" = true ]; then options+=(--network=host); else options+=(--network=none); fi
# Only root's containers have a limit on processes, and only other users need their groups for devices.
if ((EUID == 0)); then options+=(--pids-limit=-1); else options+=(--group-add=keep-groups); fi
if $is_supervised; then
  # Any other log driver would store the log, which is not masked yet.
  options+=(--name="$container_name" --preserve-fds=2 --log-driver=passthrough)
else
  options+=(--log-driver=none)
  [[ ! -t 0 || ! -t 1 ]] || options+=(--tty)
fi

for path in "${devices[@]}"; do
  case $path in
    # NVIDIA's own description of a GPU brings the driver's libraries and its other nodes.
    /dev/nvidia[0-9]*) options+=(--device="nvidia.com/gpu=${path#/dev/nvidia}") ;;
    /dev/nvidia*) ;;
    /dev/*:*) add_mount "$path" "$path" dev ;;
    /dev/*) options+=(--device="$path") ;;
    *) add_mount "$path" "$path" ;;
  esac
done

target=(-- "$image")
if [ -d "$image" ]; then
  # With `:O` the mount points are made in an overlay, and the folder stays as it is.
  target=(--rootfs -- "$image:O")
elif [[ $image == /* ]]; then
  refuse "Podman takes a folder or the name of an image, but $image is a file: load it, or use runtime: apptainer"
fi
"${podman[@]}" run "${options[@]}" "${mounts[@]}" "${runtime_args[@]}" "${target[@]}" bash "$@"
