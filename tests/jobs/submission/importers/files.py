"""Small manifests, and ways to look at what an import made of them."""


def template(pod=None, **container):
    container = {"name": "main", "image": "train:1", "command": ["torchrun", "train.py"]} | container
    return {"spec": {"containers": [container], **(pod or {})}}


def pod(settings=None, **container):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "sft"}, **template(settings, **container)}


def replicas(count, **container):
    return {"replicas": count, "template": template(**container)}


def manifest(kind, api_version="kubeflow.org/v1", labels=None, **spec):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": "sft", "labels": labels},
        "spec": spec,
    }


def cards(count, name="nvidia.com/gpu"):
    return {"limits": {name: count}}


def task(result):
    return result.spec["tasks"][0]


def unmentioned(result, *words):
    return [word for word in words if not any(word in note for note in result.notes)]
