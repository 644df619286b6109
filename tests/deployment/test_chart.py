"""The console's image and Helm chart, installed in the lab."""

import base64
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from jobs.watcher.shards import shard_of
from lab import images
from lab.build import build_layers, console_base, console_step, services
from lab.layout import NODES, A
from pools import rbac
from tests.harness.console import ROOT, Console

HOST = "trainshed.example.com"
SMALL = {"resources": {"requests": {"cpu": "10m"}}}


@pytest.fixture
def image(tmp_path, node_disk):
    """The console's. The nodes also get lab/services:1, with PostgreSQL and Redis."""

    def load(node):
        images.load(node, "console", ["console_base", "console"])
        images.load(node, "services", ["hpc", "services"])

    build_layers(console_base, services)
    root = tmp_path / "root"
    root.mkdir(mode=0o755)
    console_step("application", root)
    images.pack_layer("console", root)
    nodes = [node for node in NODES if node.cluster is A]
    with ThreadPoolExecutor() as threads:
        list(threads.map(load, nodes))
    return "lab/console:1"


@pytest.fixture
def cluster(new_cluster, node_disk, request):
    """A namespace that refuses any pod with more than the least privileges, and two volumes for it."""
    cluster = new_cluster()
    cluster.kubectl("label", "namespace", cluster.namespace, "pod-security.kubernetes.io/enforce=restricted")
    claims = {"data": "ReadWriteMany", "postgres": "ReadWriteOnce"}
    for claim, mode in claims.items():
        (node_disk.path / claim).mkdir()
        (node_disk.path / claim).chmod(0o777)
        source = {"hostPath": {"path": f"{node_disk.host_path}/{claim}"}}
        if claim == "data" and os.environ.get("LAB_NFS"):
            export = request.getfixturevalue("nfs")
            source = {"nfs": {"server": export.server, "path": export.path}}
        spec = source | {
            "capacity": {"storage": "1Ti"},
            "accessModes": [mode],
            "claimRef": {"namespace": cluster.namespace, "name": f"shed-{claim}"},
        }
        metadata = {"name": f"{cluster.namespace}-{claim}"}
        cluster.apply({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec})
    yield cluster
    cluster.kubectl("delete", "deployments,statefulsets", "--all", "--wait=false")
    cluster.kubectl("delete", "pv", "--wait=false", *(f"{cluster.namespace}-{claim}" for claim in claims))


@contextmanager
def frozen(cluster, pod_name):
    """Suspends a pod's container, as if its node were lost."""
    pod = cluster.get("pod", pod_name)
    [node] = [node for node in NODES if node.name == pod["spec"]["nodeName"]]
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    tasks = ["ctr", "--address", node.socket, "--namespace", "k8s.io", "tasks"]
    subprocess.run([*tasks, "pause", container], check=True)
    try:
        yield
    finally:
        subprocess.run([*tasks, "resume", container], check=True)


class Release(Console):
    """The harness's console, reached as a TLS proxy in the cluster would reach it."""

    def __init__(self, cluster, image):
        self.cluster = cluster
        self.values = {
            "image": image,
            "publicUrl": f"https://{HOST}",
            "portsDomain": "ports.example.com",
            "serviceAccountName": rbac.ACCOUNT,
            "web": SMALL | {"replicas": 1},
            "worker": SMALL,
            "watcher": SMALL,
            "postgres": SMALL | {"image": "lab/services:1", "runAsUser": 65534},
            "redis": SMALL | {"image": "lab/services:1"},
        }

    @property
    def target(self):
        return ["--kubeconfig", self.cluster.admin_kubeconfig, "--namespace", self.cluster.namespace]

    def helm(self):
        argv = ["helm", "upgrade", "--install", "shed", ROOT / "docker/chart", "--values=-", *self.target]
        subprocess.run(argv, input=json.dumps(self.values), text=True, check=True)
        for part in ("web", "worker", "watcher"):
            self.cluster.kubectl("rollout", "status", f"deployment/shed-{part}", "--timeout=5m")
        self.token = getattr(self, "token", "") or self.run("token", "admin").strip()
        self.url = f"http://{self.pods('web')[0]['status']['podIP']}:8000"
        self.api = self.client(self.token)
        self.api.headers.update({"Host": HOST, "X-Forwarded-Proto": "https"})

    def pods(self, part):
        pods = self.cluster.list("pods", f"app.kubernetes.io/component={part}")
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def run(self, *arguments):
        pod = self.pods("web")[0]["metadata"]["name"]
        return self.cluster.kubectl("exec", pod, "--", "trainshed", *arguments)

    def secret(self, key):
        return base64.b64decode(self.cluster.get("secret", "shed")["data"][key]).decode()

    def open_port(self, job_id, name):
        """Signs in, follows the way to a port as a browser would, and returns its first page."""
        cookies = {}

        def visit(host, path, **form):
            headers = {"Host": host, "X-Forwarded-Proto": "https", "Origin": f"https://{host}"}
            headers["Cookie"] = "; ".join(cookies.setdefault(host, []))
            reply = httpx.request(
                "POST" if form else "GET", self.url + path, headers=headers, data=form, timeout=60
            )
            cookies[host] += [each.partition(";")[0] for each in reply.headers.get_list("Set-Cookie")]
            return reply

        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', visit(HOST, "/login/").text)[1]
        password = self.secret("TRAINSHED_ADMIN_PASSWORD")
        visit(HOST, "/login/", username="admin", password=password, csrfmiddlewaretoken=token)
        refresh = visit(HOST, f"/jobs/{job_id}/ports/{name}/").headers["Refresh"]
        host = f"{name}-0-{job_id}.ports.example.com"
        entered = visit(host, refresh.removeprefix(f"0; url=https://{host}"))
        assert [each for each in cookies[HOST] + cookies[host] if not each.startswith("__Host-")] == []
        return visit(host, entered.headers["Location"])

    def lease_holder(self, name):
        select = f"SELECT lease_holder FROM jobs_watcherlease WHERE name = '{name}'"
        query = ["psql", "postgres", "--tuples-only", f"--command={select}"]
        return next(iter(self.cluster.kubectl("exec", "shed-postgres-0", "--", *query).split()), None)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_job_runs_through_the_chart_across_a_dead_watcher_an_upgrade_and_its_removal(
    image, cluster, new_cluster, eventually
):
    release = Release(cluster, image)
    release.helm()
    eventually(lambda: httpx.get(f"{release.url}/healthz").is_success)
    assert release.api.get("pools/").json()["results"] == []  # No local pool.
    assert httpx.get(f"{release.url}/login/").headers["Location"].startswith("https://")
    assert 'name="password"' in release.api.get(f"{release.url}/login/").text

    # The jobs' namespace grants the console's own service account what a pool needs.
    jobs = new_cluster()
    account = f"--serviceaccount={cluster.namespace}:{rbac.ACCOUNT}"
    jobs.kubectl("create", "rolebinding", "console", f"--role={rbac.ACCOUNT}", account)
    release.post("pools/", {"name": "here", "credentials": "in_cluster", "namespace": jobs.namespace})
    command = "python3 -c 'import time; time.sleep(999)' &\n"
    command += "n=0; until [ -e /tmp/end ]; do echo $((n += 1)); sleep 0.2; done; echo last $n"
    task = {"pool": "here", "image": "lab/hpc:1", "command": command, "resources": {"cpu": "100m"}}
    job_id = release.submit({"name": "through the chart", "kind": "single", "tasks": [task]})
    [instance] = release.wait(job_id, "running")["instances"]
    eventually(lambda: release.logs(job_id))

    # The image has the programs that its libraries bring.
    eventually(lambda: release.post(f"jobs/{job_id}/stacks/")["summary"] == "Rank 0 is in <string>:1.")
    unfinished = {"name": "check", "kind": "single", "tasks": [task | {"command": "if true; then"}]}
    assert release.post("jobs/check/", unfinished)["errors"][0]["message"].startswith("Line 1")

    # The other watcher takes over, and the old holder writes nothing when it wakes.
    dead = eventually(lambda: release.lease_holder(shard_of(job_id)))
    [other] = {pod["metadata"]["name"] for pod in release.pods("watcher")} - {dead}
    with frozen(cluster, dead):
        eventually(lambda: release.lease_holder(shard_of(job_id)) == other, interval=2)
        seen = len(release.logs(job_id))
        eventually(lambda: len(release.logs(job_id)) > seen)

    key = release.secret("TRAINSHED_ENCRYPTION_KEYS")
    release.values |= {"env": {"TRAINSHED_LOG_LEVEL": "info"}, "watcher": SMALL | {"replicas": 1}}
    release.values["worker"] = SMALL | {"replicas": 1}
    release.helm()
    assert release.secret("TRAINSHED_ENCRYPTION_KEYS") == key
    jobs.kubectl("exec", instance["name"], "--", "touch", "/tmp/end")
    release.wait(job_id, "succeeded")
    *numbers, last = release.final_logs(job_id).splitlines()
    assert numbers == [str(number) for number in range(1, int(last.split()[1]) + 1)]
    eventually(lambda: jobs.leftovers(job_id) == [])
    scraper = {"Authorization": f"Bearer {release.secret('TRAINSHED_METRICS_TOKEN')}"}
    assert (
        'trainshed_jobs{state="succeeded"} 1.0' in httpx.get(f"{release.url}/metrics", headers=scraper).text
    )

    server = task | {"command": "python3 -m http.server --bind 127.0.0.1 8000"}
    job_id = release.submit(
        {"name": "left behind", "kind": "single", "ports": {"web": 8000}, "tasks": [server]}
    )
    [instance] = release.wait(job_id, "running")["instances"]
    eventually(lambda: release.api.get(f"jobs/{job_id}/ports/web/").json()["ready"], interval=0.5)
    assert "Directory listing for /" in release.open_port(job_id, "web").text
    assert jobs.get("pod", instance["name"])["metadata"]["finalizers"] == ["trainshed/result"]
    subprocess.run(["helm", "uninstall", "shed", *release.target], check=True)
    assert jobs.get("pod", instance["name"])["status"]["phase"] == "Running"
    jobs.kubectl("delete", "pod", instance["name"], "--timeout=60s")
