# shellcheck shell=bash
# Removing what a job has left. GNU's rm and chmod reach any depth, and follow no link below the name they are given.

# open_tree PATH: builds leave folders that are read-only, and a hostile job leaves some that nobody may enter.
open_tree() {
  [ -L "$1" ] || chmod -R u+rwX -- "$1" 2>/dev/null || :
}

# remove_tree PATH
remove_tree() {
  rm -rf -- "$1" 2>/dev/null && return
  open_tree "$1"
  rm -rf -- "$1"
}
