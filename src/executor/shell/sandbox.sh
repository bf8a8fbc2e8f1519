# shellcheck shell=bash disable=SC2154
# Runs bash in bubblewrap, with this script's arguments. Expects $network, and confinement.sh.

sandbox=(bwrap --unshare-all --as-pid-1 --die-with-parent --new-session --cap-drop ALL --tmpfs /tmp --tmpfs /var/tmp)
system=()
for path in /usr /etc /sys /bin /sbin /lib /lib32 /lib64; do [ ! -e "$path" ] || system+=("$path"); done
if [ "$network" = true ]; then
  sandbox+=(--share-net)
  [ ! -e /run/systemd/resolve ] || system+=(/run/systemd/resolve)
fi
shown=("${system[@]}" "${shown[@]}")
for path in "${shown[@]}"; do sandbox+=(--ro-bind "$path" "$path"); done

# Some systems keep the name servers and the trusted authorities elsewhere, and have only links in /etc.
for link in /etc/resolv.conf /etc/ssl/certs /etc/ssl/ca-bundle.pem; do
  [[ -L $link && -e $link ]] || continue
  target=$(cd "${link%/*}" && realpath -s -- "$(readlink "$link")")
  for path in "${shown[@]}"; do [[ $target/ != "${path%/}"/* ]] || continue 2; done
  sandbox+=(--ro-bind "$link" "$target")
done

sandbox+=(--proc /proc --dev /dev)
for path in "${devices[@]}"; do sandbox+=(--dev-bind "$path" "$path"); done
find_places_to_cover
for path in "${covered_folders[@]}"; do sandbox+=(--tmpfs "$path"); done
for path in "${covered_files[@]}"; do sandbox+=(--ro-bind /dev/null "$path"); done
for path in "${writable[@]}"; do sandbox+=(--bind "$path" "$path"); done
for path in "${readable[@]}"; do sandbox+=(--ro-bind "$path" "$path"); done
exec "${sandbox[@]}" "$BASH" "$@"
