"""What a diagnosis leads to: the job's reason, a retry, the pages."""

import pytest

from tests.factories import make_admin
from tests.harness.simulation import task
from tests.jobs.logs.diagnosis.logs import PEER_LOST, raised
from tests.jobs.logs.helpers import SECOND, put, writer_of

ECC = raised("RuntimeError: CUDA error: uncorrectable ECC error encountered")
TIMED_OUT = raised(
    "RuntimeError: [gloo/transport/tcp/unbound_buffer.cc:78] Timed out waiting 6000ms for recv"
)


@pytest.fixture
def ends(sim, gpu):
    """Runs a job on two nodes, has ranks print, and has one of them exit."""

    def run(printed, rank, code=1, **fields):
        job = sim.submit(task(instances=2, cards=8), retries={"limit": 1, "backoff_seconds": 0}, **fields)
        sim.run()
        writer, pods = writer_of(job), sim.pods(job)
        for number, text in printed.items():
            put(writer, text, number, time=int(job.created_at.timestamp() * SECOND))
        for pod in pods if code == 0 else [pods[rank]]:
            sim.server.exit(pod, code)
        sim.run(30)
        sim.state(job)
        return job

    return run


def test_a_hardware_fault_is_retried_and_counted_against_its_node_alone(sim, ends, client):
    job = ends({0: raised("ModuleNotFoundError: No module named 'apex'"), 1: ECC}, rank=1)
    node = job.attempts.first().instances.get(rank=1).node
    assert (job.state, job.attempt_number, job.avoid_nodes) == ("running", 2, {"gpu": [node]})
    for pod in sim.pods(job):
        sim.server.exit(pod, 0)
    sim.run(30)
    ends({0: raised("NameError: typo"), 1: PEER_LOST}, rank=0)

    client.force_login(make_admin())
    page = client.get("/pools/gpu/node-health/").content.decode()
    assert page.count("<tr>") == 2 and node in page and "hardware fault" in page and "typo" not in page

    def page_of(query):
        return client.get(job.get_absolute_url() + query).content.decode()

    assert "Rank 1 met a hardware fault" in page_of("") and "diagnosis-title" not in page_of("")
    assert "diagnosis-title" in page_of("?attempt=1") and 'data-attempt="1"' in page_of("?attempt=1")


def test_a_rank_that_does_not_arrive_is_named_and_not_retried(ends):
    job = ends({0: TIMED_OUT}, rank=0)
    assert (job.state, job.attempt_number) == ("failed", 1)
    assert job.reason == "Rank 1 did not arrive: the others waited for it until their time ran out."


@pytest.mark.parametrize(
    ("printed", "loss"),
    [
        ("step=1 loss=0.5\nstep=2 loss=nan\nsaved\n", "loss=nan"),
        ("{'loss': 'nan', 'epoch': 1}\n", "loss': 'nan"),
        ("epoch: 1 step: 100, loss is inf\n", "loss is inf"),
        ("step=1 loss=nan\nstep=2 loss=0.5\n", None),
        ("step=1 loss=0.5 best_loss=inf\nloss: infonce\n", None),
    ],
)
def test_a_job_that_succeeds_on_a_nan_loss_says_so(sim, ends, client, printed, loss):
    job = ends({0: printed}, rank=0, code=0)
    client.force_login(sim.user)
    assert job.state == "succeeded"
    assert (f"is not a number ({loss})" in job.reason) == ("not a number" in job.reason) == bool(loss)
    assert ("Lower the learning rate" in client.get(job.get_absolute_url()).content.decode()) == bool(loss)


def test_a_job_whose_log_cannot_be_read_is_still_released(ends, monkeypatch):
    monkeypatch.setattr("jobs.logs.diagnosis.blame.read_tails", lambda *_: 1 / 0)
    job = ends({}, rank=0)
    assert job.reason.endswith("ended with exit code 1.") and job.latest_attempt.released_at
