# shellcheck shell=bash disable=SC2154,SC2034
# What a job is shown, alike in the sandbox and in a container.
# Expects the operator's $binds, the leased $devices, what is $hidden, and the attempt's own $readable and $writable.

# What root could read without any capability.
hidden+=(/etc/{,g}shadow{,-} /etc/ssh/ssh_host_*_key /etc/ssl/private /etc/munge ~/.ssh)

# The driver loads `nvidia_uvm` on first use with a setuid helper, which a confined job cannot run.
if [[ -n ${SLURM_JOB_GPUS-} || " ${devices[*]} ${binds[*]}" == *' /dev/nvidia'* ]]; then
  nvidia-modprobe -u -c 0 &>/dev/null || :
fi
# Slurm names a job's GPUs in variables, and keeps it off the others only with `ConstrainDevices=yes`.
if [ -n "${SLURM_JOB_GPUS-}" ]; then
  for path in /dev/nvidia* /dev/kfd /dev/dri; do [ ! -e "$path" ] || devices+=("$path"); done
fi

shown=()
for path in "${binds[@]}"; do
  if [[ $path == /dev/* ]]; then devices+=("$path"); else shown+=("$path"); fi
done
[ ! -d "$history" ] || readable+=("$history")

# Lists in $covered_folders and $covered_files each place where a folder of $shown, by any of its names, holds
# something hidden. Outer folders come first.
find_places_to_cover() {
  local path index real real_shown real_hidden
  covered_folders=() covered_files=()
  ((${#shown[@]})) || return 0
  mapfile -t real_shown < <(realpath -m -- "${shown[@]}")
  mapfile -t real_hidden < <(realpath -m -- "${hidden[@]}" | LC_ALL=C sort -u)
  for path in "${real_hidden[@]}"; do
    for index in "${!shown[@]}"; do
      real=${real_shown[index]%/}
      [[ $path/ == "$real"/* && -e $path ]] || continue
      if [ -d "$path" ]; then
        covered_folders+=("${shown[index]%/}${path#"$real"}")
      else
        covered_files+=("${shown[index]%/}${path#"$real"}")
      fi
    done
  done
}
