import json
import re
from contextlib import closing

import pytest
import yaml

from jobs.planning.kinds.ray import TOKEN
from jobs.watcher.collector.splitter import GAP_NOTE
from tests.frameworks.training import FITTED, MARKS, with_program
from tests.harness.waiting import eventually
from tests.jobs.lifecycle.runs import Run, evict
from tests.jobs.planning.kinds.runs import example
from tests.jobs.submission.importers.files import manifest, template

pytestmark = MARKS

SIZE = {"cpu": "500m", "memory": "2Gi"}


@pytest.fixture
def ray_task(image):
    return lambda command: {"image": image("ray"), "resources": SIZE, "command": command}


@pytest.fixture
def summing(ray_task):
    def start(spread, **fields):
        run = spread.run("ray", ray_task(with_program("with_ray", "python3 train.py")), **fields)
        run.prints("sum 6 with")
        return run

    return start


def in_pod(cluster, instance, command):
    return cluster.kubectl("exec", instance["name"], "--", "sh", "-c", command, check=False)


def test_the_example_trains(spread, image):
    run = spread.run("ray", example("ray-tasks", "", image=image("ray"), resources=SIZE)["tasks"][0])
    run.wait("succeeded")
    assert "the sum of 1..3 over the nodes is 6\n" in run.logs(rank=0)
    assert FITTED in run.logs(rank=0)
    spread.assert_nothing_left(run)


def test_ray_has_the_limits_and_the_token_and_the_command_gives_the_result(one_cluster, ray_task):
    command = f"""
    python3 -c 'import json, ray; ray.init(); print("has", json.dumps(ray.cluster_resources()))'
    echo "token ${TOKEN}"
    {TOKEN}=another timeout 60 ray status >/dev/null 2>&1 || echo refused
    ray status >/dev/null && echo admitted
    exit 7"""
    task = ray_task(command) | {"resources": SIZE | {"accelerators": 2}}
    task["roles"] = {"worker": {"command": 'export RAY_START_OPTIONS="--resources=\'{\\"disk\\": 5}\'"'}}
    run = one_cluster.run("ray", task)
    assert run.wait("failed")["instances"][0]["exit_code"] == 7
    log = run.logs(rank=0)
    has = json.loads(re.search(r"^has (.*)", log, re.MULTILINE)[1])
    assert (has["CPU"], has["GPU"], has["disk"]) == (3, 6, 10)
    assert has["memory"] + has["object_store_memory"] == pytest.approx(6 * 1024**3)
    assert "token ***" in log
    assert "refused\nadmitted\n" in log
    one_cluster.assert_nothing_left(run)


def test_lost_workers_are_replaced_and_the_job_succeeds(spread, summing):
    run, cluster = summing(spread, stop_grace_seconds=5), spread.clusters[-1]
    first = run.instance(2)["name"]
    evict(cluster, first)
    run.prints(f"sum 6 with {first}-r1\n")
    in_pod(cluster, run.instance(2), "pkill -KILL -x raylet")
    run.prints(f"sum 6 with {first}-r2\n")
    in_pod(spread.clusters[0], run.instance(0), "touch /tmp/end")

    assert run.wait("succeeded")["attempt"] == 1
    timeline = " ".join(each["message"] for each in run.timeline())
    assert f"{first} was evicted" in timeline
    assert f"{first}-r2 replaces a lost worker (2 of at most 3). {first}-r1 ended with" in timeline
    log = run.logs(rank=2)
    assert log.count("Ray runtime started") == 3, log
    assert GAP_NOTE.decode() not in log
    spread.assert_nothing_left(run)


def test_one_loss_too_many_fails_the_job(one_cluster, summing, cluster_a):
    run = summing(one_cluster, replacements=0)
    in_pod(cluster_a, run.instance(1), "pkill -KILL -x raylet")
    assert "worker-0 ended with exit code 1" in run.wait("failed")["reason"]
    one_cluster.assert_nothing_left(run)


def test_the_workers_serve_a_command_that_saves_when_stopped(spread, summing):
    run = summing(spread, stop_grace_seconds=120)
    run.ask("stop")
    run.wait("stopped")
    assert "saved sum 6 with" in run.logs(rank=0)
    # None had to be killed.
    assert eventually(lambda: [each["exit_code"] for each in run.job["instances"]] == [0, 143, 143])
    spread.assert_nothing_left(run)


def test_the_dashboard_opens_without_asking_for_the_token(one_cluster, summing, browser, console):
    run = summing(one_cluster)
    with browser.new_context() as context, closing(console.session()) as session:
        context.add_cookies([{"name": k, "value": v, "url": console.url} for k, v in session.cookies.items()])
        context.route(
            lambda url: not re.match(r"http://(127\.0\.0\.1|[\w.-]*localhost):", url),
            lambda route: route.abort(),
        )
        page = context.new_page()
        page.goto(f"{console.url}/jobs/{run.id}/")
        with context.expect_page() as opened:
            page.get_by_role("link", name="dashboard").first.click()
        opened.value.get_by_role("link", name="Cluster", exact=True).click()
        opened.value.get_by_text(run.instance(2)["name"]).first.wait_for()
    run.ask("stop")
    one_cluster.assert_nothing_left(run)


def test_an_imported_ray_job_runs_in_its_runtime_environment(console, pool_a, image):
    program = (
        "import os, ray; ray.init(); "
        "task = ray.remote(lambda: os.environ['GREETING'] + ' ' + os.getcwd()); "
        "print('task says', ray.get(task.options(resources={'far': 1}).remote()))"
    )
    pod = template(command=None, image=image("ray"), resources={"limits": SIZE})
    workers = {"replicas": 1, "template": pod, "rayStartParams": {"resources": """'{"far": 1}'"""}}
    document = manifest(
        "RayJob",
        entrypoint=f'python3 -c "{program}"',
        runtimeEnvYAML="{env_vars: {GREETING: hello}, working_dir: /usr/share/common-licenses}",
        rayClusterSpec={"headGroupSpec": {"template": pod}, "workerGroupSpecs": [workers]},
    )
    spec = console.post("jobs/import/", {"text": yaml.safe_dump(document), "pool": pool_a})["spec"]
    run = Run(console, *spec["tasks"], kind=spec["kind"], env=spec["env"])
    run.wait("succeeded")
    assert re.search(r"task says hello /\S+/working_dir_files/", run.logs(rank=0))


def test_two_jobs_share_the_nodes_network(console, one_cluster, two_clusters, image):
    path = f"federations/{two_clusters.federation}/"
    console.api.patch(path, json={"network": "host"}).raise_for_status()
    task = example("ray-tasks", "", image=image("ray"), resources=SIZE)["tasks"][0]
    try:
        runs = [two_clusters.run("ray", task) for _ in range(2)]
        for run in runs:
            console.wait(run.id, "succeeded", timeout=900)
            assert "the sum of 1..3 over the nodes is 6\n" in run.logs(rank=0)
    finally:
        console.api.patch(path, json={"network": "pod"})
