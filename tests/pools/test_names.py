"""Whatever an admin may call a pool, a flavor or a storage, a job can use it."""

import re

from jobs.planning.render import render
from jobs.submission import preflight
from pools.validators import DNS_LABEL
from tests.pools.factories import kubeconfig

POOL = "/api/v1/pools/A100.East_1/"
LONG = "D" * 63


def test_names_with_capitals_dots_and_underscores_work(api, pages, admin, empty_cluster):
    api.post("/api/v1/pools/", {"name": "A100.East_1", "kubeconfig": kubeconfig(empty_cluster.url)})
    api.post(POOL + "flavors/", {"name": "8xA100", "accelerators": 8})
    api.post("/api/v1/federations/", {"name": "East-West", "pools": ["A100.East_1"]})
    names = ["Team_Data", "team.data", LONG]
    for name in names:
        api.post(POOL + "storage/", {"name": name, "type": "host", "path": f"/srv/{name}"})
    task = {
        "pool": "A100.East_1",
        "flavor": "8xA100",
        "image": "train:1",
        "command": "true",
        "mounts": [{"storage": name, "path": f"/mnt/{name}"} for name in names],
    }
    drafted = preflight.draft(
        admin, {"name": "j", "kind": "single", "federation": "East-West", "tasks": [task]}
    )
    assert drafted.errors == []

    volumes = [
        each for each in render(drafted.plan, "a100.east_1")[-1]["spec"]["volumes"] if "hostPath" in each
    ]
    assert len({each["name"] for each in volumes if re.fullmatch(DNS_LABEL, each["name"])}) == len(names)
    assert "/pools/a100.east_1/holders/" in pages.get("/pools/A100.East_1/").text
    assert pages.get("/pools/a100.east_1/holders/").status_code == 200
