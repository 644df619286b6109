"""Runs the programs in programs/, each of which fits y = 3x + 1.

No rank's own data is enough for that: rank 0's lies above the line and rank 1's below it. So a right result
shows that the ranks have trained together.
"""

import shlex
from pathlib import Path

import pytest

from tests.jobs.planning.kinds.runs import job

MARKS = [pytest.mark.slow, pytest.mark.timeout(1200)]
FITTED = "y = 3.00x + 1.00"
SIZE = {"cpu": "400m"}


def with_program(name, command):
    """The command, after lines that write the program to train.py."""
    text = (Path(__file__).with_name("programs") / f"{name}.py").read_text()
    return f"cd && printf %s {shlex.quote(text)} >train.py\n{command}"


def spec(kind, pool, image, program, command, task=None, **fields):
    settings = {"image": image, "resources": SIZE} | (task or {})
    return job(kind, pool, with_program(program, command), settings, **fields)


def trained(console, job_spec):
    """The log of a job that has succeeded."""
    job_id = console.submit(job_spec)
    console.wait(job_id, "succeeded", timeout=900)
    return console.final_logs(job_id)


def summary_of(console, job_id):
    return console.api.get(f"jobs/{job_id}/diagnosis/").raise_for_status().json()
