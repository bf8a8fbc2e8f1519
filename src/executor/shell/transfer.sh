# shellcheck shell=bash
# The host's side of carrying a workspace to an attempt's FOLDER, and files back from it.

# unpack_workspace FOLDER INCOMING: reads a tar archive into a folder that nothing else uses.
unpack_workspace() {
  mkdir -p "$1"
  # The host's other users must read neither the sources nor the log, which is not masked.
  chmod go= "$1"
  mkdir "$1/$2"
  # With -i, tar reads to the very end, so the one that writes meets no closed pipe.
  tar -xif - --no-same-owner -C "$1/$2"
}

# link_history FOLDER INCOMING HISTORY: for a history on this host, whose files are shared where the disk allows it.
link_history() {
  cp -alT "$3" "$1/$2/history" 2>/dev/null && return
  rm -rf "$1/$2/history"
  cp -aT --reflink=auto "$3" "$1/$2/history"
}

# adopt_workspace FOLDER INCOMING: makes that the workspace, unless there is one already.
adopt_workspace() {
  cd "$1" || exit
  [[ -e history || ! -e $2/history ]] || mv -T "$2/history" history
  [ -e work ] || mv -T "$2/work" work
  rm -rf "$2"
}

# enter_checkout FOLDER: removes the log, which nothing masks. Without a real checkout there is nothing to bring.
enter_checkout() {
  { cd "$1" && rm -f log && [[ ! -L work && ! -L work/src ]] && cd work/src; } || exit 0
}

# pack_files FOLDER: reads names that are ended by NUL, and prints a tar archive.
pack_files() {
  enter_checkout "$1"
  tar -chf - --no-recursion --hard-dereference --ignore-failed-read --null -T -
}
