"""From the console's settings to the fetcher, as a process of its own, against servers with a private CA."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from jobs.files import origins
from jobs.models import Job
from jobs.planning.render.fetching import FETCHER, plan_fetch, secret_name
from jobs.submission.preflight import draft
from pools.models import Storage
from tests.harness.console import ROOT
from tests.jobs.files.git_server import GitServer
from tests.jobs.files.runs import spec
from tests.pools.certificates import chain
from tests.pools.factories import make_node, make_pool

LISTING = "<List><Contents><Key>code/train.py</Key><Size>4</Size></Contents></List>"
FROM_BUCKET = {"source": "bucket", "address": "s3://data/code"}


@pytest.fixture
def pool(team):
    return make_pool("gpu", [team], [make_node()], tools_image="tools:1")


@pytest.fixture
def fetch(pool, team, member, tmp_path):
    """Runs the fetcher with the variables that a pod would get, and returns its output."""

    def fetch(code):
        plan = draft(member, spec("gpu", "true", code)).plan
        planned = plan_fetch(plan, "gpu")
        secrets = origins.code_secrets(Job(spec=plan.spec.model_dump(), owner=member, workspace=team), pool)
        env = planned.env | {name: secrets[secret_name(name)] for name in planned.secrets}
        env |= {"CODE_FOLDER": tmp_path / "code", "CODE_RESULT_FILE": tmp_path / "result"}
        env |= {"KUBERNETES_POD_NAME": plan.instances[0].name, "PATH": os.environ["PATH"], "PYTHONPATH": ROOT}
        argv = [sys.executable, *FETCHER, "jobs.runtime.fetch"]
        return subprocess.run(argv, env=env, stdout=subprocess.PIPE, text=True).stdout

    return fetch


@pytest.fixture
def add_bucket(pool, team):
    def add_bucket(**fields):
        keys = {"access_key": "k", "secret_key": "s"}
        team.storage.add(
            Storage.objects.create(pool=pool, name="s", type="bucket", bucket="data", **keys, **fields)
        )

    return add_bucket


def test_git_trusts_the_sites_intermediate_authority(fetch, settings, tmp_path):
    issued = chain(tmp_path)
    with closing(GitServer(tmp_path, tls=issued.tls)) as server:
        commit, code = server.commit("r", {"a": ""}), {"source": "git", "address": f"{server.url}/r"}
        assert "from a private authority" in fetch(code)
        settings.CA_CERTIFICATES = issued.intermediate
        assert f"Checked out commit {commit}" in fetch(code)


def test_a_bucket_is_fetched_with_its_authority_its_token_and_its_own_domain(
    fetch, add_bucket, serve, tmp_path
):
    issued = chain(tmp_path)
    server = serve(lambda request: (200, LISTING if "?" in request.path else "pass"), issued.tls)
    add_bucket(endpoint=server.url, session_token="the-token", addressing="domain")
    assert "its CA certificate. The cause: [SSL: CERTIFICATE_VERIFY_FAILED]" in fetch(FROM_BUCKET)
    Storage.objects.update(ca_certificate=issued.intermediate)
    assert "Fetched 1 files" in fetch(FROM_BUCKET)
    assert [path.name for path in (tmp_path / "code").iterdir()] == ["train.py"]
    assert server.requests[-1].path == "/code/train.py"
    assert server.requests[-1].headers["X-Amz-Security-Token"] == "the-token"


@pytest.mark.parametrize(
    ("code", "cause"), [("PublicEndpointForbidden", "internal one"), ("InvalidAccessKeyId", "have expired")]
)
def test_a_services_refusal_is_explained(fetch, add_bucket, serve, code, cause):
    add_bucket(endpoint=serve(lambda _: (400, f"<Error><Code>{code}</Code></Error>")).url, session_token="t")
    assert cause in fetch(FROM_BUCKET)
