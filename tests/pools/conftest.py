import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.factories import api_client, make_admin, make_user, make_workspace


@pytest.fixture
def workspace(db):
    return make_workspace()


@pytest.fixture
def admin(workspace):
    return make_admin(workspace=workspace)


@pytest.fixture
def member(workspace):
    return make_user(workspace=workspace)


@pytest.fixture
def api(admin):
    return api_client(admin)


@pytest.fixture
def pages(client, admin):
    client.force_login(admin, "django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def serve():
    """Starts a loopback server whose `answer(request)` gives (status, body[, headers])."""

    def start(answer, tls=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                server.requests.append(self)
                status, body, *headers = answer(self)
                content = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                for name, value in dict(*headers, **{"Content-Length": len(content)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_arguments):
                pass

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests = []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def empty_cluster(serve):
    """Answers as an API server does to an account without any rights."""
    known = {"/api": {"versions": ["v1"]}, "/apis": {"groups": []}}
    return serve(
        lambda request: (200, known[request.path]) if request.path in known else (403, {"message": "no"})
    )
