"""Reads a command's result out of a container that is retained, and so has no exit status of its own."""

from contextlib import suppress
from dataclasses import replace

from jobs.lifecycle.drivers.pod_status import out_of_memory
from jobs.lifecycle.drivers.status import InstanceStatus, with_exit_code
from jobs.models import InstanceState
from jobs.planning.render import labels
from pools.kube import ClusterError, KubeClient

# Prints the exit code, then the cgroup's counters. A privileged container sees its node's whole tree.
READ_RESULT = f"""\
read -r code <{labels.EXIT_FILE} && echo "$code" || exit
while IFS=: read -r _ controllers path; do
  case $controllers in
    "") top=/sys/fs/cgroup file=memory.events ;;
    *memory*) top=/sys/fs/cgroup/memory file=memory.oom_control ;;
    *) continue ;;
  esac
  [ -f "$top$path/$file" ] || path=
  [ ! -f "$top$path/$file" ] || while read -r line; do echo "$line"; done <"$top$path/$file"
done </proc/self/cgroup
"""


def with_result(seen: InstanceStatus, pod: dict, container: str, cluster: KubeClient) -> InstanceStatus:
    name, lines = pod["metadata"]["name"], []
    with suppress(ClusterError):  # The container may have just ended, and then its status tells.
        lines = cluster.run(name, container, ["/bin/sh", "-c", READ_RESULT])[1].splitlines()
    if not (lines and lines[0].isdecimal()):
        return replace(seen, unsure=True)
    seen = with_exit_code(seen, name, int(lines[0]))
    if any(line.startswith("oom_kill ") and line != "oom_kill 0" for line in lines):
        return replace(seen, state=InstanceState.FAILED, why=out_of_memory(pod, container))
    return seen
