# Read by the wrapper's stop.sh. mpirun kills all ranks when one dies, so none may be ended while another saves.

daemons=" orted prted"
launchers=" mpirun mpiexec orterun prterun$daemons"
WORKERS_ASKED_AT_ONCE=16

# Waits for the given processes, but only while mpirun or a daemon of it runs.
while_mpi_runs() {
  while scan && any_alive $mpi_processes && any_alive "$@"; do sleep 0.2 2>/dev/null || sleep 1; done
}

# Called when this instance's ranks have saved. A worker says so; the launcher waits until all workers have.
await_other_instances() {
  mpi_processes=
  for each in $held; do ! look_at "$each" || ! among "$name" "$launchers" || mpi_processes="$mpi_processes $each"; done
  if [ -f /run/trainshed/mpi-ready ]; then
    : >/run/trainshed/mpi-saved
    while_mpi_runs $mpi_processes
    return
  fi
  question='while [ ! -f /run/trainshed/mpi-saved ] && grep -qsx -e orted -e prted /proc/[0-9]*/comm; do sleep 1; done'
  set --
  while read -r pod _; do
    [ "$pod" != "$KUBERNETES_POD_NAME" ] && any_alive $mpi_processes || continue
    /etc/mpi/kubexec.sh "$pod" "$question" </dev/null >/dev/null 2>&1 &
    set -- "$@" $!
    [ $# -lt $WORKERS_ASKED_AT_ONCE ] || { await_answers "$@" && set --; }
  done </etc/mpi/hostfile
  await_answers "$@"
}

await_answers() {
  while_mpi_runs "$@"
  for each; do ! look_at "$each" || send KILL "$each" $children; done
  return 0
}
