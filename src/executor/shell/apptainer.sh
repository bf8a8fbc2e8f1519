# shellcheck shell=bash disable=SC2154
# Runs the image's bash under Apptainer, with this script's arguments. Expects container.sh, $network and $runtime_args.

# A site's module may set these, to show its users' folders to every container.
unset {APPTAINER,SINGULARITY}_{BIND,BINDPATH,MOUNT,HOME,OVERLAY}

# Without a folder of its own, /tmp would be a few megabytes of memory.
mkdir -p "$scratch/temporary"
options=(--containall --no-eval --no-init --no-privs --no-mount 'bind-paths,cwd,home,hostfs' --pwd /
  --workdir "$scratch/temporary")
[ "$network" = true ] || options+=(--net --network none)
# Only a setuid installation can mount an image file without FUSE.
if [[ -f $image && ! -w /dev/fuse && $(apptainer buildcfg) != *SUID_INSTALL=1* ]]; then options+=(--unsquash); fi
for path in /etc/hosts /etc/localtime; do [ ! -e "$path" ] || add_mount "$path" "$path" ro; done

for path in "${devices[@]}"; do add_mount "$path" "$path"; done
if [[ " ${devices[*]}" == *' /dev/nvidia'* ]]; then
  # This brings the driver's libraries, but also every GPU of the host.
  options+=(--nv)
  : >"$scratch/nothing"
  for path in /dev/nvidia[0-9]*; do
    [[ ! -e $path || -n ${mount_at[$path]-} ]] || add_mount "$scratch/nothing" "$path" ro
  done
fi

apptainer --silent exec "${options[@]}" "${mounts[@]}" "${runtime_args[@]}" "$image" bash "$@"
