"""Every operation of the OpenAPI schema, with valid and invalid data. For a long run with other data:

FUZZ_SEED=7 FUZZ_EFFORT=50 .venv/bin/pytest tests/portal/api/test_fuzz.py --timeout=0
"""

import asyncio
import os
import socket
import subprocess
from random import Random

import pytest
import schemathesis
import yaml
from asgiref.sync import async_to_sync
from django.db import transaction
from django.test import Client
from schemathesis.core.failures import FailureGroup
from schemathesis.core.media_types import YAML_MEDIA_TYPES
from schemathesis.specs.openapi import checks

from accounts.models import Token
from tests.portal.api import samples
from tests.portal.api.fuzzing import Trials
from tests.portal.api.sealing import sealed

SEED = int(os.environ.get("FUZZ_SEED", 1))
EFFORT = int(os.environ.get("FUZZ_EFFORT", 1))
CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# These do nothing without an answer from a cluster.
NEED_A_CLUSTER = {
    "POST /api/v1/pools/",
    "POST /api/v1/pools/{pool}/pull-secrets/",
    "GET /api/v1/pools/{pool}/take-over/",
    "POST /api/v1/pools/{pool}/take-over/",
    "DELETE /api/v1/pools/{pool}/pull-secrets/{secret}/",
}
IN_USE = {
    f"DELETE /api/v1/{path}/"
    for path in ("workspaces/{workspace}", "users/{username}", "pools/{pool}", "profiles/{profile}")
}

pytestmark = [pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")]
if not os.environ.get("TEST_DATABASE_URL"):  # PostgreSQL refuses more, so that run is the one in CI.
    pytestmark.append(pytest.mark.slow)


@schemathesis.deserializer(*YAML_MEDIA_TYPES)
def read_yaml(_context, response):
    """Manifests are several documents, and schemathesis's own reader takes one."""
    documents = list(yaml.safe_load_all(response.content))
    return documents[0] if len(documents) == 1 else documents


@pytest.fixture
def clients(db, monkeypatch):
    """A site admin's and a member's. Nothing that they send can leave this process."""
    monkeypatch.setattr("jobs.web.api.logs.WAIT_FOR_DRAIN_SECONDS", 0)
    monkeypatch.setattr("jobs.web.api.logs.wait_for_a_line", lambda *_arguments: None)
    with sealed():
        secrets = [Token.issue(user, "fuzz")[1] for user in samples.build()]
        yield [Client(headers={"Authorization": f"Bearer {secret}"}) for secret in secrets]


@pytest.fixture
def operations(clients):
    described = clients[0].get("/api/v1/schema/?format=json").json()
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    return [
        each.ok() for each in schemathesis.openapi.from_dict(described, config=config).get_all_operations()
    ]


def send(client, request):
    """What the request changes is undone, so that each finds the same objects."""
    with transaction.atomic():
        content_type = request.headers.get("Content-Type", "")
        headers = {name: value for name, value in request.headers.items() if not name.startswith("Content-")}
        reply = client.generic(
            request.method, request.path_url, request.body or b"", content_type, headers=headers
        )
        content = b"".join(reply)
        transaction.set_rollback(True)
    headers = {name: [value] for name, value in reply.items()}
    return schemathesis.Response(reply.status_code, headers, content, request, elapsed=0, verify=False)


def faults(clients, case, requests):
    """One example of each kind."""
    found = {}
    for request in requests:
        for client in clients:
            example = f"{request.method} {request.path_url:.200} {request.body!r:.1500}"
            try:
                case.validate_response(send(client, request), CHECKS)
            except FailureGroup as group:
                found |= {f"{each.title}: {each.message:.300}": example for each in group.exceptions}
            except Exception as error:  # Django's test client raises what would have been a 500.
                found[f"500: {error!r:.200}"] = example
    return [f"{fault}\n    {example}" for fault, example in found.items()]


def test_the_samples_get_past_every_check(clients, operations):
    """Or the fuzzing would only ever meet a 404, or the first refusal."""
    refused = {}
    for operation in operations:
        replies = [send(client, Trials(operation).accepted()) for client in clients]
        if all(reply.status_code >= 300 for reply in replies):
            refused[operation.label] = replies[0].content
    assert refused.keys() == NEED_A_CLUSTER | IN_USE, refused


def test_no_request_gets_a_500_or_a_reply_outside_the_schema(clients, operations):
    found = []
    for operation in operations:
        trials = Trials(operation)
        case = operation.Case(path_parameters=trials.sample["path"])
        found += faults(clients, case, [trials.accepted(), *trials.generated(2 * EFFORT, SEED)])
        let_in = [client for client in clients if send(client, trials.accepted()).status_code != 403]
        found += faults(let_in, case, trials.awkward(EFFORT, Random(f"{SEED} {operation.label}")))
    assert not found, "\n".join(found)


def test_the_seal_lets_no_connection_and_no_process_out(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server, sealed():
        address = server.getsockname()
        with pytest.raises(OSError, match="allows no"):
            socket.create_connection(address)
        with pytest.raises(OSError, match="allows no"):
            async_to_sync(asyncio.open_connection)(*address)
        with pytest.raises(OSError, match="allows no"):
            subprocess.run(["touch", tmp_path / "ran"])
