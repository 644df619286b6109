"""A submitted job, as a test sees it through the API."""

import json

from tests.harness.waiting import eventually

BUSYBOX, PYTHON = "lab/busybox:1", "lab/hpc:1"
# On a busy machine, a pod that asks for no CPU takes minutes to load PyTorch.
TORCH = {"image": "lab/torch:1", "resources": {"cpu": "250m"}}
FOREVER = "echo up; sleep 600"
# For a program that must save: on a busy machine, a pod that asks for no CPU may get none for many seconds.
AMPLE_GRACE = 120
# A second line keeps the shell in place as the parent of the program that must hear SIGTERM.
SAVES_ON_SIGTERM = """\
sh -c 'trap "sleep 1; echo saved; exit 0" TERM; echo up; while :; do sleep 0.2; done'
echo not reached
"""


def task(pool, command, instances=1, **fields):
    image = {} if pool == "local" else {"image": BUSYBOX}
    return {"pool": pool, "command": command, "instances": instances, **image, **fields}


class Run:
    def __init__(self, console, *tasks, **fields):
        kind = "pytorch" if sum(each["instances"] for each in tasks) > 1 else "single"
        self.console = console
        self.id = console.submit(
            {"name": "test", "kind": kind, "workspace": "default", "tasks": tasks} | fields
        )

    @property
    def job(self):
        return self.console.job(self.id)

    def wait(self, *states):
        return self.console.wait(self.id, *states)

    def says(self, text):
        def said():
            job = self.job
            assert text in job["reason"], f"{job['state']}: {job['reason']}"
            return job

        return eventually(said)

    def prints(self, text, times=1, **query):
        eventually(lambda: self.console.logs(self.id, **query).count(text) >= times, timeout=240)

    def logs(self, **query):
        return self.console.final_logs(self.id, **query)

    def ask(self, action):
        return self.console.post(f"jobs/{self.id}/{action}/")

    def rows(self, what, **query):
        body = self.console.api.get(f"jobs/{self.id}/{what}/", params=query).raise_for_status().json()
        return body["results"] if isinstance(body, dict) else body

    def instance(self, rank):
        return eventually(lambda: self.job["instances"])[rank]

    def released(self):
        """The job, once nothing of it remains in any pool."""
        self.wait()
        eventually(lambda: all(each["released_at"] for each in self.rows("attempts")))
        return self.job

    def states(self):
        return [each["state"] for each in self.job["instances"]]

    def timeline(self):
        return [each for each in self.rows("events") if each["source"] == "timeline"]


def federate(console, *pools):
    return console.post("federations/", {"name": f"with-{pools[0]}", "pools": pools})["name"]


def evict(cluster, name):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    path = f"/api/v1/namespaces/{cluster.namespace}/pods/{name}/eviction"
    cluster.kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction))
