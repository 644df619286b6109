import pytest
from django.utils import timezone


@pytest.fixture
def database_follows_clock(monkeypatch):
    """Leases go by the database's clock, which time-machine does not move."""
    monkeypatch.setattr("jobs.models.lease.Now", timezone.now)


@pytest.fixture
def sim(db, time_machine, database_follows_clock, monkeypatch):
    """A `Simulation`, with a member in the workspace `default`. No request leaves the process."""
    from pools.kube import AsyncKubeClient, KubeClient, Unreachable
    from tests.harness.simulation import Simulation

    simulation = Simulation(time_machine)

    def request(cluster, method, path, body=None, _content_type=None):
        return simulation.server_of(cluster.pool).request(method, path, body)

    def run(cluster, pod, _container, _argv, **_options):
        return 0, simulation.server_of(cluster.pool).exec_output.get(pod, "")

    def shell(*_arguments, **_options):
        raise Unreachable("A simulated pod has no shell.")

    monkeypatch.setattr(AsyncKubeClient, "shell", shell)
    monkeypatch.setattr(KubeClient, "request", request)
    monkeypatch.setattr(KubeClient, "run", run)
    return simulation


@pytest.fixture
def gpu(sim):
    """The pool `gpu` of `sim`, with two nodes of 8 NVIDIA cards."""
    for name in ("n1", "n2"):
        sim.server.add_node(name)
    return sim.add_pool()


@pytest.fixture
def two_pools(sim):
    """The federation `both` of the pools `east` and `west`, each a cluster with two nodes of 8 cards."""
    from pools.models import Federation

    federation = Federation.objects.create(name="both")
    for name, cluster in (("east", "a"), ("west", "b")):
        for number in (1, 2):
            sim.servers[cluster].add_node(f"{cluster}{number}")
        federation.pools.add(sim.add_pool(name, cluster))
