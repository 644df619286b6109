"""The rights that a pool needs, as the manifest that grants them. The check-up asks for the same list."""

from collections.abc import Iterator
from dataclasses import dataclass

import yaml

ACCOUNT = "trainshed"
TOKEN_SECRET = "trainshed-token"
RBAC_GROUP = "rbac.authorization.k8s.io"
SERVICE_ACCOUNTS = "system:serviceaccount:"
OWN = ("get", "list", "create", "delete", "deletecollection")


@dataclass(frozen=True)
class Rule:
    group: str
    resources: tuple[str, ...]
    verbs: tuple[str, ...]
    names: tuple[str, ...] = ()  # Of the only objects that it covers.

    def pairs(self) -> Iterator[tuple[str, str]]:
        return ((verb, resource) for resource in self.resources for verb in self.verbs)

    def manifest(self) -> dict:
        rule = {"apiGroups": [self.group], "resources": list(self.resources), "verbs": list(self.verbs)}
        return rule | ({"resourceNames": list(self.names)} if self.names else {})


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
PORT_FORWARD = (Rule("", ("pods/portforward",), ("get", "create")),)
NETWORK_POLICIES = (Rule("networking.k8s.io", ("networkpolicies",), (*OWN, "patch")),)
MPI_LAUNCHER = (Rule("", ("serviceaccounts",), OWN), Rule(RBAC_GROUP, ("roles", "rolebindings"), OWN))
ADD_ONS = (
    Rule("scheduling.volcano.sh", ("podgroups",), OWN),
    Rule("kueue.x-k8s.io", ("localqueues",), ("get",)),
    Rule("kueue.x-k8s.io", ("workloads",), ("get", "delete")),
    Rule("kubeflow.org", ("pytorchjobs",), (*OWN, "watch")),
    Rule("mindxdl.gitee.com", ("ascendjobs",), (*OWN, "watch")),
)
NODE_VIEW = (Rule("", ("nodes", "pods"), ("list", "watch")),)
KUEUE_WORKLOADS = Rule("kueue.x-k8s.io", ("workloads",), ("list",))  # To tell why a PyTorchJob waits.
QUEUE_VIEW = (
    Rule("scheduling.volcano.sh", ("queues",), ("get",)),
    Rule("scheduling.k8s.io", ("priorityclasses",), ("get",)),
    Rule("kueue.x-k8s.io", ("workloadpriorityclasses",), ("get",)),
)
IN_NAMESPACE = (*JOBS, *PORT_FORWARD, *NETWORK_POLICIES, *MPI_LAUNCHER, *ADD_ONS, KUEUE_WORKLOADS)


def manifests(namespace: str) -> list[dict]:
    """Return a namespace, an account with a token that does not expire, and its rights."""
    account = {"name": ACCOUNT, "namespace": namespace}
    subject = {"kind": "ServiceAccount", **account}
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
        *_grant("Role", account, IN_NAMESPACE, subject),
        *_grant("ClusterRole", {"name": f"{ACCOUNT}-{namespace}"}, (*NODE_VIEW, *QUEUE_VIEW), subject),
    ]


def manifest_text(namespace: str) -> str:
    return _as_yaml(manifests(namespace))


def team_manifest_text(pool: str, user: str, namespace: str) -> str:
    """Return a grant's namespace, and the rights there of the pool's account, whose user name is `user`."""
    subject = {"kind": "User", "apiGroup": RBAC_GROUP, "name": user}
    if user.startswith(SERVICE_ACCOUNTS):
        home, _colon, account = user.removeprefix(SERVICE_ACCOUNTS).partition(":")
        subject = {"kind": "ServiceAccount", "name": account, "namespace": home}
    # The namespace may be another pool's too, whose roles must stay as they are.
    name = f"{ACCOUNT}:{pool}"
    # A Role goes with its namespace, so only a ClusterRole can show that the namespace has been deleted.
    existence = Rule("", ("namespaces",), ("get",), names=(namespace,))
    return _as_yaml(
        [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}},
            *_grant("Role", {"name": name, "namespace": namespace}, IN_NAMESPACE, subject),
            *_grant("ClusterRole", {"name": f"{name}:{namespace}"}, (existence,), subject),
        ]
    )


def commands(namespace: str) -> str:
    """Return the shell lines that apply the manifest and write the account's kubeconfig."""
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


def _as_yaml(objects: list[dict]) -> str:
    return yaml.safe_dump_all(objects, sort_keys=False, default_flow_style=None, width=100)


def _grant(kind: str, metadata: dict, rules: tuple[Rule, ...], subject: dict) -> list[dict]:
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
            "subjects": [dict(subject)],
        },
    ]
