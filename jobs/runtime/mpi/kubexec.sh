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

# Across pools. The other pool has as long to open its start barrier as it may be out of the console's reach.
if [ -f /etc/mpi/agent.sh ]; then
  exec /bin/sh /etc/mpi/agent.sh call "$pod" 300 "until [ -f /run/trainshed/mpi-ready ]; do sleep 1; done
$*"
fi

# kubectl exits with 1 when it cannot get through, so the command's own 1 is turned into 2. The folder
# keeps a second try from starting the ranks twice.
remote="
until [ -f /run/trainshed/mpi-ready ]; do sleep 1; done
mkdir /run/trainshed/mpi-call-$$-$(date +%s) || exit 2
. /run/trainshed/env.sh
($*
) || exit \$((\$? == 1 ? 2 : \$?))"

# Without the console there is no start barrier, and the worker may not be up yet.
if [ -n "${TRAINSHED_GATED:-}" ]; then tries=5; else tries=300; fi
if [ -f /etc/trainshed/memlock.sh ]; then set -- /bin/sh /etc/trainshed/memlock.sh; else set --; fi
while :; do
  KUBECONFIG=/dev/null /opt/trainshed/bundles/mpi/kubectl exec "$pod" --container main -- "$@" /bin/sh -c "$remote"
  code=$?
  tries=$((tries - 1))
  [ $code = 1 ] && [ $tries != 0 ] || exit $code
  sleep 3
done
