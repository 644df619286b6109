#!/bin/sh
# Open MPI calls this in place of ssh: kubexec.sh POD WORD...  The words are meant for a shell.
pod=$1
shift

# On a host network the launcher has its node's name, so mpirun does not know itself in the hostfile.
[ "$pod" != "$KUBERNETES_POD_NAME" ] || exec /bin/sh -c "$*"

if ! grep -q "^$pod " /etc/mpi/hostfile; then
  echo "[trainshed] $pod is not an instance of this job. /etc/mpi/hostfile lists them." >&2
  exit 1
fi

enter() {
  KUBECONFIG=/dev/null /opt/trainshed/bundles/mpi/kubectl exec "$pod" --container main -- /bin/sh -c "$1"
}

# Only this step is tried again: a second try at the real command could start its ranks twice.
tries=0
until problem=$(enter 'until [ -f /run/trainshed/mpi-ready ]; do sleep 1; done' 2>&1); do
  tries=$((tries + 1))
  [ $tries != 5 ] || echo "[trainshed] Waiting to enter $pod: $problem" >&2
  [ $tries -lt 300 ] || exit 1
  sleep 2
done
enter ". /run/trainshed/env.sh; $*"
