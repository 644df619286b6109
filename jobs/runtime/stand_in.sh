# Read by each program that stands first on the PATH under a launcher's name. They set $bin, their own folder.
# Sets $name, $real (the launcher itself) and $own_path (the PATH without $bin).
name=${0##*/}

refuse() {
  echo "[trainshed] $1" >&2
  echo "$name: error: $2" >&2
  exit 2
}

real= own_path=
IFS=:
set -f
for folder in $PATH; do
  [ "$folder" != "$bin" ] || continue
  own_path=$own_path${own_path:+:}$folder
  [ -n "$real" ] || [ ! -f "$folder/$name" ] || [ ! -x "$folder/$name" ] || real=$folder/$name
done
unset IFS
[ -n "$real" ] || { echo "$name: command not found" >&2 && exit 127; }
