#!/bin/sh
# On the local pool, does what a pod's init container and mounts do, then becomes the command in "$@".
#
# $TRAINSHED_STATE (read):     fetch.sh     fetches the code. It holds the keys, and removes itself at once.
#                              links.sh     links the mounts into the working directory
# $TRAINSHED_STATE (written):  fetching     there while this script works
#                              fetched      the commit, if the code came from git
#                              fetch-error  why it failed; then `exit` is written too

cd "$TRAINSHED_STATE" || exit

stop() {
  trap '' TERM INT
  echo 143 >exit
  kill -TERM 0
  exit 143
}

fail() {
  [ -s fetch-result ] || echo "See the log." >fetch-result
  mv fetch-result fetch-error
  echo 1 >exit
  exit 1
}

trap stop TERM INT
: >fetching
if [ -f fetch.sh ]; then
  # None of the job's variables get through. In the background, so that the trap need not wait.
  env -i PATH="$PATH" /bin/sh fetch.sh &
  wait $! || fail
  [ ! -s fetch-result ] || mv fetch-result fetched
fi
[ ! -f links.sh ] || (cd work && /bin/sh -e ../links.sh) 2>fetch-result || fail
rm fetching

cd work && exec "$@"
