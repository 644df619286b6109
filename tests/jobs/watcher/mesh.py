"""A service mesh's admission webhook, which puts a proxy first in each pod of one namespace."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.requirements import require
from tests.jobs.lifecycle.runs import BUSYBOX
from tests.pools.certificates import encoded, self_signed

UNTIL_SIGTERM = "trap exit TERM; echo proxy; sleep 600 & wait"
PROXY = {"name": "mesh-proxy", "image": BUSYBOX, "command": ["sh", "-c", UNTIL_SIGTERM]}
PATCH = [{"op": "add", "path": "/spec/containers/0", "value": PROXY}]


class Injector(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = {
            "uid": review.pop("request")["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(PATCH).encode()).decode(),
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


@contextmanager
def injecting_proxies(cluster, folder):
    require(cluster.address[0] == "127.0.0.1", "an API server on this machine")
    certificate, key = self_signed()
    (folder / "webhook.pem").write_bytes(certificate + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "webhook.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), Injector) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        webhook = {
            "name": "inject.mesh.test",
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}/",
                "caBundle": encoded(certificate),
            },
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        kind = "MutatingWebhookConfiguration"
        header = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind}
        cluster.apply(header | {"metadata": {"name": cluster.namespace}, "webhooks": [webhook]})
        try:
            yield
        finally:
            cluster.kubectl("delete", kind, cluster.namespace)
            server.shutdown()
