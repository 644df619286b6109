"""The rights that a pool needs, as the manifest that grants them. The check-up asks for the same list."""

from collections.abc import Iterator
from dataclasses import dataclass

import yaml

ACCOUNT = "trainshed"
TOKEN_SECRET = "trainshed-token"
RBAC_GROUP = "rbac.authorization.k8s.io"
OWN = ("get", "list", "create", "delete", "deletecollection")


@dataclass(frozen=True)
class Rule:
    group: str
    resources: tuple[str, ...]
    verbs: tuple[str, ...]

    def pairs(self) -> Iterator[tuple[str, str]]:
        return ((verb, resource) for resource in self.resources for verb in self.verbs)

    def manifest(self) -> dict:
        return {"apiGroups": [self.group], "resources": list(self.resources), "verbs": list(self.verbs)}


JOBS = (
    Rule("", ("pods",), (*OWN, "watch", "patch")),
    Rule("", ("pods/log",), ("get",)),
    # A WebSocket upgrade is a GET, and newer servers check `create` as well.
    Rule("", ("pods/exec",), ("get", "create")),
    Rule("", ("events",), ("list", "watch")),
    Rule("", ("services",), OWN),
    Rule("", ("configmaps", "secrets"), (*OWN, "patch")),
    Rule("", ("persistentvolumeclaims",), ("get",)),
)
MPI_LAUNCHER = (Rule("", ("serviceaccounts",), OWN), Rule(RBAC_GROUP, ("roles", "rolebindings"), OWN))
ADD_ONS = (
    Rule("scheduling.volcano.sh", ("podgroups",), OWN),
    Rule("kueue.x-k8s.io", ("localqueues",), ("get",)),
    Rule("kueue.x-k8s.io", ("workloads",), ("get", "delete")),
    Rule("kubeflow.org", ("pytorchjobs",), (*OWN, "watch")),
    Rule("mindxdl.gitee.com", ("ascendjobs",), (*OWN, "watch")),
)
NODE_VIEW = (Rule("", ("nodes", "pods"), ("list", "watch")),)
VOLCANO_QUEUES = Rule("scheduling.volcano.sh", ("queues",), ("get",))


def manifests(namespace: str) -> list[dict]:
    """A namespace, an account with a token that does not expire, and its rights."""
    account = {"name": ACCOUNT, "namespace": namespace}
    token = {
        "name": TOKEN_SECRET,
        "namespace": namespace,
        "annotations": {"kubernetes.io/service-account.name": ACCOUNT},
    }
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": dict(account)},
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": token,
            "type": "kubernetes.io/service-account-token",
        },
        *_grant("Role", account, (*JOBS, *MPI_LAUNCHER, *ADD_ONS), account),
        *_grant("ClusterRole", {"name": f"{ACCOUNT}-{namespace}"}, (*NODE_VIEW, VOLCANO_QUEUES), account),
    ]


def manifest_text(namespace: str) -> str:
    return yaml.safe_dump_all(manifests(namespace), sort_keys=False, default_flow_style=None, width=100)


def commands(namespace: str) -> str:
    """Shell lines that apply the manifest and write the account's kubeconfig."""
    secret = f"--namespace {namespace} secret/{TOKEN_SECRET}"
    edit = "kubectl --kubeconfig trainshed.kubeconfig config"
    return f"""\
kubectl apply -f trainshed-rbac.yaml
kubectl wait {secret} --for 'jsonpath={{.data.token}}'
TOKEN=$(kubectl get {secret} -o 'jsonpath={{.data.token}}' | base64 --decode)
(umask 077 && kubectl config view --minify --flatten > trainshed.kubeconfig)
{edit} unset users
{edit} set-credentials {ACCOUNT} --token "$TOKEN"
{edit} set-context --current --user {ACCOUNT} --namespace {namespace}
"""


def _grant(kind: str, metadata: dict, rules: tuple[Rule, ...], account: dict) -> list[dict]:
    api_version = f"{RBAC_GROUP}/v1"
    return [
        {
            "apiVersion": api_version,
            "kind": kind,
            "metadata": dict(metadata),
            "rules": [rule.manifest() for rule in rules],
        },
        {
            "apiVersion": api_version,
            "kind": f"{kind}Binding",
            "metadata": dict(metadata),
            "roleRef": {"apiGroup": RBAC_GROUP, "kind": kind, "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", **account}],
        },
    ]
