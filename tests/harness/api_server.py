"""A Kubernetes API server in memory, with the little of a scheduler and a kubelet that a test asks for."""

import json
import threading
from contextlib import suppress
from datetime import timedelta
from itertools import count
from urllib.parse import parse_qsl, urlsplit

from django.utils import timezone
from kubernetes.utils import parse_quantity

from pools.affinity import PREFERRED, REQUIRED
from pools.kube import Refused, Unreachable

VERBS = {"GET": "get", "POST": "create", "PATCH": "patch", "DELETE": "delete"}
ENDED = ("Succeeded", "Failed")
_numbers = count(1)


def stamp(later=0):
    return (timezone.now() + timedelta(seconds=later)).strftime("%Y-%m-%dT%H:%M:%SZ")


def patched(base, patch):
    if not isinstance(patch, dict):
        return patch
    base = dict(base or {})
    for key, value in patch.items():
        if name := key.partition("$deleteFromPrimitiveList/")[2]:
            base[name] = [each for each in base.get(name, []) if each not in value]
        else:
            base[key] = patched(base.get(key), value)
    return base


def matches(item, labels="", fields=""):
    marks = item["metadata"].get("labels", {})
    for term in filter(None, labels.split(",")):
        name, equals, value = term.partition("=")
        if name not in marks or (equals and marks[name] != value):
            return False
    for term in filter(None, fields.split(",")):
        path, _equals, value = term.partition("=")
        found = item
        for part in path.rstrip("!").split("."):
            found = (found or {}).get(part, "")
        if (found == value) == path.endswith("!"):
            return False
    return True


def requests_of(pod):
    requests = pod["spec"]["containers"][0].get("resources", {}).get("requests", {})
    return {name: parse_quantity(amount) for name, amount in requests.items()} | {"pods": 1}


class ApiServer:
    def __init__(self):
        self.follows_preferences = False  # Kubernetes need not.
        self.objects = {}  # By plural, namespace and name.
        self.forbidden = set()  # Plurals, or (verb, plural).
        self.locked = set()  # Namespaces in which the account has no Role.
        self.deleted = set()  # Namespaces. Any other exists.
        self.quota = {}  # On requests, in every namespace.
        self.down = False
        self.silent_nodes = set()
        self.exec_output = {}  # By pod name.
        self.admit_pod = lambda pod: None  # A webhook, which may change the pod or raise Refused.
        self.lock = threading.RLock()

    def all(self, plural, labels="", fields="", namespace=None):
        return [
            item
            for (kind, place, _name), item in self.objects.items()
            if kind == plural and namespace in (None, place) and matches(item, labels, fields)
        ]

    def add(self, plural, item, namespace=None):
        number = next(_numbers)
        given = {"uid": f"uid-{number}", "resourceVersion": str(number), "creationTimestamp": stamp()}
        item["metadata"] |= given | ({"namespace": namespace} if namespace else {})
        self.objects[plural, namespace, item["metadata"]["name"]] = item
        return item

    # What the console sees.

    def request(self, method, path, body):
        with self.lock:
            return json.loads(json.dumps(self._answer(method, path, json.loads(json.dumps(body)))))

    def _answer(self, method, path, body):
        if self.down:
            raise Unreachable("The server is down.")
        url = urlsplit(path)
        query, parts = dict(parse_qsl(url.query)), url.path.split("/")[3 if "/api/" in path else 4 :]
        if not parts:
            return {"versions": ["v1"], "groups": [], "resources": []}
        if parts[0] == "namespaces" and len(parts) == 2:
            if parts[1] in self.deleted:
                raise Refused(404, f'namespaces "{parts[1]}" not found')
            return {"metadata": {"name": parts[1]}}
        namespace, parts = (parts[1], parts[2:]) if parts[0] == "namespaces" else (None, parts)
        plural, name = parts[0], "".join(parts[1:])
        if plural == "selfsubjectaccessreviews":
            asked = body["spec"]["resourceAttributes"]
            return {"status": {"allowed": self._allows(asked["verb"], asked["resource"], asked["namespace"])}}
        if plural == "selfsubjectreviews":
            return {"status": {"userInfo": {"username": "system:serviceaccount:console:runner"}}}
        lists_pods = (method, plural, name) == ("GET", "pods", "")  # The ClusterRole allows that anywhere.
        if not self._allows(VERBS[method], plural, None if lists_pods else namespace):
            raise Refused(403, f"{plural} is forbidden: the account cannot {VERBS[method]} them")
        if method == "POST":
            return self._create(plural, namespace, body, "dryRun" in query)
        found = self.all(plural, query.get("labelSelector", ""), query.get("fieldSelector", ""), namespace)
        if name and not (found := [each for each in found if each["metadata"]["name"] == name]):
            raise Refused(404, f'{plural} "{name}" not found')
        for item in found:
            if method == "PATCH":
                self._patch(item, body)
            elif method == "DELETE":
                self.delete(item, body["gracePeriodSeconds"])
        return found[0] if name else {"items": found}

    def _allows(self, verb, plural, namespace):
        has_role = namespace not in self.locked | self.deleted
        return has_role and self.forbidden.isdisjoint({plural, (verb, plural)})

    def _create(self, plural, namespace, item, dry_run):
        name = item["metadata"].get("name")
        if (plural, namespace, name) in self.objects:
            raise Refused(409, f'{plural} "{name}" already exists')
        if plural == "pods":
            self.admit_pod(item)
            self._check_quota(item, namespace)
            item["status"] = {"phase": "Pending"}
        return item if dry_run else self.add(plural, item, namespace)

    def _check_quota(self, pod, namespace):
        live = [
            each for each in self.all("pods", namespace=namespace) if each["status"]["phase"] not in ENDED
        ]
        for name, limit in self.quota.items():
            asked, used = requests_of(pod).get(name, 0), sum(requests_of(each).get(name, 0) for each in live)
            if asked + used > limit:
                amounts = f"requested: {name}={asked}, used: {name}={used}, limited: {name}={limit}"
                raise Refused(403, f"pods is forbidden: exceeded quota: team, {amounts}")

    def _patch(self, item, changes):
        version = item["metadata"]["resourceVersion"]
        if changes.get("metadata", {}).get("resourceVersion", version) != version:
            raise Refused(409, "the object has been modified")
        item.update(patched(item, changes))
        item["metadata"]["resourceVersion"] = str(next(_numbers))
        self._collect(item)

    def delete(self, item, grace=None):
        """A pod on a node stays until its kubelet has confirmed, and any object while it has finalizers."""
        if not item.get("spec", {}).get("nodeName") or item["status"]["phase"] in ENDED:
            grace = 0
        grace = 30 if grace is None else grace
        if grace < item["metadata"].get("deletionGracePeriodSeconds", grace + 1):
            item["metadata"] |= {"deletionTimestamp": stamp(grace), "deletionGracePeriodSeconds": grace}
        self._collect(item)

    def _collect(self, item):
        if item["metadata"].get("deletionGracePeriodSeconds") == 0 and not item["metadata"].get("finalizers"):
            self.objects = {key: each for key, each in self.objects.items() if each is not item}

    # What happens in the cluster.

    def delete_namespace(self, name):
        self.deleted.add(name)
        self.objects = {key: each for key, each in self.objects.items() if key[1] != name}

    def add_node(self, name, arch="amd64", **allocatable):
        amounts = {"cpu": "64", "memory": "512Gi", "pods": "110", "nvidia.com/gpu": "8"} | allocatable
        status = {"allocatable": amounts, "conditions": [{"type": "Ready", "status": "True"}]}
        labels = {"kubernetes.io/arch": arch, "kubernetes.io/hostname": name}
        return self.add("nodes", {"metadata": {"name": name, "labels": labels}, "spec": {}, "status": status})

    def add_foreign_pod(self, node, **requests):
        spec = {"nodeName": node, "containers": [{"name": "c", "resources": {"requests": requests}}]}
        pod = {"metadata": {"name": f"other-{next(_numbers)}"}, "spec": spec, "status": {"phase": "Running"}}
        return self.add("pods", pod, "elsewhere")

    def add_event(self, pod, reason, **fields):
        subject = {key: pod["metadata"][key] for key in ("name", "uid")}
        event = {"metadata": {"name": f"event-{next(_numbers)}"}, "involvedObject": subject, "reason": reason}
        self.add("events", event | {"lastTimestamp": stamp()} | fields, pod["metadata"]["namespace"])

    def schedule(self, random, share=1):
        """Bind that share of the waiting pods, each to any node on which it may run."""
        waiting = [pod for pod in self.all("pods") if not pod["spec"].get("nodeName")]
        for pod in random.sample(waiting, int(len(waiting) * share)):
            if nodes := [node for node in self.all("nodes") if self._may_run_on(pod, node)]:
                names = [node["metadata"]["name"] for node in nodes]
                wishes = json.dumps(pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(PREFERRED))
                preferred = [name for name in names if self.follows_preferences and f'"{name}"' in wishes]
                pod["spec"]["nodeName"] = random.choice(preferred or names)

    def _may_run_on(self, pod, node):
        name, spec, job = node["metadata"]["name"], pod["spec"], pod["metadata"]["labels"]["trainshed/job"]
        there = [each for each in self.all("pods") if each["spec"].get("nodeName") == name]
        there = [each for each in there if each["status"]["phase"] not in ENDED]
        affinity = spec.get("affinity", {})
        if "podAntiAffinity" in affinity and any(matches(each, f"trainshed/job={job}") for each in there):
            return False
        return (
            name not in self.silent_nodes
            and f'"{name}"' not in json.dumps(affinity.get("nodeAffinity", {}).get(REQUIRED))
            and spec.get("nodeSelector", {}).items() <= node["metadata"]["labels"].items()
            and all(
                need + sum(requests_of(each).get(resource, 0) for each in there)
                <= parse_quantity(node["status"]["allocatable"].get(resource, 0))
                for resource, need in requests_of(pod).items()
            )
        )

    def run_kubelets(self):
        """Start what is bound and not held up, and stop what was told to."""
        for pod in self.all("pods", "trainshed/job"):
            if pod["spec"].get("nodeName") in (None, *self.silent_nodes):
                continue
            deleted = "deletionTimestamp" in pod["metadata"]
            if pod["status"]["phase"] not in ENDED and (
                deleted or pod["spec"].get("activeDeadlineSeconds") == 1
            ):
                self.exit(pod, 143, message="terminated")
            elif pod["status"] == {"phase": "Pending"}:
                self.start(pod)
            if deleted:
                self.delete(pod, 0)

    def start(self, pod):
        number = next(_numbers)
        addresses = {"podIP": f"10.1.{number // 250 % 250}.{number % 250}", "hostIP": "192.0.2.1"}
        self.set_state(pod, "Running", {"running": {"startedAt": stamp()}})
        pod["status"] |= addresses

    def exit(self, pod, code, **more):
        began = {}
        with suppress(KeyError):
            began = pod["status"]["containerStatuses"][0]["state"]["running"]
        ended = began | {"exitCode": code, "finishedAt": stamp()} | more
        self.set_state(pod, "Failed" if code else "Succeeded", {"terminated": ended})

    def set_state(self, pod, phase, state, ready=True):
        status = {"name": pod["spec"]["containers"][0]["name"], "state": state, "ready": ready}
        pod["status"] |= {"phase": phase, "containerStatuses": [status]}
