#!/bin/sh
# In exported manifests: runs the launcher's command, given as $1, then lets the workers end.

"$(command -v bash || echo sh)" -c "$1"
code=$?
while read -r pod _; do
  [ "$pod" = "$KUBERNETES_POD_NAME" ] || /etc/mpi/kubexec.sh "$pod" ': >/run/trainshed/mpi-done' >/dev/null 2>&1 &
done </etc/mpi/hostfile
wait
exit $code
