"""Specs for real jobs."""

from jobs.planning import examples

# A pod that asks for no CPU gets next to none on a busy machine.
SIZE = {"cpu": "300m"}


def job(kind, pool, command, task=None, **fields):
    image = {"mpi": "lab/hpc:1"}.get(kind, "lab/busybox:1")
    settings = {"pool": pool, "image": image, "command": command, "instances": 2, "resources": SIZE}
    return {"name": kind, "kind": kind, "tasks": [settings | (task or {})]} | fields


def example(name, pool, **task):
    spec = examples.find(name).spec
    return spec | {"tasks": [spec["tasks"][0] | {"pool": pool, "resources": SIZE} | task]}


def output_of(console, job_id, state="succeeded"):
    console.wait(job_id, state)
    return console.final_logs(job_id)


def instances_of(console, job_id):
    return console.api.get(f"jobs/{job_id}/instances/").raise_for_status().json()["results"]


def across(spec, federation, **task):
    """The spec with a second task, like its first but of one instance, in the federation's second pool."""
    second = spec["tasks"][0] | {"pool": federation["pools"][1], "instances": 1} | task
    return spec | {"federation": federation["name"], "tasks": [spec["tasks"][0], second]}
