import pytest

CRDS = ("pytorchjob-v1.yaml", "ascendjob-v1.yaml", "volcano-podgroup-v1beta1.yaml")


@pytest.fixture(scope="module")
def crds(cluster_a, shared_dir, eventually):
    """The operators' real definitions. They stay: deleting one would take other tests' objects with it."""
    files = [f"--filename={shared_dir / 'crds' / name}" for name in CRDS]
    cluster_a.kubectl("create", *files, check=False)
    eventually(lambda: cluster_a.kubectl("wait", "--for=condition=Established", *files))
