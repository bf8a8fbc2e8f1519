# shellcheck shell=bash disable=SC2154
# Builds the bubblewrap command in $sandbox. Expects $network and the lists $binds, $devices and $hidden.

# What root could read without any capability.
hidden+=(/etc/{,g}shadow{,-} /etc/ssh/ssh_host_*_key /etc/ssl/private /etc/munge ~/.ssh)
# Slurm itself confines a job to the GPUs that it was given.
if [ -n "${SLURM_JOB_GPUS-}" ]; then
  for path in /dev/nvidia* /dev/kfd /dev/dri; do [ ! -e "$path" ] || devices+=("$path"); done
fi

sandbox=(bwrap --unshare-all --die-with-parent --new-session --cap-drop ALL --tmpfs /tmp --tmpfs /var/tmp)
shown=()
for path in /usr /etc /sys /bin /sbin /lib /lib32 /lib64; do [ ! -e "$path" ] || shown+=("$path"); done
if [ "$network" = true ]; then
  sandbox+=(--share-net)
  [ ! -e /run/systemd/resolve ] || shown+=(/run/systemd/resolve)
fi
for path in "${binds[@]}"; do
  if [[ $path == /dev/* ]]; then devices+=("$path"); else shown+=("$path"); fi
done
for path in "${shown[@]}"; do sandbox+=(--ro-bind "$path" "$path"); done
sandbox+=(--proc /proc --dev /dev)
for path in "${devices[@]}"; do sandbox+=(--dev-bind "$path" "$path"); done

# Cover each hidden path wherever a shown folder, by any of its names, holds it.
mapfile -t real_shown < <(realpath -m -- "${shown[@]}")
mapfile -t real_hidden < <(realpath -m -- "${hidden[@]}")
for path in "${real_hidden[@]}"; do
  for index in "${!shown[@]}"; do
    real=${real_shown[index]%/}
    [[ $path/ == "$real"/* && -e $path ]] || continue
    place=${shown[index]%/}${path#"$real"}
    if [ -d "$path" ]; then sandbox+=(--tmpfs "$place"); else sandbox+=(--ro-bind /dev/null "$place"); fi
  done
done
