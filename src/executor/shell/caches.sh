# shellcheck shell=bash
# The named caches on a host, which are the folders CACHES/SCOPE/NAME. Expects trees.sh.

# list_caches CACHES: prints "BYTES LAST_USE SCOPE/NAME" for each, and finishes removals that were cut short.
list_caches() {
  local cache bytes
  cd "$1" 2>/dev/null || return 0
  remove_discarded
  for cache in */*; do
    [[ -d $cache && ! -L $cache ]] || continue
    bytes=$(du -sB1 -- "$cache" 2>/dev/null) || {
      find "./$cache" -type d ! -perm -500 -execdir chmod u+rx {} \; 2>/dev/null || :
      bytes=$(du -sB1 -- "$cache" 2>/dev/null) || :
    }
    printf '%s %s %s\n' "${bytes%%[[:space:]]*}" "$(stat -c %Y -- "$cache")" "$cache"
  done
}

# discard_cache CACHES SCOPE/NAME: a job that starts meanwhile finds the whole cache or none of it.
discard_cache() {
  cd "$1" || exit
  chmod u+rwx -- "$2"
  mv -T -- "$2" ".discarded-$$-$RANDOM"
  remove_discarded
}

remove_discarded() {
  local aside
  for aside in .discarded-*; do
    [ -e "$aside" ] || continue
    remove_tree "$aside" || :
  done
}
