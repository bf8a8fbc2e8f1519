# shellcheck shell=bash disable=SC2154
# Checks an image, and lists in $mounts what it is shown; apptainer.sh or podman.sh follows.
# Expects confinement.sh, image.sh, trees.sh, and $pinned_digest, which may be empty. A supervisor sets
# $AUTOTESTER_SCRATCH to a folder that it removes afterwards; a person or `doctor` does not.

refuse() { echo "$1" >&2; exit 1; }

scratch=${AUTOTESTER_SCRATCH-} is_supervised=true
if [ -z "$scratch" ]; then
  scratch=$(mktemp -d) is_supervised=false
  trap 'remove_tree "$scratch"' EXIT
fi

set_up_runtime
type "$runtime" &>/dev/null ||
  refuse "$runtime is missing: install it, or put it on PATH in the executor's runtimes.$runtime.setup"
if [[ $image == /* ]]; then
  [ -r "$image" ] || refuse "the image $image is missing, or $(id -un) may not read it"
  ! held=$(hidden_in_image) || refuse "the image $image holds $held, which no job may see"
fi
if [ -n "$pinned_digest" ]; then
  digest=$(print_digest)
  if [ "$digest" != "$pinned_digest" ]; then
    echo "the image $image has changed since the round began, or is another on this host" >&2
    ! $is_supervised || exit 1
  fi
fi

mounts=()
declare -A mount_at=()
# add_mount SOURCE PLACE [ro]: replaces an earlier one at that place, since a runtime takes only one.
add_mount() {
  local index=${mount_at[$2]-${#mounts[@]}}
  mount_at[$2]=$index
  # Both runtimes read this as CSV, so a path may hold commas and colons.
  mounts[index]="--mount=type=bind,\"source=${1//\"/\"\"}\",\"destination=${2//\"/\"\"}\"${3:+,$3}"
}

# A hidden place is covered with its twin in this tree, which holds nothing but the attempt's own mount points.
covers=$scratch/covers
find_places_to_cover
for path in "${covered_folders[@]}" "${covered_files[@]}" "${writable[@]}" "${readable[@]}"; do
  if [ -d "$path" ]; then mkdir -p "$covers$path"; else mkdir -p "$covers${path%/*}" && : >"$covers$path"; fi
done
for path in "${shown[@]}"; do add_mount "$path" "$path" ro; done
for path in "${covered_folders[@]}" "${covered_files[@]}"; do add_mount "$covers$path" "$path" ro; done
for path in "${writable[@]}"; do add_mount "$path" "$path"; done
for path in "${readable[@]}"; do add_mount "$path" "$path" ro; done
