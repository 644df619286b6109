import pytest

from tests.add_ons.site import VOLCANO, named

CRDS = ("pytorchjob-v1.yaml", "ascendjob-v1.yaml", "volcano-podgroup-v1beta1.yaml")


@pytest.fixture(scope="module")
def crds(cluster_a, shared_dir, eventually):
    """The operators' real definitions. They stay: deleting one would take other tests' objects with it."""
    files = [f"--filename={shared_dir / 'crds' / name}" for name in CRDS]
    cluster_a.kubectl("create", *files, check=False)
    eventually(lambda: cluster_a.kubectl("wait", "--for=condition=Established", *files))


@pytest.fixture(scope="module")
def volcano_queue(cluster_a, crds, eventually):
    """A queue of Volcano's. It is not the one named default, by which pools know that Volcano runs."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "scheduling.volcano.sh",
        "scope": "Cluster",
        "names": {"kind": "Queue", "plural": "queues"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    name = "queues.scheduling.volcano.sh"
    cluster_a.apply(named("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec))
    eventually(lambda: cluster_a.kubectl("wait", "--for=condition=Established", f"crd/{name}"))
    eventually(lambda: cluster_a.apply(named(VOLCANO, "Queue", "team")) or True)
    return "team"
