# shellcheck shell=bash disable=SC2154
# What an image holds. Expects $runtime, $runtime_setup, $image, the list $hidden, and $memos, a folder for digests.
set -eo pipefail

# With no session of its own, as under Slurm or cron, Podman can reach neither systemd nor its journal.
podman=(podman --cgroup-manager=cgroupfs --events-backend=none --log-level=error)

set_up_runtime() {
  eval "$runtime_setup" </dev/null >&2 3>&- 4>&-
}

# Prints something hidden that the image's folder holds, or fails.
hidden_in_image() {
  local real path
  real=$(realpath -m -- "$image")
  while IFS= read -r path; do
    if [[ $path/ == "${real%/}"/* && -e $path ]]; then echo "$path"; return; fi
  done < <(realpath -m -- "${hidden[@]}")
  return 1
}

sha256() { sha256sum | cut -c 1-64; }

hash_image() {
  if [ -f "$image" ]; then sha256 <"$image"; return; fi
  cd "$image" || return
  {
    find . -printf '%p %y %m %l\0' -type d ! -executable -prune -o -type d ! -readable -prune | LC_ALL=C sort -z &&
      find . -type d \( ! -readable -o ! -executable \) -prune -o -type f -readable -print0 | LC_ALL=C sort -z |
      xargs -0r sha256sum
  } | sha256
}

# Changes whenever a file does, since nobody can set back a change time.
stamp_image() {
  { find -H "$image" -printf '%p %i %s %C@\n' 2>/dev/null || :; } | LC_ALL=C sort | sha256
}

# Reads the files only when they have changed since their digest was last noted.
digest_of_files() {
  local memo stamp noted_stamp digest recent
  memo=$memos/$(sha256 <<<"$image")
  # Whoever comes second waits for the first one's answer. It works without the lock, and without the memo.
  { mkdir -p "$memos" && exec 9>>"$memo.lock" && flock 9; } 2>/dev/null || :
  stamp=$(stamp_image)
  if ! read -r noted_stamp digest 2>/dev/null <"$memo" || [ "$noted_stamp" != "$stamp" ]; then
    # A file that has only just changed can change again and keep its time.
    recent=$(find -H "$image" -newerct '2 seconds ago' -print -quit 2>/dev/null || :)
    digest=$(hash_image) || return
    [ -n "$recent" ] || { echo "$stamp $digest" >"$memo.$$" && mv "$memo.$$" "$memo"; } 2>/dev/null || :
  fi
  echo "sha256:$digest"
}

# Prints nothing where there is no more to know than the image's name. Needs set_up_runtime.
print_digest() {
  local id
  if [[ $image == /* ]]; then
    if [[ -f $image || -d $image ]] && ! hidden_in_image >/dev/null; then digest_of_files; fi
  elif [[ $runtime == podman && $image != *@sha256:* ]] && type podman &>/dev/null; then
    "${podman[@]}" image exists -- "$image" || return $(($? != 1))
    id=$("${podman[@]}" image inspect --format '{{.Id}}' -- "$image") || return
    echo "sha256:${id#sha256:}"
  fi
}

# For the bot, on the executor's host. Files can be read without the runtime, which only the nodes may have.
answer_for_image() {
  [[ $image == /* || $runtime != podman ]] || set_up_runtime
  print_digest
}
