"""Runs the console's own scripts in an attempt's pods."""

from contextlib import suppress

from jobs.lifecycle.drivers import py_spy
from jobs.planning import KINDS, Plan
from jobs.planning.render.files import as_instance
from jobs.planning.render.labels import STATE_DIR, container
from jobs.planning.render.storage import all_mounts, output_dir
from jobs.runtime import script
from pools.kube import ClusterError, KubeClient, Refused

STACKS_SECONDS, BARRIER_SECONDS = 45, 1
PY_SPY = f"{STATE_DIR}/py-spy"
DELIVER = 'head -c "$1" | gzip -d >"$0.$$" && chmod 755 "$0.$$" && mv "$0.$$" "$0" || rm -f "$0.$$"'


def check_progress(cluster: KubeClient, plan: Plan, pool: str, pod: str) -> str | None:
    mounts = [str(mount.path) for mount in all_mounts(plan.resolved.pools[pool], plan.spec.task_in(pool))]
    argv = as_instance("/bin/sh", "-c", script("progress.sh"), "sh", "", output_dir(plan, pool), *mounts)
    try:
        return cluster.run(pod, container(plan), argv)[1]
    except Refused as error:  # An account that may not exec will never get an answer.
        return None if error.may_pass else ""
    except ClusterError:
        return None


def pass_barrier(cluster: KubeClient, plan: Plan, address: str, pod: str) -> None:
    """Tell a pod what its annotation says. If this fails, its kubelet does so a second later."""
    argv = ["/bin/sh", "-c", 'echo "$1" >"$0"', f"{STATE_DIR}/gate", address]
    with suppress(ClusterError):
        cluster.run(pod, container(plan), argv, timeout=BARRIER_SECONDS)


def take_stacks(
    cluster: KubeClient, plan: Plan, pod: str, may_spy: bool, rounds: int, pids: list[int]
) -> str | None:
    """Run take.sh, and deliver py-spy if it asks for that."""
    argv = as_instance(*KINDS[plan.spec.kind].as_run_user)
    argv += ["/bin/sh", "-c", script("stacks/take.sh"), "sh", "", PY_SPY if may_spy else "", str(rounds)]
    argv += map(str, pids)
    try:
        output = cluster.run(pod, container(plan), argv, timeout=STACKS_SECONDS)[1]
        if may_spy and py_spy.is_wanted(output):
            program = py_spy.compressed()
            deliver = ["/bin/sh", "-c", DELIVER, PY_SPY, str(len(program))]
            cluster.run(pod, container(plan), deliver, stdin=program, timeout=STACKS_SECONDS)
            output = cluster.run(pod, container(plan), argv, timeout=STACKS_SECONDS)[1]
    except ClusterError:
        return None
    return output
