from contextlib import suppress

import pytest
import yaml

from tests.jobs.submission.importers.files import manifest, replicas

ALL_REDUCE = """\
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
print(f"rank {dist.get_rank()} got {total.item()} with {os.environ['RATE']}")
"""
RESULTS = ["rank 0 got 3 with 1e-4", "rank 1 got 3 with 1e-4"]


def pytorch_job(command):
    role = replicas(
        1,
        image="lab/torch:1",
        command=command,
        resources={"requests": {"cpu": "500m"}},
        env=[{"name": "RATE", "value": "1e-4"}],
    )
    return yaml.safe_dump(manifest("PyTorchJob", pytorchReplicaSpecs={"Master": role, "Worker": role}))


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_a_pasted_pytorchjob_runs_with_no_operator_and_its_export_with_no_console(
    console, pool_a, cluster_a, eventually
):
    # One starts torchrun; the other reads RANK and WORLD_SIZE, which the operator would have set.
    texts = [
        pytorch_job(["torchrun", "train.py"]),
        pytorch_job(["sh", "-c", "echo I am $RANK of $WORLD_SIZE"]),
    ]
    specs = [console.post("jobs/import/", {"text": text, "pool": pool_a})["spec"] for text in texts]
    upload = console.api.post("uploads/", files={"file": ("train.py", ALL_REDUCE)}).raise_for_status().json()
    specs[0]["tasks"][0]["code"] = {"source": "upload", "upload": upload["id"]}
    job_ids = [console.submit(spec) for spec in specs]
    for job_id, expected in zip(job_ids, [RESULTS, ["I am 0 of 2", "I am 1 of 2"]], strict=True):
        console.wait(job_id, "succeeded", timeout=400)
        assert [line for line in expected if line in console.final_logs(job_id)] == expected

    exported = console.api.get(f"jobs/{job_ids[0]}/manifests/").raise_for_status().text
    cluster_a.kubectl("apply", "-f", "-", input=exported)
    pods = [each["metadata"]["name"] for each in yaml.safe_load_all(exported) if each["kind"] == "Pod"]

    def phases():
        return {cluster_a.get("pod", name)["status"]["phase"] for name in pods}

    with suppress(AssertionError):  # The next assertion fails too, and shows the logs.
        eventually(lambda: "Failed" in (now := phases()) or now == {"Succeeded"}, timeout=400)
    logs = [cluster_a.kubectl("logs", name) for name in pods]
    assert phases() == {"Succeeded"}, "\n".join(logs)
    assert all(line in log for line, log in zip(RESULTS, logs, strict=True))
    cluster_a.kubectl("delete", "-f", "-", input=exported)
