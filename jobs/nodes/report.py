"""A pool's faulty nodes and its node tests as plain data, for its page and the API."""

from collections import defaultdict
from typing import Any

from core.languages import in_readers_language
from jobs.models import NodeTest
from jobs.nodes.faults import history_of
from pools import capacity, quarantine
from pools.models import Pool, Quarantine

MOST_FAULTS, FAULTS_PER_NODE, MOST_TESTS = 2000, 20, 5


def health_of(pool: Pool) -> dict[str, Any]:
    faults = defaultdict(list)
    for fault in history_of(pool).reverse()[:MOST_FAULTS]:
        faults[fault.node].append(fault)
    quarantines = {
        each.node: each for each in Quarantine.objects.filter(cluster=pool.cluster_id).exclude(since=None)
    }
    own = {node.name for node in capacity.nodes(pool) or ()}
    own |= {name for name, history in faults.items() if any(each.pool == pool.name for each in history)}
    closed, nodes = quarantine.closed_in(pool) if quarantines else [], []
    for name in own & (faults.keys() | quarantines.keys()):
        found = quarantines.get(name)
        nodes.append(
            {
                "name": name,
                "quarantined_since": found.since if found else None,
                "reason": in_readers_language(found.reason) if found else "",
                "closed": name in closed,
                "fault_count": len(faults[name]),
                "faults": [
                    {
                        "at": each.at,
                        "source": each.source,
                        "pool": each.pool,
                        "job": each.job_id,
                        "reason": each.reason,
                    }
                    for each in faults[name][:FAULTS_PER_NODE]
                ],
            }
        )
    nodes.sort(
        key=lambda node: (not node["quarantined_since"], -len(faults[str(node["name"])]), node["name"])
    )
    return {
        "nodes": nodes,
        "tests": [test_as_data(each) for each in pool.node_tests.filter(attempt=None).reverse()[:MOST_TESTS]],
    }


def test_as_data(test: NodeTest) -> dict[str, Any]:
    results = ((node, *test.results.get(node, ("pending", ""))) for node in test.nodes)
    worst_first = sorted(results, key=lambda row: row[1] == "passed")
    return {
        "id": test.pk,
        "created_at": test.created_at,
        "finished_at": test.finished_at,
        "nodes": [
            {"name": name, "result": result, "detail": in_readers_language(detail)}
            for name, result, detail in worst_first
        ],
    }
