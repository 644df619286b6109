#!/bin/sh
# Fills one layer of the console's image: console.sh libraries|application ROOT
# Run it in the repository's root, on Debian 12, with pip on PATH.
set -eu
root=$2

# For Debian's Python, which the image has: some requirements differ between its patch releases.
install() {
  pip --python /usr/bin/python3 install --quiet --disable-pip-version-check --root-user-action ignore \
    --target "$root/usr/local/lib/python3.11/dist-packages" "$@"
}

case $1 in
  libraries)
    # From pyproject.toml alone, so that a change of code leaves this layer as it is.
    python3 -c '
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
print(*project["dependencies"], *project["optional-dependencies"]["postgres"], sep="\n")' |
      install --only-binary :all: --constraint requirements.lock --requirement /dev/stdin
    ;;
  application)
    wheels=$(mktemp -d)
    trap 'rm -r "$wheels"' EXIT
    python3 -m hatchling build --target wheel --directory "$wheels"
    install --no-deps --no-index "$wheels"/*.whl
    mkdir -p "$root/usr/local/bin" "$root/data"
    printf '#!/bin/sh\nexec python3 -P -m portal "$@"\n' >"$root/usr/local/bin/trainshed"
    chmod 755 "$root/usr/local/bin/trainshed"
    ;;
  *) echo "usage: console.sh libraries|application ROOT" >&2; exit 2 ;;
esac
