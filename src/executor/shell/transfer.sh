# shellcheck shell=bash
# The host's side of carrying a workspace to an attempt's FOLDER, and files back from it.

# make_private_folder FOLDER: the host's other users must read neither the sources nor the log, which is not masked.
make_private_folder() {
  mkdir -p "$1"
  chmod go= "$1"
}

# unpack_workspace FOLDER INCOMING: reads a tar archive into a folder that nothing else uses.
unpack_workspace() {
  make_private_folder "$1"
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

# remove_log FOLDER: nothing masks it there.
remove_log() {
  rm -f "$1/log" || :
}

# enter_checkout WORK: without a real checkout there is nothing to bring.
enter_checkout() {
  { [[ ! -L $1 && ! -L $1/src ]] && cd "$1/src"; } || exit 0
}

# pack_files WORK: reads names that are ended by NUL, and prints a tar archive.
pack_files() {
  enter_checkout "$1"
  tar -chf - --no-recursion --hard-dereference --ignore-failed-read --null -T -
}
