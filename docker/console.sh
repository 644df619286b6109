#!/bin/sh
# Fills one layer of the console's image: console.sh libraries|application ROOT
# Run it in the repository's root, on Debian 12, with pip on PATH.
set -eu
root=$2
# A virtual environment, so that our libraries do not shadow those of Debian's own programs, such as awscli.
venv=/opt/trainshed

# For Debian's Python, which the image has: some requirements differ between its patch releases.
install() {
  pip --python /usr/bin/python3 install --quiet --disable-pip-version-check --root-user-action ignore \
    --target "$root$venv/lib/python3.11/site-packages" "$@"
}

case $1 in
  libraries)
    # From pyproject.toml alone, so that a change of code leaves this layer as it is.
    python3 -c '
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
print(*project["dependencies"], *project["optional-dependencies"]["postgres"], sep="\n")' |
      grep -vx py-rattler | # The conda installer with which `trainshed up` fetches Redis.
      install --only-binary :all: --constraint requirements.lock --requirement /dev/stdin
    # To where pip's records say that programs are, by which the console finds shfmt and py-spy.
    mv "$root$venv/lib/python3.11/site-packages/bin" "$root$venv/lib/bin"
    ;;
  application)
    wheels=$(mktemp -d)
    trap 'rm -r "$wheels"' EXIT
    python3 -m hatchling build --target wheel --directory "$wheels"
    install --no-deps --no-index "$wheels"/*.whl
    /usr/bin/python3 -m venv --without-pip "$root$venv"
    mkdir -p "$root/usr/local/bin" "$root/data"
    printf '#!/bin/sh\nexec %s/bin/python3 -P -m portal "$@"\n' $venv >"$root/usr/local/bin/trainshed"
    chmod 755 "$root/usr/local/bin/trainshed"
    ;;
  *) echo "usage: console.sh libraries|application ROOT" >&2; exit 2 ;;
esac
