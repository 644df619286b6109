#!/bin/sh
# Runs agent.py for a worker, in the Python that lend_python.sh has left: agent.sh ACTION WORKER [ARGUMENT...]
python=/opt/trainshed/bundles/python
action=$1 worker=$2
shift 2

. /etc/trainshed/addresses.sh
unset LD_PRELOAD LD_AUDIT # They name libraries for the image's own C library.
exec $python/lib/loader --library-path $python/lib $python/bin/python3 -I -S \
  /etc/mpi/agent.py "$action" "$worker" $(agent_of "$worker") "$@"
