"""Requests that the API accepts, and values that tend to break a server.

Data that is generated from the schema alone names no real pool, and so rarely passes the first check.
"""

import copy
import json
from base64 import b64encode
from hashlib import sha256
from io import BytesIO
from pathlib import Path

from django.utils import timezone

from jobs.files import uploads
from jobs.files.output import outputs_of
from jobs.models import Job
from jobs.submission import actions
from jobs.submission.resolve import last_or_next_resolved
from pools.bootstrap import ensure_local_pool
from pools.models import Pool
from tests.factories import make_admin
from tests.pools.factories import DEAD_SERVER, kubeconfig
from tests.portal.access import world
from tests.portal.access.world import JOB_ID, NAME, NUMBER

WAITING_JOB, LOCAL_JOB = "waitingjob", "localjob01"
FORGED_CURSORS = [b64encode(text).decode() for text in (b"p=x", b"p=%00", b"p=0001-01-01T00:00%2B23:59")]
AWKWARD = [
    *FORGED_CURSORS,
    *("", " ", "\0", "a\0b", "\ud800", "\r\n", "%s%(a)s{0}", "../..", "/", "²", "İ", "😀", "[", "http://["),
    *("x" * 300, "图" * 5000, "9" * 5000, "-1", "1e999", "nan", "0001-01-01T00:00:00+23:59"),
    *(0, -1, 2**15, 2**31, 2**63, -(2**63) - 1, 10**30, 1e308, 0.5, True, None),
    *([], [None], [[]], [{}], ["\0"], {}, {"": ""}, {"\0": "a"}, {"a": "\0"}, {"a": None}, {"a": {"b": []}}),
]

SIZE = {"cpu": "1", "memory": "1Gi", "accelerators": 1}
VARIABLES = {"env": {"A": "1"}, "secret_env": {"B": "2"}}
TASK = {
    "pool": NAME,
    "instances": 2,
    "image": "train:1",
    "command": "torchrun train.py",
    "resources": SIZE | {"ephemeral_storage": "1Gi"},
    "groups": [5],
    "env": {"C": "3"},
    "roles": {"worker": {"instances": 1, "command": "true", "flavor": NAME}},
    "code": {"source": "volume", "storage": "disk", "path": "code"},
    "mounts": [{"storage": "disk", "sub_path": "a", "path": "/data", "read_only": True}],
    "output": {"storage": "disk", "path": "runs"},
    "log_path": f"s3://{world.PRIVATE}/logs",
}
SPEC = VARIABLES | {
    "name": "new",
    "kind": "pytorch",
    "workspace": NAME,
    "federation": "",
    "continues": "",
    "tasks": [TASK],
    "priority": 0,
    "port": 2222,
    "retention": {"when": "always", "seconds": 60},
    "retries": {"limit": 1},
    "curves": ["reward"],
    "labels": {"data": "v2"},
    "parameters": {"P": 0.5},
    "after": [JOB_ID],
}
SWEEP = {
    "spec": world.SPEC,
    "parameters": {"LR": {"min": 0.1, "max": 0.2, "step": 0.1}, "B": [1], "C": "1..2"},
    "search": "random",
    "max_trials": 2,
    "max_running": 1,
    "metric": "reward",
    "goal": "maximize",
    "early_stopping": {"after": 10, "factor": 3},
    "seed": 1,
}
POOL = VARIABLES | {
    "description": "new",
    "profile": NAME,
    "workspaces": [NAME],
    "node_selector": {"zone": "a"},
    "tolerations": ["a=b:NoSchedule", {"key": "c", "operator": "Equal", "value": "d"}],
    "excluded_nodes": ["n1"],
    "images": ["train:1"],
    "declared_nodes": 2,
    "declared_size": SIZE,
    "max_retention_seconds": 60,
    "idle_minutes": 30,
    "node_test_image": "train:1",
}
PROFILE = {
    "labels": {"a": "b"},
    "host_mounts": [{"host_path": "/a"}],
    "shm_size": "1Gi",
    "card_counts": [1],
    "pod_patch": {"spec": {"priority": 1}},
}
USER = {"full_name": "New", "email": "new@example.com", "password": "a long enough phrase", "enabled": True}
BODIES = {
    "federations_create": {"name": "new", "pools": [NAME]},
    "federations_partial_update": {"description": "new", "pools": [NAME], "network": "host"},
    "federations_connectivity_create": {"image": "busybox:1"},
    "git_tokens_create": {"name": "new", "server": "git.example", "token": "abc", "workspace": NAME},
    "jobs_create": SPEC,
    "jobs_check_create": SPEC | {"kind": "tensorflow"},
    "jobs_import_create": {"text": "#!/bin/sh\n#SBATCH -N 2\ntrue", "pool": NAME, "workspace": NAME},
    "jobs_labels_update": {"labels": {"data": "v2"}},
    "jobs_priority_create": {"priority": 0},
    "jobs_stop_create": {"reason": "x"},
    "jobs_requeue_create": {"reason": "x"},
    "notebooks_create": {"job": JOB_ID, "kind": "notebook", "image": "train:1", "idle_seconds": 60},
    "pools_create": {"name": "new", "kubeconfig": kubeconfig()},
    "pools_partial_update": POOL,
    "pools_flavors_create": SIZE | {"name": "new", "price": "2.5"},
    "pools_flavors_partial_update": SIZE | {"is_default": True, "price": "0.0125"},
    "pools_grants_create": {"workspace": "elsewhere", "card_quota": 8, "queue": "a"},
    "pools_grants_partial_update": {"card_quota": 8, "queue": "a"},
    "pools_node_health_reopen_create": {"node": world.PRIVATE},
    "pools_node_health_test_create": {"nodes": [world.PRIVATE]},
    "pools_pull_secrets_create": {"name": "new", "registry": "r.example", "username": "a", "password": "b"},
    "pools_storage_create": {"name": "new", "type": "nfs", "server": "nfs.example", "path": "/a"},
    "pools_storage_partial_update": {"read_only": True, "workspaces": [NAME]},
    "profiles_create": {"name": "new", "settings": PROFILE},
    "profiles_partial_update": {"description": "new", "settings": PROFILE},
    "sweeps_create": SWEEP,
    "sweeps_check_create": SWEEP,
    "templates_create": {"job": JOB_ID, "name": "new", "description": "new", "replace": True},
    "tensorboards_create": {"jobs": [JOB_ID], "image": "train:1", "idle_seconds": 60},
    "uploads_check_create": {"file": "train.py", "spec": json.dumps(SPEC), "unwrap": "true"},
    "uploads_create": {"file": "train.py", "workspace": NAME, "unwrap": "true"},
    "uploads_reuse_create": {"name": "a.py", "sha256": sha256(b"1").hexdigest(), "workspace": NAME},
    "users_create": USER | {"username": "new"},
    "users_partial_update": USER,
    "workspaces_create": VARIABLES | {"name": "new", "max_priority": 1},
    "workspaces_partial_update": VARIABLES | {"description": "new", "max_priority": 1},
    "workspaces_members_create": {"username": "outsider", "role": "viewer"},
    "workspaces_members_partial_update": {"role": "viewer"},
}
QUERIES = {
    "jobs_compare_retrieve": {"job": JOB_ID},
    "jobs_logs_search_retrieve": {"q": "loss"},
    "jobs_output_file_retrieve": {"path": "model.pt"},
    "usage_report": {"workspace": NAME, "member": NAME, "pool": NAME, "group_by": "month,pool"},
}
# The others get the running job.
JOBS = {
    "jobs_priority_create": WAITING_JOB,
    "jobs_release_create": LOCAL_JOB,
    "jobs_output_retrieve": LOCAL_JOB,
    "jobs_output_file_retrieve": LOCAL_JOB,
    "jobs_output_archive_retrieve": LOCAL_JOB,
}


def build():
    """The objects that the samples name. Returns a site admin and a member."""
    server = DEAD_SERVER.removeprefix("https://")
    workspace = world.build(server)
    world.make_outsider(server)
    admin, member = make_admin(workspace=workspace), workspace.members.get(username=NAME)
    Pool.objects.update(node_test_image="train:1")
    ensure_local_pool()
    Pool.objects.get(name="local").workspaces.add(workspace)
    actions.submit(member, world.SPEC, WAITING_JOB)
    local = actions.submit(admin, world.SPEC | {"tasks": [{"pool": "local", "command": "true"}]}, LOCAL_JOB)
    Job.objects.filter(pk=LOCAL_JOB).update(state="succeeded", finished_at=timezone.now())
    folder = Path(outputs_of(local, last_or_next_resolved(local))[0].location)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.pt").write_text("weights")
    uploads.store(workspace, "a.py", BytesIO(b"1"), 1)
    return admin, member


def path_parameters(operation_id, names):
    known = {"job_id": JOBS.get(operation_id, JOB_ID), "sweep_id": world.SWEEP_ID}
    return {name: known.get(name, NUMBER if name.endswith("_id") else NAME) for name in names}


def places(data, path=()):
    """The path of every value, at any depth."""
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def replaced(data, path, value):
    data = copy.copy(data)
    data[path[0]] = replaced(data[path[0]], path[1:], value) if path[1:] else value
    return data
