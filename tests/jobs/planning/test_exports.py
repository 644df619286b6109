"""A job's variables reach its command, and leave the wrapper alone."""

import pytest

from tests.jobs.lifecycle.runs import Run, task

VARIABLES = {
    "PATH": "$PATH:/opt/my tool/bin",
    "PYTHONPATH": "${OTHER}/lib:$(PYTHONPATH):`id`",
    "OTHER": "/other",
    "NOTE": "$NOTE $(PATH)",
    "state": "mine",
    "name": "it's",
}


@pytest.fixture(params=["local", pytest.param("cluster", marks=pytest.mark.cluster)])
def pool(request):
    return "local" if request.param == "local" else request.getfixturevalue("pool_a")


def test_a_search_path_extends_the_images_and_other_values_stay_text(console, pool):
    command = 'ls / >/dev/null && printf "%s\\n" "${PATH##*:}" "$PYTHONPATH" "$NOTE" "$state" "$name"'
    run = Run(console, task(pool, command, instances=2), env=VARIABLES)
    assert run.released()["state"] == "succeeded"
    expected = ["/opt/my tool/bin", "/other/lib::`id`", "$NOTE $(PATH)", "mine", "it's"]
    assert run.logs(rank=1).splitlines() == expected


def test_the_wrapper_needs_nothing_from_a_jobs_path(console, pool):
    run = Run(console, task(pool, 'echo "$PATH"'), env={"PATH": "/nowhere", "IFS": "/"})
    assert (run.released()["state"], run.logs()) == ("succeeded", "/nowhere\n")
