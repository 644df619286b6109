import base64
import copy
import json
import os
import re
import secrets
import shutil
import subprocess
from urllib.parse import urlsplit

from lab.layout import PROGRAMS
from pools import rbac
from tests.harness.waiting import eventually

KUBECTL = shutil.which("kubectl") or str(PROGRAMS / "bin" / "kubectl")


class Cluster:
    """A new namespace in cluster "a" or "b", with the account that a pool's page offers."""

    def __init__(self, name):
        self.admin_kubeconfig = os.environ[f"LAB_KUBECONFIG_{name.upper()}"]
        self.namespace = f"test-{name}-{secrets.token_hex(4)}"
        self.kubectl("apply", "-f", "-", input=rbac.manifest_text(self.namespace))
        secret = eventually(lambda: self.get("secret", rbac.TOKEN_SECRET).get("data"))
        eventually(lambda: self.get("serviceaccount", "default"))  # Pods are refused until it exists.
        self.token = base64.b64decode(secret["token"]).decode()
        config = json.loads(self.kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
        self._endpoint = config["clusters"][0]["cluster"]
        server = urlsplit(self._endpoint["server"])
        self.address = (server.hostname, server.port or 443)
        self.kubeconfig = self._kubeconfig(self._endpoint)

    def beside(self, namespace):
        """Another namespace of the cluster, which the test creates and deletes itself."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def kubeconfig_through(self, proxy):
        """The pool's kubeconfig, by way of `tcp_proxy(*cluster.address)`."""
        detour = {"server": f"https://127.0.0.1:{proxy.port}"}
        if self.address[0] != "127.0.0.1":
            detour["tls-server-name"] = self.address[0]
        return self._kubeconfig(self._endpoint | detour)

    def _kubeconfig(self, endpoint):
        context = {"cluster": "test", "user": "pool", "namespace": self.namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": endpoint}],
            "users": [{"name": "pool", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": context}],
            "current-context": "test",
        }
        return json.dumps(config, indent=2)

    def kubectl_argv(self, *arguments):
        return [KUBECTL, "--kubeconfig", self.admin_kubeconfig, "--namespace", self.namespace, *arguments]

    def kubectl(self, *arguments, input=None, check=True):
        """Runs as the cluster's admin, in the namespace, and returns the output."""
        result = subprocess.run(self.kubectl_argv(*arguments), input=input, capture_output=True, text=True)
        assert not check or result.returncode == 0, result.stderr
        return result.stdout

    def apply(self, *manifests):
        items = {"apiVersion": "v1", "kind": "List", "items": manifests}
        self.kubectl("apply", "-f", "-", input=json.dumps(items))

    def delete(self, *manifests):
        items = {"apiVersion": "v1", "kind": "List", "items": manifests}
        self.kubectl("delete", "--wait=false", "--ignore-not-found", "-f", "-", input=json.dumps(items))

    def get(self, kind, name):
        """The object, or None."""
        return json.loads(self.kubectl("get", kind, name, "--ignore-not-found", "-o", "json") or "null")

    def list(self, kind, selector=""):
        return json.loads(self.kubectl("get", kind, f"--selector={selector}", "-o", "json"))["items"]

    def leftovers(self, job_id=""):
        """What is in the namespace beyond a new pool's own objects, as "kind/name"; of one job if given."""
        kinds = "pods,services,secrets,configmaps,serviceaccounts,roles,rolebindings,networkpolicies"
        own = (rbac.ACCOUNT, rbac.TOKEN_SECRET, "default", "kube-root-ca.crt")
        names = self.kubectl("get", kinds, "-o", "name").split()
        names = [name for name in names if not re.fullmatch(r"configmap/trainshed-[0-9a-f]{12}", name)]
        return [name for name in names if name.partition("/")[2] not in own and job_id in name]

    def close(self):
        self.kubectl("delete", "pods", "--all", "--now", "--wait=false")
        for pod in self.kubectl("get", "pods", "-o", "name").split():  # Their console may be gone.
            self.kubectl(
                "patch", pod, "--type=merge", "-p", '{"metadata": {"finalizers": null}}', check=False
            )
        manifest = rbac.manifest_text(self.namespace)
        self.kubectl("delete", "--wait=false", "--ignore-not-found", "-f", "-", input=manifest)
