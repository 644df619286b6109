"""A console with many running jobs. One really starts in each cluster, and its rows and its pod are copied.

Starting ten thousand in earnest would take two cores half an hour. Each job has one pod with one card on a
simulated node, which prints a line and a usage sample every ten seconds.
"""

import json
import secrets
import time

import psycopg

from benchmarks.report import figure
from benchmarks.simulated_nodes import SimulatedNodes
from tests.harness.console import Console
from tests.harness.waiting import eventually

CARDS_PER_NODE = 8
TASK = {
    "image": "lab/busybox:1",
    "command": "python train.py",
    "resources": {"cpu": "8", "memory": "64Gi", "accelerators": 1},
}
BACKSTOP = "now() + random() * interval '1 hour'"  # As if they had started at different times.
NEW_ID = "'id', model.id + 1000 * n"
OF_ATTEMPT = "'attempt_id', model.attempt_id + 1000 * n"
ATTEMPT = "attempt_id IN (SELECT id FROM jobs_attempt WHERE job_id = %(model)s)"
COPIED = {  # By table: the model's rows, and what differs in a copy beside the job's ID.
    "jobs_job": ("id = %(model)s", f"'wake_at', {BACKSTOP}"),
    "jobs_job_pools": ("job_id = %(model)s", NEW_ID),
    "jobs_attempt": ("job_id = %(model)s", NEW_ID),
    "jobs_instance": (ATTEMPT, f"{NEW_ID}, {OF_ATTEMPT}, 'uid', pods.uid, 'node', pods.node"),
    "pools_allocation": (ATTEMPT, f"{NEW_ID}, {OF_ATTEMPT}"),
}


def spec_for(nodes: SimulatedNodes) -> dict:
    return {"name": "sweep", "kind": "pytorch", "tasks": [TASK | {"pool": nodes.cluster.namespace}]}


def pod_of(clusters: list[SimulatedNodes], job_id: str) -> tuple[SimulatedNodes, str]:
    return next((nodes, name) for nodes in clusters for name in list(nodes.running) if job_id in name)


def add_running_jobs(console: Console, clusters: list[SimulatedNodes], count: int) -> list[str]:
    """Return the IDs of so many jobs, once all their logs and samples are followed."""
    for nodes in clusters:
        nodes.offer_to(console, nodes.cluster.namespace)
    models = [console.wait(console.submit(spec_for(nodes)), "running")["id"] for nodes in clusters]
    console.stop()
    copies = [
        _copy(console, nodes, model, count // len(clusters) - 1)
        for nodes, model in zip(clusters, models, strict=True)
    ]
    eventually(lambda: sum(len(each.running) for each in clusters) == count, timeout=600)
    console.start()
    started = time.perf_counter()
    for work, streams in (("logs", "log_streams"), ("samples", "usage_streams")):
        while sum(getattr(each, streams) for each in clusters) < count:
            assert time.perf_counter() - started < 900, "The watcher does not keep up."
            time.sleep(0.5)
        figure(
            f"From the console's start until all {count:,} {work} flow",
            f"{time.perf_counter() - started:.0f} s",
        )
    return [*(job_id for together in zip(*copies, strict=True) for job_id in together), *models]


def _copy(console: Console, nodes: SimulatedNodes, model: str, count: int) -> list[str]:
    [pod] = nodes.cluster.list("pods")
    others = [name for name in nodes.names if name != pod["spec"]["nodeName"]]
    metadata = {name: pod["metadata"][name] for name in ("name", "labels", "finalizers")}
    text = json.dumps({"metadata": metadata, "spec": pod["spec"] | {"affinity": None}})
    job_ids = [secrets.token_hex(5) for _ in range(count)]
    pods = [json.loads(text.replace(model, job_id)) for job_id in job_ids]
    for index, each in enumerate(pods):
        each["spec"]["nodeName"] = others[index // CARDS_PER_NODE]
    columns = {"model": model, "jobs": job_ids, "nodes": [each["spec"]["nodeName"] for each in pods]}
    columns["uids"] = nodes.create(pods)
    with psycopg.connect(console.env["DATABASE_URL"], autocommit=True) as database:
        for table, (rows, changes) in COPIED.items():
            database.execute(
                f"INSERT INTO {table} SELECT copy.* FROM {table} model, "
                "unnest(%(jobs)s::text[], %(uids)s::text[], %(nodes)s::text[]) "
                "WITH ORDINALITY pods(job, uid, node, n), jsonb_populate_record(model, "
                "replace(to_jsonb(model)::text, %(model)s, pods.job)::jsonb "
                f"|| jsonb_build_object({changes})) copy WHERE model.{rows}",
                columns,
            )
        database.execute("ANALYZE")
    return job_ids
