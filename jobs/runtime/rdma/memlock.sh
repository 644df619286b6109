# memlock.sh PROGRAM [ARGUMENT...]: becomes the program, which may then lock as much memory as RDMA needs.
#
# A container has its runtime's limit, usually 8 MiB. The capability IPC_LOCK lifts that, but Kubernetes gives
# capabilities only to root. So ipc_lock.sh has left a loader that has this one as a file capability, and
# setpriv makes it ambient, which every child inherits.
tools=/opt/trainshed/ipc-lock

ulimit -S -l "`ulimit -H -l`"
limit=`ulimit -l`
[ "$limit" != unlimited ] && [ "`id -u`" != 0 ] || exec "$@"

# glibc lets no program with a file capability have these, so they pass under other names.
restore=
for name in GCONV_PATH GETCONF_DIR GLIBC_TUNABLES HOSTALIASES LD_AUDIT LD_DEBUG LD_DEBUG_OUTPUT LD_DYNAMIC_WEAK \
  LD_HWCAP_MASK LD_LIBRARY_PATH LD_ORIGIN_PATH LD_PRELOAD LD_PROFILE LD_SHOW_AUXV LOCALDOMAIN LOCPATH MALLOC_TRACE \
  NIS_PATH NLSPATH RESOLV_HOST_CONF RES_OPTIONS TMPDIR TZDIR `env | sed -n 's/^\(MALLOC_[A-Z_]*\)=.*/\1/p'`; do
  eval "[ -n \"\${$name+set}\" ] && export TRAINSHED_KEPT_$name=\"\$$name\"" || continue
  unset "$name"
  restore="$restore export $name=\"\$TRAINSHED_KEPT_$name\"; unset TRAINSHED_KEPT_$name;"
done

setpriv="$tools/loader --library-path $tools $tools/setpriv --inh-caps=+ipc_lock --ambient-caps=+ipc_lock"
if ! $setpriv /bin/sh -c : 2>/dev/null; then
  setpriv=
  [ ! -d /dev/infiniband ] || export TRAINSHED_WARNING="This instance may lock only $limit KiB of memory, so RDMA\
 will fail or fall back to TCP. Ask the pool's admin to lift the nodes' limit, or to allow root and set a tools image."
fi
exec $setpriv /bin/sh -c "$restore"' exec "$@"' sh "$@"
