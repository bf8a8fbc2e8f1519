# shellcheck shell=bash disable=SC2154,SC2034,SC2164
# The lines with which a person enters a job's image. pieces.rs says how this file is read.

#: digest
# The image had the digest __DIGEST__.

#: devices
# The job had devices. Add the options that pass yours on, such as --nv or --device.

#: start
work=/work; cd "$work/src"; export HOME=$work/home TMPDIR=$work/tmp; mkdir -p "$HOME" "$TMPDIR"

# Secrets go through the pipe, where the runtime can neither evaluate nor store them.
#: pipe
{ __DECLARE_SECRETS__cat __STEPS__
} | __COMMAND__

#: apptainer
apptainer exec --containall --no-eval --no-privs --no-mount cwd,home --pwd / --bind ..:/work __MORE__ bash -e

#: podman
podman run --rm -i --entrypoint= --user 0:0 --cap-drop all --security-opt label=disable -v ..:/work __MORE__ bash -e

# The rest is for going on in a workspace that was kept. Its supervisor has left the script that enters the image.

#: enter_workspace
bash ../../control/enter.sh --norc -c 'cd "$0" && source ../__SAVED__ && exec bash "$@"' "$PWD" __ARGUMENTS__
