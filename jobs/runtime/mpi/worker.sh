#!/bin/sh
# A worker waits for mpirun to start ranks in it. Its own command, given as $1, comes first.

# If this daemon died with the container, mpirun would kill the ranks that are still saving elsewhere.
outlast_ranks() {
  while grep -qsx -e orted -e prted /proc/[0-9]*/comm; do sleep 1; done
  exit 143
}

# First, so that the launcher can tell a worker that is preparing from one that it cannot reach.
[ ! -f /etc/mpi/agent.sh ] || /bin/sh /etc/mpi/agent.sh serve "$KUBERNETES_POD_NAME" || exit
if [ -n "${1:-}" ]; then
  "`command -v bash || echo sh`" -c "$1" || exit
fi
trap outlast_ranks TERM
: >/run/trainshed/mpi-ready
until [ -f /run/trainshed/mpi-done ]; do
  sleep 5 &
  wait $! 2>/dev/null
done
