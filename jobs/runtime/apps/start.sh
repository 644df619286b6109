#!/bin/sh
# Stands in for jupyter, code-server and tensorboard. It makes them listen on the loopback at $TRAINSHED_PORT, and
# answer only requests that carry $TRAINSHED_JOB_KEY, since others may share that loopback. The key is never an
# argument, which every user of the machine could read.
bin=${TRAINSHED_CONTROL:-/etc/trainshed}/bin
PATH=$PATH:$HOME/.local/bin # Where `pip install` puts a program for a user who is not root.
. "$bin/../stand_in.sh"
PATH=$own_path
state=${TRAINSHED_STATE:-/run/trainshed}
[ -n "${TRAINSHED_JOB_KEY:-}" ] || refuse "TRAINSHED_JOB_KEY is empty." "it would be open to everyone"

write_private() { (umask 077 && cat >"$1"); }

case $name in
  jupyter*)
    export JUPYTER_CONFIG_PATH="$bin/../jupyter${JUPYTER_CONFIG_PATH:+:$JUPYTER_CONFIG_PATH}"
    ;;
  code-server)
    unset PORT PASSWORD HASHED_PASSWORD # They would override the file.
    write_private "$state/code-server.yaml" <<END
bind-addr: 127.0.0.1:$TRAINSHED_PORT
auth: password
hashed-password: "$TRAINSHED_JOB_KEY"
disable-telemetry: true
disable-update-check: true
disable-proxy: true
END
    export CODE_SERVER_CONFIG="$state/code-server.yaml"
    [ $# -gt 0 ] || set -- "$PWD"
    ;;
  tensorboard)
    # It has no sign-in, so the key is its path. It notes that path in a file under $TMPDIR.
    echo "--path_prefix=/$TRAINSHED_JOB_KEY" | write_private "$state/tensorboard.flags"
    export TMPDIR="$state/tensorboard"
    mkdir -p "$TMPDIR" && chmod 700 "$TMPDIR" || exit
    # The fast loader serves the data on a port of its own, to anyone.
    [ -z "${TRAINSHED_SHARED_NETWORK:-}" ] || set -- "$@" --load_fast=false
    set -- "$@" --host=127.0.0.1 --port="$TRAINSHED_PORT" --flagfile="$state/tensorboard.flags"
    ;;
esac
exec "$real" "$@"
