"""Logs, their copies and the diagnosis, on real pods."""

import pytest

from tests.jobs.lifecycle.runs import AMPLE_GRACE, BUSYBOX, PYTHON, SAVES_ON_SIGTERM, Run, task
from tests.jobs.watcher.mesh import PROXY, injecting_proxies

RANK_2_RAISES = """
cat >/tmp/train.py <<'END'
import torch, torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
for step in range(100):
    if step == 5 and dist.get_rank() == 2:
        raise ValueError("a bad batch")
    loss = model(torch.ones(8, 4)).square().mean()
    loss.backward()
    print(f"step={step} loss={loss.item()}")
END
torchrun /tmp/train.py
"""
LINE = "line %06.0f " + "x" * 300


def spec(pool, command, image="lab/busybox:1", **task):
    task = {"pool": pool, "image": image, "command": command, "resources": {"cpu": "100m"}, **task}
    return {"name": "logs", "kind": "pytorch", "tasks": [task]}


@pytest.fixture(scope="module", autouse=True)
def slow_jobs(console, pool_a):
    """Started first, to run beside the other tests."""
    # A kubelet looks for logs past 10 MB every ten seconds.
    burst = f"seq -f '{LINE}' 1 40000; sleep 12; seq -f '{LINE}' 40001 41000"
    return {
        "ddp": console.submit(
            spec(pool_a, RANK_2_RAISES, "lab/torch:1", instances=3, resources={"cpu": "500m"})
        ),
        "burst": console.submit(spec(pool_a, burst, "lab/hpc:1")),
    }


def test_the_log_path_is_checked_then_filled_while_the_job_runs_and_at_its_end(
    console, pool_a, s3, eventually
):
    bucket = {"type": "bucket", "bucket": s3.bucket, "endpoint": s3.endpoint, "access_key": s3.key}
    console.post(f"pools/{pool_a}/storage/", bucket | {"name": "logs", "secret_key": s3.secret})
    command = "trap 'echo saved; exit' TERM; echo hello $NODE_RANK; sleep 600 & wait"
    job = spec(pool_a, command, instances=2, log_path=f"s3://{s3.bucket}/日志 1")

    def findings():
        report = console.post("jobs/check/", job)
        found = {
            kind: [each["message"] for each in report[kind] if each["field"] == "tasks.0.log_path"]
            for kind in ("errors", "warnings")
        }
        assert "not checked" not in str(found)
        return found

    def last_lines():
        keys = [each["Key"] for each in s3.client.list_objects_v2(Bucket=s3.bucket).get("Contents", [])]
        assert all(key.startswith("日志 1/") for key in keys)
        bodies = (s3.client.get_object(Bucket=s3.bucket, Key=key)["Body"].read() for key in keys)
        return [body.splitlines()[1:] for body in bodies]

    assert eventually(findings) == {"errors": [], "warnings": []}
    job_id = console.submit(job)
    eventually(lambda: last_lines() == [[b"hello 0"], [b"hello 1"]], interval=0.5)
    console.post(f"jobs/{job_id}/stop/")
    eventually(lambda: last_lines() == [[b"hello 0", b"saved"], [b"hello 1", b"saved"]], interval=0.5)

    assert "is not empty" in eventually(findings)["warnings"][0]
    assert console.api.patch(f"pools/{pool_a}/storage/logs/", json={"read_only": True}).is_success
    assert "cannot be read and written" in eventually(findings)["errors"][0]
    job["tasks"][0]["log_path"] = "s3://another/logs"
    assert "No bucket “another”" in eventually(findings)["errors"][0]


def test_a_cut_connection_repeats_and_loses_nothing(console, new_cluster, new_pool, tcp_proxy, eventually):
    cluster = new_cluster("a")
    proxy = tcp_proxy(*cluster.address)
    pool = new_pool(cluster, kubeconfig=cluster.kubeconfig_through(proxy))
    command = r"""
        printf 'same\nsame\nsame\n'; until [ -e /tmp/go ]; do sleep 0.1; done
        printf 'same\nsame\ncaf\351\000\n10%%\r100%%\n'; head -c 2000000 /dev/zero | tr '\0' x
    """
    job_id = console.submit(spec(pool, command))
    eventually(lambda: console.logs(job_id) == "same\n" * 3)
    proxy.cut()
    cluster.kubectl("exec", cluster.list("pods")[0]["metadata"]["name"], "--", "touch", "/tmp/go")
    proxy.restore()

    console.wait(job_id, "succeeded")
    assert console.final_logs(job_id) == "same\n" * 5 + "caf\ufffd\0\n10%\r100%\n" + "x" * 2_000_000


def test_the_programs_log_is_stored_where_a_mesh_puts_its_proxy_first(
    console, new_cluster, new_pool, tmp_path
):
    cluster = new_cluster("a")
    with injecting_proxies(cluster, tmp_path):
        run = Run(console, task(new_pool(cluster), SAVES_ON_SIGTERM), stop_grace_seconds=AMPLE_GRACE)
        run.prints("up\n")
        assert (
            cluster.list("pods", f"trainshed/job={run.id}")[0]["spec"]["containers"][0]["name"]
            == PROXY["name"]
        )
        run.ask("stop")

        assert run.logs().endswith("saved\n")


def test_a_secret_is_masked_in_the_log_and_in_its_copy(console, new_cluster, new_pool, s3, eventually):
    pool, secret, bucket = new_pool(new_cluster("a")), "hf_Zq8kP2vX9mL4tR7w", f"{s3.bucket}-masked"
    s3.client.create_bucket(Bucket=bucket)
    keys = {"endpoint": s3.endpoint, "access_key": s3.key, "secret_key": s3.secret}
    console.post(f"pools/{pool}/storage/", {"name": "logs", "type": "bucket", "bucket": bucket, **keys})
    # The runtime breaks the second line at 16 KB, and the wrapper passes the third on in two frames.
    command = r"""
        env | grep ^KEY; printf '%16380s%s\n' '' "$KEY"
        printf '\r%.9s' "$KEY"; sleep 3; echo "${KEY:9}"
    """
    run = Run(
        console, task(pool, command, image=PYTHON, log_path=f"s3://{bucket}/a"), secret_env={"KEY": secret}
    )
    expected = "KEY={0}\n{1}{0}\n\r{0}\n".format("*" * len(secret), " " * 16380)

    def copies():
        found = s3.client.list_objects_v2(Bucket=bucket).get("Contents", [])
        return b"".join(s3.client.get_object(Bucket=bucket, Key=each["Key"])["Body"].read() for each in found)

    assert run.logs() == expected
    eventually(lambda: copies().endswith(expected.encode()), interval=0.5)


def test_a_burst_that_rotates_the_log_is_stored_whole(console, slow_jobs):
    console.wait(slow_jobs["burst"], "succeeded")

    assert console.final_logs(slow_jobs["burst"]).splitlines() == [LINE % (n + 1) for n in range(41_000)]


def test_what_is_printed_just_before_an_exit_is_kept(console, pool_a):
    """On an old containerd, bare pods that do this together lose many lines. The second image has perl."""
    command = "seq 1 20000; printf end"
    runs = [Run(console, task(pool_a, command, instances=3, image=image)) for image in (BUSYBOX, PYTHON)]

    logs = [run.logs(rank=rank) for run in runs for rank in range(3)]
    assert [(log.count("\n"), log[-9:]) for log in logs] == [(20_000, "20000\nend")] * 6


@pytest.mark.timeout(720)  # Six processes load PyTorch.
def test_ddp_whose_rank_2_raises_is_blamed_on_rank_2_once_its_pods_are_gone(
    console, cluster_a, slow_jobs, eventually
):
    job_id = slow_jobs["ddp"]
    console.wait(job_id, "failed", timeout=600)
    eventually(lambda: not cluster_a.leftovers(job_id), interval=0.5)

    found = console.api.get(f"jobs/{job_id}/diagnosis/").json()
    assert found["sentence"] == "Rank 2 raised ValueError: a bad batch"
    assert (found["instance"]["rank"], found["infrastructure"]) == (2, False)
    assert any("train.py" in line["text"] for line in found["lines"])
    for rank in range(3):
        assert "step=4 loss=" in console.logs(job_id, rank=rank)
    assert "gloo" in console.logs(job_id, rank="0-1")
    assert found["follow_ons"] and all("2" not in each["ranks"] for each in found["follow_ons"])
    [curve] = console.api.get(f"jobs/{job_id}/curves/").json()["curves"]
    assert [series["x"] for series in curve["series"]] == [[0, 1, 2, 3, 4]] * 3
