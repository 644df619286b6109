"""Which instances are sampled."""

from jobs.watcher.sampler.queries import running_ranks
from tests.harness.simulation import task


def sampled():
    return sum(map(len, running_ranks(lambda job_id: True).values()))


def test_instances_are_sampled_as_soon_as_all_run(sim, gpu):
    sim.submit(task(instances=2, cards=8))
    sim.run()
    assert sampled() == 2


def test_an_instance_at_the_start_barrier_is_sampled_only_if_it_waits_long(sim, gpu):
    sim.server.silent_nodes = {"n2"}
    job = sim.submit(task(instances=2, cards=8))
    sim.run(55)
    assert (sim.state(job), sampled()) == ("starting", 0)
    sim.run(10)
    assert (sim.state(job), sampled()) == ("starting", 1)
