import os
import secrets
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.harness.cluster import Cluster
from tests.harness.console import ENDED
from tests.harness.requirements import require
from tests.harness.waiting import eventually

TOOLS_IMAGE = "lab/tools:1"


def namespace_in(name):
    variable = f"LAB_KUBECONFIG_{name.upper()}"
    require(os.environ.get(variable), f"a cluster: run `make test-cluster`, or set {variable}")
    return closing(Cluster(name))


@contextmanager
def registered_pool(console, cluster, **fields):
    """The namespace as a pool of the console. Afterwards its jobs are stopped, and it is deleted."""
    defaults = {"name": cluster.namespace, "kubeconfig": cluster.kubeconfig, "tools_image": TOOLS_IMAGE}
    name = console.post("pools/", defaults | fields)["name"]
    yield name
    for job in console.api.get("jobs/", params={"pool": name}).json()["results"]:
        if job["state"] not in ENDED:
            console.api.post(f"jobs/{job['id']}/stop/")
    cluster.kubectl("delete", "pods", "--all", "--now", "--wait=false")
    eventually(lambda: console.api.delete(f"pools/{name}/").status_code in (204, 404), interval=0.5)


@pytest.fixture(scope="module")
def cluster_a():
    with namespace_in("a") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def cluster_b():
    with namespace_in("b") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def pool_a(cluster_a, console):
    with registered_pool(console, cluster_a) as name:
        yield name


@pytest.fixture(scope="module")
def pool_b(cluster_b, console):
    with registered_pool(console, cluster_b) as name:
        yield name


@pytest.fixture
def new_cluster():
    """Makes a namespace for this test alone: for quotas, Pod Security levels and the like."""
    with ExitStack() as stack:
        yield lambda name="a": stack.enter_context(namespace_in(name))


@pytest.fixture
def new_pool(console, new_cluster):
    """Registers a pool for this test alone: `new_pool(cluster, profile="ascend")` returns its name."""
    with ExitStack() as stack:
        yield lambda cluster, **fields: stack.enter_context(registered_pool(console, cluster, **fields))


@pytest.fixture(scope="module")
def s3():
    """A new bucket: `.endpoint`, `.key`, `.secret`, `.bucket` and a boto3 `.client`."""
    import boto3

    endpoint = require(os.environ.get("LAB_S3_URL"), "an S3 server: run `make test-cluster`")
    key, secret = os.environ["LAB_S3_KEY"], os.environ["LAB_S3_SECRET"]
    client = boto3.client(
        "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id=key, aws_secret_access_key=secret
    )
    bucket = f"test-{secrets.token_hex(4)}"
    client.create_bucket(Bucket=bucket)
    return SimpleNamespace(endpoint=endpoint, key=key, secret=secret, bucket=bucket, client=client)


@pytest.fixture(scope="module")
def node_disk():
    """A new folder that is `.path` here and `.host_path` on every node."""
    name = f"test-{secrets.token_hex(4)}"
    path = Path(require(os.environ.get("LAB_DATA"), "the nodes' shared disk: run `make test-cluster`"), name)
    path.mkdir()
    path.chmod(0o777)
    return SimpleNamespace(path=path, host_path=f"/srv/{name}")


@pytest.fixture(scope="module")
def nfs():
    """The `.server` and `.path` of an export that the nodes can mount."""
    server, _colon, path = require(os.environ.get("LAB_NFS"), "an NFS export: set LAB_NFS").partition(":")
    return SimpleNamespace(server=server, path=path)
