"""The real admitter and reconciler, on API servers in memory and a clock that the test moves."""

import re
from collections import defaultdict
from datetime import timedelta
from random import Random

from django.db.models import Q
from django.utils import timezone

from jobs import tasks
from jobs.admission import admitter
from jobs.models import Instance, Job, Sweep, health
from jobs.submission import actions
from jobs.sweeps import advance
from pools import connection
from pools.capacity import clusters
from pools.models import Pool
from tests.factories import make_user, make_workspace
from tests.harness.api_server import ApiServer
from tests.pools.factories import kubeconfig, make_pool

NFS = {"type": "nfs", "server": "files.example", "path": "/export"}
OUTPUT = {"storage": "disk"}


def task(pool="gpu", instances=1, cards=0, **fields):
    resources = {"resources": {"accelerators": cards}} if cards else {}
    return {
        "pool": pool,
        "instances": instances,
        "image": "train:1",
        "command": "train",
        **resources,
        **fields,
    }


def either(instances=1, cards=0, **fields):
    """A task for both pools of the fixture `two_pools`."""
    return task("east", instances, cards, other_pools=["west"], **fields)


def add_storage(sim, pools=("east", "west"), **fields):
    for pool in Pool.objects.filter(name__in=pools):
        pool.storage.create(name="disk", **fields).workspaces.add(sim.workspace)


class Simulation:
    """It plays the watcher's part: it stores the nodes, reads the logs, and has changed jobs reconciled."""

    def __init__(self, time_machine):
        self.time_machine, self.random = time_machine, Random(0)
        time_machine.move_to(timezone.now().replace(microsecond=0), tick=False)
        self.servers = defaultdict(ApiServer)  # By host name.
        self.server = self.servers["a"]
        self.workspace = make_workspace()
        self.user = make_user("owner", self.workspace)
        self.reads_logs = True
        self._last_seen = {}

    def server_of(self, pool):
        return self.servers[re.search(r"https://(\w+)", pool.kubeconfig)[1]]

    def add_pool(self, name="gpu", cluster="a", workspaces=None, **fields):
        address = f"https://{cluster}.invalid"
        fields = {"kubeconfig": kubeconfig(address), "server": address} | fields
        pool = make_pool(name, workspaces or [self.workspace], **fields)
        clusters.join(pool, connection.identify(pool), connection.first_view(pool))
        return pool

    def submit(self, *job_tasks, user=None, **fields):
        spec = {"name": "job", "kind": "pytorch", "tasks": job_tasks or [task()]} | fields
        job = actions.submit(user or self.user, spec)
        self.time_machine.shift(timedelta(milliseconds=1))
        return job

    def pods(self, job):
        return [
            pod for server in self.servers.values() for pod in server.all("pods", f"trainshed/job={job.pk}")
        ]

    def leftovers(self, job):
        return [key for server in self.servers.values() for key in server.objects if job.pk in key[2]]

    def state(self, job):
        job.refresh_from_db()
        return job.state

    def reason(self, job):
        job.refresh_from_db()
        return job.reason

    def wait(self, seconds):
        """Let time pass while the console does nothing."""
        self.time_machine.shift(timedelta(seconds=seconds))

    def run(self, seconds=0, every=5):
        """Let the clusters and the console go on until nothing changes, and then for so long."""
        for step in range(seconds // every + 1):
            self.wait(every if step else 0)
            for _round in range(100):
                if not self.step():
                    break
            else:
                raise AssertionError("The console does not come to rest.")

    def step(self, share=1):
        """Returns whether any job was reconciled."""
        for server in self.servers.values():
            server.schedule(self.random, share)
            server.run_kubelets()
        self._watch()
        tasks._pass_on(admitter.admit())
        for sweep_id in Sweep.objects.filter(finished_at=None).values_list("pk", flat=True):
            advance.advance(sweep_id)
        due = Job.objects.filter(Q(enqueued_at__isnull=False) | Q(wake_at__lte=timezone.now()))
        job_ids = list(due.order_by("created_at").values_list("pk", flat=True))
        due.update(enqueued_at=timezone.now())
        for job_id in job_ids:
            tasks.reconcile(job_id)
        return bool(job_ids)

    def _watch(self):
        health.beat(health.WATCHER)
        for pool in {pool.cluster_id: pool for pool in Pool.objects.exclude(cluster=None)}.values():
            if not self.server_of(pool).down:
                clusters.store_nodes(pool.cluster_id, connection.first_view(pool))
        seen = defaultdict(str)
        for server in self.servers.values():
            for pod in server.all("pods", "trainshed/job"):
                metadata = pod["metadata"]
                seen[metadata["labels"]["trainshed/job"]] += (
                    f"{pod['status']} {metadata.get('deletionTimestamp')}"
                )
        changed = {job_id for job_id, _pods in seen.items() ^ self._last_seen.items()}
        self._last_seen = seen
        if self.reads_logs:
            unread = Instance.objects.filter(alive=False, logs_drained=False).exclude(started_at=None)
            changed.update(unread.values_list("attempt__job", flat=True))
            unread.update(logs_drained=True)
        Job.objects.filter(pk__in=changed).update(enqueued_at=timezone.now())
