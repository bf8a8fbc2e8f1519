# shellcheck shell=bash disable=SC2154
# Lists folders of the checkout, which is the current folder, in the records that listing.rs reads:
# "KIND SIZE TIME PATH\0". Only the files that `find` matches by $paths are of interest.
set +eo pipefail
root=$(pwd -P)

record() { printf '%s 0 0 %s\0' "$1" "$2"; }

describe_link() {
  local target
  # The dot keeps a line end that belongs to the name.
  target=$(realpath -m -- "$1" && echo .)
  target=${target%$'\n.'}
  if [[ $target/ != "$root"/* ]]; then
    if [ -d "$1" ]; then record outside-folder "$1"
    elif [ -e "$1" ]; then record outside-file "$1"
    else record unfollowable "$1"; fi
  elif [ -d "$1" ]; then record target ".${target#"$root"}"; record linked-folder "$1"
  elif [ -f "$1" ]; then find -H "$1" -readable -printf 'file %s %T@ %p\0' -o -printf 'unreadable 0 0 %p\0'
  elif [ -e "$1" ]; then record special "$1"
  else record dangling "$1"; fi
}

# list_inside FOLDER
list_inside() {
  local link
  find -H "$1" -name .git -prune -o \
    -type d \( ! -readable -o ! -executable \) -printf 'closed 0 0 %p\0' -prune -o \
    -type d -o -type l -o ! \( "${paths[@]}" \) -o \
    ! -type f -printf 'special 0 0 %p\0' -o \
    -readable -printf 'file %s %T@ %p\0' -o -printf 'unreadable 0 0 %p\0' || record closed "$1"
  find -H "$1" -name .git -prune -o -type l \( "${paths[@]}" \) -print0 |
    while IFS= read -rd '' link; do describe_link "$link"; done
  record end "$1"
}

# list_outside FOLDER MOST_NAMES: names only, and within a time that leaves room for the answer.
list_outside() {
  if ((SECONDS < 30)); then
    { timeout 20 find -H "$1" -name .git -prune -o ! -type d -printf 'file 0 0 %p\0' || record closed "$1"; } |
      head -z -n "$2"
  else
    record closed "$1"
  fi
  record end "$1"
}
