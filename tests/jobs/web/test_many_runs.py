"""Labels, columns, comparisons and sweeps, in the API and on the pages."""

import re
from datetime import UTC, datetime

import pytest
from django.utils import timezone

from jobs.logs.curves import summary
from jobs.models import Job, Sweep
from jobs.submission import actions
from tests.factories import api_client
from tests.jobs.logs.helpers import put, writer_of
from tests.jobs.web.conftest import client_of, gpu_spec, submit
from tests.jobs.web.form import Form

JOBS, SWEEPS = "/api/v1/jobs/", "/api/v1/sweeps/"


def ran(user, log, task=None, **fields):
    job, now = submit(user, task, **fields), timezone.now()
    Job.objects.filter(pk=job.pk).update(
        state="succeeded", started_at=now, finished_at=now, metrics_due_at=now
    )
    job.attempts.update(retry=False)
    put(writer_of(job), log)
    summary.record_due_metrics()
    return job


def names(user, **query):
    reply = api_client(user).get(JOBS, query)
    assert reply.status_code == 200, reply.text
    return [job["name"] for job in reply.json()["results"]]


def on_page(user, **query):
    return re.findall(r'class="job-name"[^>]*>([^<]*)', client_of(user).get("/jobs/", query).text)


@pytest.fixture
def runs(team):
    return [
        ran(
            team.member,
            "step=1 loss=0.9\nstep=2 loss=0.5\n",
            name="a",
            parameters={"LR": 0.1},
            labels=["Base"],
        ),
        ran(
            team.member,
            "step=1 loss=0.25\n",
            name="b",
            parameters={"LR": "1e-3"},
            labels={"base": None, "data": 2},
        ),
        ran(
            team.member,
            "step=1 loss=1\nstep=2 loss=nan\n",
            name="c",
            parameters={"LR": 10},
            labels=["data = V3"],
        ),
        ran(team.member, "nothing\n", name="d"),
    ]


def test_a_job_shows_its_labels_parameters_and_final_metrics(team, runs):
    shown = [api_client(team.viewer).get(f"{JOBS}{job.pk}/").json() for job in runs[1:3]]
    assert [[job[part] for part in ("labels", "parameters", "metrics", "sweep")] for job in shown] == [
        [{"base": "", "data": "2"}, {"LR": "1e-3"}, {"loss": 0.25}, None],
        [{"data": "V3"}, {"LR": 10}, {"loss": "nan"}, None],
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"order": "metrics.loss"}, "bacd"),
        ({"order": "-metrics.loss"}, "abcd"),
        ({"order": "parameters.LR"}, "bacd"),
        ({"order": " -Parameters.LR"}, "cabd"),
        ({"order": "metrics.unknown"}, "dcba"),
        ({"label": "BASE"}, "ba"),
        ({"label": "data"}, "cb"),
        ({"label": " data = v3，"}, "c"),
        ({"label": "base, data=2"}, "b"),
        ({"label": "base=x"}, ""),
    ],
)
def test_the_list_and_the_api_sort_and_filter_alike(team, runs, query, expected):
    assert names(team.member, **query) == on_page(team.member, **query) == list(expected)


def test_a_sorted_list_is_paged_without_gaps(team, runs, monkeypatch):
    first = api_client(team.member).get(JOBS, {"order": "metrics.loss", "limit": 3}).json()
    second = api_client(team.member).get(first["next"]).json()
    assert ([job["name"] for job in first["results"] + second["results"]], second["next"]) == (
        list("bacd"),
        None,
    )
    monkeypatch.setattr("jobs.web.pages.listing.PAGE_SIZE", 3)
    assert "?order=metrics.loss&amp;offset=3" in client_of(team.member).get("/jobs/?order=metrics.loss").text
    assert on_page(team.member, order="metrics.loss", offset=3) == ["d"]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"since": "2026-03-01", "until": "2026-03-01"}, True),
        ({"since": "2026-03-02"}, False),
        ({"since": "2026-03-02", "time_zone": "Asia/Shanghai"}, True),
        ({"until": "2026-03-01", "time_zone": "Asia/Shanghai"}, False),
        ({"until": "2026-03-02t03:59+08:00"}, False),
        ({"until": "2026-03-02T04:00 08:00"}, True),
        ({"since": "2026-03-01 20:01"}, False),
    ],
)
def test_days_are_whole_and_in_the_zone_asked_for(team, query, found):
    Job.objects.filter(pk=submit(team.member).pk).update(created_at=datetime(2026, 3, 1, 20, tzinfo=UTC))
    assert bool(names(team.member, **query)) == found


@pytest.mark.parametrize("query", [{"since": "03/01/2026"}, {"order": "loss"}, {"time_zone": "../etc"}])
def test_a_filter_that_cannot_be_read_is_named(team, query):
    [error] = api_client(team.member).get(JOBS, query).json()["errors"]
    assert error["field"] in query
    assert error["message"] in client_of(team.member).get("/jobs/", query).text


def test_a_job_is_called_by_its_name_or_the_start_of_its_id(team):
    for job_id, name in (("abcdefgh22", "One"), ("abcdefgh33", "abcdefgh22"), ("zzzzzzzzzz", "abc")):
        actions.submit(team.member, gpu_spec(name=name), job_id)
    called = {
        text: names(team.member, called=text) for text in ("one", "ABCDEFGH22", "abc", "abcdefgh3", "ab")
    }
    assert called == {
        "one": ["One"],
        "ABCDEFGH22": ["One"],
        "abc": ["abc", "abcdefgh22", "One"],
        "abcdefgh3": ["abcdefgh22"],
        "ab": [],
    }


def test_the_list_offers_varying_parameters_until_columns_are_chosen(team, runs):
    def columns(query):
        return re.findall(
            r'<th class="value-column"[^>]*><a[^>]*>(\S+)', client_of(team.member).get(query).text
        )

    assert columns("/jobs/") == ["LR", "loss"]
    assert columns("/jobs/?column=&column=metrics.loss") == ["loss"]
    assert columns("/jobs/?column=") == columns("/jobs/?name=a") == []


def test_labels_can_be_changed_afterwards(team, runs):
    path = f"{JOBS}{runs[0].pk}/labels/"
    assert api_client(team.member).put(path, {"labels": ["best"]}, format="json").json()["labels"] == {
        "best": ""
    }
    assert api_client(team.member).put(path, {"labels": ["a b"]}, format="json").status_code == 400
    assert (names(team.member, label="best"), names(team.member, label="base")) == (["a"], ["b"])
    client_of(team.member).post(f"/jobs/{runs[0].pk}/labels/", {"labels": " "})
    assert names(team.member, label="best") == []


def test_a_selection_is_stopped_or_deleted_but_for_other_peoples_jobs(team):
    own, other, unselected = submit(team.member), submit(team.teammate), submit(team.member)
    client, selection = client_of(team.member), {"job": [own.pk, other.pk], "query": "?state=active"}
    reply = client.post("/jobs/stop/", selection, follow=True)
    assert reply.redirect_chain == [("/jobs/?state=active", 302)]
    assert "1 job is being stopped." in reply.text and "1 job is someone else’s" in reply.text
    assert list(Job.objects.exclude(stop_requested_at=None)) == [own]
    client.post("/jobs/delete/", selection)
    assert set(Job.objects.filter(delete_requested_at=None)) == {other, unselected}


def test_a_comparison_overlays_curves_and_lists_only_what_differs(team):
    first = ran(team.member, "step=1 loss=0.9\nstep=2 loss=0.5\n", env={"A": "", "SAME": "1"}, priority=0)
    second = ran(team.member, "step=5 loss=0.7\n", {"image": "train:2"}, name="other", env={"SAME": "1"})
    by_epoch = ran(team.member, "epoch=1 loss=0.6\n", env={"SAME": "1"}, parameters={"LR": 0.1})
    for job, commit in ((first, "aaa"), (second, "bbb")):
        Job.objects.filter(pk=job.pk).update(commits={"gpu": commit})
    reply = api_client(team.viewer).get(f"{JOBS}compare/?job={first.pk},{second.pk}&job={by_epoch.pk}").json()
    assert {row["field"]: row["values"] for row in reply["differences"]} == {
        "parameters.LR": [None, None, "0.1"],
        "env.A": ["", None, None],
        "tasks.0.commit": ["aaa", "bbb", None],
        "tasks.0.image": ["train:1", "train:2", "train:1"],
    }
    lines = {
        curve["axis"]: [(each["job"], each["x"], each["y"]) for each in curve["series"]]
        for curve in reply["curves"]
    }
    assert lines == {
        "step": [(first.pk, [1, 2], [0.9, 0.5]), (second.pk, [5], [0.7])],
        "epoch": [(by_epoch.pk, [1], [0.6])],
    }


def test_steps_that_a_retry_repeats_are_drawn_once(team):
    job = ran(team.member, "".join(f"step={step} loss=9\n" for step in (1, 2, 3)))
    job.attempts.create(number=2)
    Job.objects.filter(pk=job.pk).update(attempt_number=2)
    put(writer_of(job, 2), "step=3 loss=2\nstep=4 loss=1\n")
    [line] = api_client(team.member).get(f"{JOBS}compare/?job={job.pk}").json()["curves"][0]["series"]
    assert (line["x"], line["y"], line["last"]) == ([1, 2, 3, 4], [9, 9, 2, 1], 1)


def test_a_shared_comparison_outlives_one_of_its_jobs(team, runs):
    actions.delete(team.member, runs[0])
    query = {"job": [job.pk for job in runs[:3]]}
    page = client_of(team.viewer).get("/jobs/compare/", query).text
    assert f"not yours to see: {runs[0].pk}" in page and "parameters.LR" in page
    assert runs[0].pk in api_client(team.viewer).get(f"{JOBS}compare/", query).json()["errors"][0]["message"]
    too_many = client_of(team.viewer).get("/jobs/compare/", {"job": [f"{n:010}" for n in range(65)]})
    assert (too_many.status_code, "At most 64 jobs" in too_many.text) == (400, True)


def test_a_sweep_is_checked_made_once_listed_and_stopped(team):
    api = api_client(team.member)
    request = {"spec": gpu_spec(), "parameters": {"LR": [0.1, 0.01]}, "max_running": 1}
    report = api.post(f"{SWEEPS}check/", request, format="json").json()
    assert (report["errors"], report["trials"], Job.objects.count()) == ([], [{"LR": 0.1}, {"LR": 0.01}], 0)
    made, again = (
        api.post(SWEEPS, request, format="json", headers={"Idempotency-Key": "k"}).json() for _ in "12"
    )
    assert (again["id"], made["counts"], made["best"]) == (made["id"], {"queued": 2}, None)
    trials = api.get(f"{SWEEPS}{made['id']}/trials/").json()["results"]
    jobs = api.get(JOBS, {"sweep": made["id"], "order": "-parameters.LR"}).json()["results"]
    assert [(job["id"], job["sweep"]) for job in jobs] == [(trial["job"], made["id"]) for trial in trials]
    assert api.post(f"{SWEEPS}{made['id']}/stop/").json()["state"] == "stopping"
    assert api.delete(f"{SWEEPS}{made['id']}/").status_code == 204
    assert api.get(SWEEPS).json()["results"] == []


def test_the_wizard_makes_a_sweep_once_and_clones_it(team):
    client, job = client_of(team.member), submit(team.member)
    form = Form.open(client, f"?clone={job.pk}&sweep")
    wrong = form.press("review", {"sweep.parameters": "LR = 0.1\nB = 4..1", "tasks.0.image": "a b"})
    assert wrong.errors == {"sweep.parameters": "B: A range&#x27;s max must be above its min."}
    assert set(wrong.press("review", {"sweep.parameters": "LR=1"}).errors) == {"tasks.0.image"}

    typed = {
        "sweep.parameters": "\ufeffLR=0.1，0.01\r\n\r\nB = 1..3 ",
        "sweep.stops_early": "on",
        "sweep.max_running": "2",
    }
    review = form.press("review", typed)
    assert review.reviewing and "A sweep of 6 trials" in review.text
    assert review.post("submit").url == review.post("submit").url == Sweep.objects.get().get_absolute_url()
    clone = Form.open(client, f"?sweep={Sweep.objects.get().pk}")
    assert sorted(clone.values["sweep.parameters"].splitlines()) == ["B = 1..3", "LR = 0.1, 0.01"]
    clone.post("submit")
    first, second = (sweep.stored_settings | {"seed": 0} for sweep in Sweep.objects.all())
    assert first == second and first["early_stopping"] == {"after": None, "factor": 2}


def test_the_wizard_starts_a_job_after_another(team):
    earlier = submit(team.member, {"instances": 2})
    form = Form.open(client_of(team.member), f"?after={earlier.pk}")
    form.post("submit", {"name": "eval", "tasks.0.command": "true", "after_when": "ended"})
    later = Job.objects.get(name="eval")
    assert (later.spec["after"], later.instance_count) == ([f"{earlier.pk}:ended"], 1)
    assert later.get_absolute_url() in client_of(team.member).get(earlier.get_absolute_url()).text


def test_a_job_array_imports_as_a_sweep(team):
    script = "#!/bin/bash\r\n#SBATCH --array=0-6:3,10%2\r\nsrun echo $SLURM_ARRAY_TASK_ID\r\n"
    imported = (
        api_client(team.member).post(f"{JOBS}import/", {"text": script, "pool": "gpu"}, format="json").json()
    )
    assert imported["sweep"] == {"parameters": {"SLURM_ARRAY_TASK_ID": [0, 3, 6, 10]}, "max_running": 2}
    client = client_of(team.member)
    form = Form(client, client.post("/jobs/import/", {"text": script, "pool": "gpu"}))
    assert (form.values["sweep.parameters"], form.values["sweep.max_running"]) == (
        "SLURM_ARRAY_TASK_ID = 0, 3, 6, 10",
        "2",
    )
