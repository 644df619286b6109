"""Samples as they are stored, summed up and shown."""

from pathlib import Path

import pytest

from jobs.usage import store
from jobs.usage.samples import Accelerator, Sample
from tests.factories import api_client, make_admin
from tests.harness.simulation import task
from tests.jobs.usage.recording import GIB, IDLE, SPINNING, WORKING, Recording

SIZE = {"cpu": "2", "memory": "16Gi", "accelerators": 4}
USUAL = {
    "cpu_cores": 1.5,
    "cpu_throttled": 0,
    "cpu_limit": 2,
    "memory_bytes": 4 * GIB,
    "memory_limit_bytes": 16 * GIB,
    "accelerators": [WORKING] * 4,
}


@pytest.fixture
def recording(sim, gpu):
    return Recording(sim, sim.submit(task(instances=2, resources=SIZE)))


def usage(recording, part="", **query):
    return api_client(recording.sim.user).get(f"/api/v1/jobs/{recording.job.pk}/usage/{part}", query).json()


@pytest.mark.parametrize(
    ("of_rank_1", "sentence"),
    [
        (lambda t: {}, None),
        (
            lambda t: {"cpu_throttled": 0.8},
            "Rank 1 is throttled 80% of the time: it wants more CPU than its limit of 2.",
        ),
        (lambda t: {"cpu_throttled": 0.9 if t < 30 else 0}, None),
        (
            lambda t: {"memory_bytes": (10 + (t - 110) / 100) * GIB},
            "At this rate, the memory of rank 1 reaches its limit in about 10 minutes.",
        ),
        (lambda t: {"memory_bytes": min(t, 70) / 5 * GIB}, None),
        (lambda t: {"memory_bytes": (4 if t < 100 else 12) * GIB}, None),
        (lambda t: {"memory_bytes": 15.6 * GIB}, "Rank 1 uses 97% of its memory limit."),
        (
            lambda t: {"accelerators": [WORKING] * 3 + [IDLE]},
            "GPU 3 of rank 1 is idle while the others work.",
        ),
        (lambda t: {"accelerators": [WORKING] * 3 + [IDLE if t % 50 else WORKING]}, None),
        (
            lambda t: {"accelerators": [SPINNING] * 4},
            "GPU 0 of rank 1 is busy at idle power: it is probably stuck in a collective.",
        ),
        (
            lambda t: {"accelerators": [Accelerator()] * 4},
            "The GPU use of rank 1 is unknown: the vendor's tool is missing there, or does not report it.",
        ),
    ],
)
def test_findings_say_what_the_samples_mean(recording, of_rank_1, sentence):
    recording.run(120, lambda rank, t: USUAL | (of_rank_1(t) if rank else {}))
    assert [each["sentence"] for each in usage(recording)["findings"]] == ([sentence] if sentence else [])
    recording.sim.wait(60)
    assert usage(recording)["findings"] == []


def test_unknown_is_null_in_the_api_and_absent_from_metrics_and_pages(recording, client, settings):
    recording.run(20, lambda rank, t: {"accelerators": [Accelerator()] * 4} if rank else USUAL)
    known, unknown = (each["samples"][-1] for each in usage(recording)["instances"])
    assert (known["cpu_cores"], known["accelerators"][3]["utilization"]) == (1.5, 97)
    assert (unknown["cpu_cores"], unknown["memory_bytes"], unknown["accelerators"][0]["utilization"]) == (
        None,
    ) * 3

    settings.METRICS_TOKEN = "token"
    metrics = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    own = [line for line in metrics.splitlines() if recording.job.pk in line]
    assert len(own) == 5 + 4 * 4 and all('rank="0"' in line for line in own)
    client.force_login(make_admin())
    for path in ("/jobs/", "/pools/gpu/holders/"):
        assert "GPU use 97% · CPU 1.5 / 2 · 4\xa0GiB / 16\xa0GiB" in client.get(path).text


def test_an_admin_sees_who_holds_idle_accelerators(recording, client):
    client.force_login(make_admin())
    recording.run(50, lambda rank, t: USUAL | {"accelerators": [IDLE] * 4})
    assert "Idle since" not in client.get("/pools/gpu/holders/").text
    recording.restart()
    recording.run(30, lambda rank, t: USUAL | {"accelerators": [IDLE] * 4})
    page = client.get("/pools/gpu/holders/").text
    assert "Idle since" in page and "8 GPUs are held idle" in page


@pytest.mark.parametrize(
    ("more", "code", "size", "note"),
    [
        ({}, {"code": 0}, ("2", "5Gi"), "Try 2 CPU and 5Gi."),
        ({"cpu_cores": 0.05, "memory_bytes": 2**27}, {"code": 1}, ("100m", "256Mi"), "may need more later."),
        ({"cpu_cores": 2, "cpu_throttled": 0.7}, {"code": 0}, ("4", "5Gi"), "could use is not known."),
        ({}, {"code": 137, "reason": "OOMKilled"}, ("2", "32Gi"), "needs is not known."),
    ],
)
def test_an_ended_job_keeps_its_samples_and_suggests_a_size(sim, recording, more, code, size, note):
    recording.run(30, lambda rank, t: USUAL | more)
    for pod in sim.pods(recording.job):
        sim.server.exit(pod, **code)
    sim.run(3600, every=600)
    found = usage(recording)
    assert [len(each["samples"]) for each in found["instances"]] == [3, 3]
    assert [(each["cpu"], each["memory"]) for each in found["suggested_sizes"]] == [size] * 2
    assert found["suggested_sizes"][0]["sentence"].endswith(note)


def test_a_large_job_shows_its_spread_and_its_outliers(sim, gpu):
    recording = Recording(sim, sim.submit(task(instances=40, resources={"cpu": "2"})))
    recording.run(30, lambda rank, t: {"cpu_cores": 0.2 if rank == 17 else 1.5 + rank / 1000})
    [chart] = usage(recording, "charts/")["charts"]
    lines = {each["label"]: each["y"][-1] for each in chart["lines"]}
    assert lines == pytest.approx({"Highest": 1.539, "Median": 1.5195, "Lowest": 0.2, "Rank 17": 0.2})
    assert chart["requested"] == 2 and [each["rank"] for each in usage(recording, rank=17)["instances"]] == [
        17
    ]


def test_a_time_without_samples_is_a_gap(recording):
    recording.run(200, lambda rank, t: None if 50 <= t < 150 else USUAL)
    cpu = usage(recording, "charts/")["charts"][0]
    assert cpu["lines"][0]["y"] == [1.5] * 5 + [None] + [1.5] * 5


def test_a_long_series_is_bounded_and_keeps_its_peak_its_mean_and_its_latest_detail():
    series, count = store.Series("longlonglo", 1, 0), 6000
    for n in range(count):
        series.append(Sample(10.0 * n, 10, cpu_cores=n % 2, memory_bytes=9 if n == 700 else 1))
    samples = series.read()
    assert len(samples) < store.MAX_SAMPLES and samples[0].time < 600
    assert sum(each.seconds for each in samples) == 10 * count
    assert sum(each.cpu_cores * each.seconds for each in samples) == pytest.approx(5 * count, rel=0.001)
    assert max(each.memory_bytes for each in samples) == 9 and {each.seconds for each in samples[-180:]} == {
        10
    }


def test_a_torn_line_loses_only_itself_and_long_lines_are_read_from_the_end():
    series = store.Series("torntornto", 1, 0)
    for n in range(30):
        series.append(Sample(n, 10, accelerators=[WORKING] * 64))
        if n == 27:
            with Path(series.path).open("ab") as file:
                file.write(b"\n[28,10,nu")
    assert [each.time for each in series.read(3)] == [27, 28, 29] and len(series.read()) == 30
