"""The check-up's trial job, on a cluster without add-ons."""

import pytest

from tests.harness.waiting import eventually


def trial_of(console, pool):
    def ended():
        checks = console.api.get(f"pools/{pool}/checkup/").raise_for_status().json()
        return next((each for each in checks if each["topic"] == "Trial job" and not each["pending"]), None)

    return eventually(ended, interval=2)


@pytest.mark.parametrize(
    ("settings", "result", "words"),
    [
        ({}, "ok", "started"),
        ({"cluster_domain": "k8s.corp"}, "error", "domain is cluster.local"),
        ({"gang": "kueue"}, "error", "integrations.frameworks"),
        ({"tools_image": "lab/absent:1", "pull_policy": "Never"}, "warning", "lab/absent:1 cannot be pulled"),
    ],
    ids=["works", "domain", "kueue", "image"],
)
def test_it_is_green_only_if_a_job_starts(console, new_cluster, new_pool, settings, result, words):
    cluster = new_cluster()
    check = trial_of(console, new_pool(cluster, **settings))
    assert check["result"] == result and words in check["message"] + check["mend"]
    assert cluster.leftovers("check-up") == []
