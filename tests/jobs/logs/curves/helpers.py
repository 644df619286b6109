from pathlib import Path

from tests.factories import api_client
from tests.jobs.logs.helpers import make_job, put, writer_of


def ask(job, /, **parameters):
    return api_client(job.owner).get(f"/api/v1/jobs/{job.id}/curves/", parameters)


def curves(job, /, **parameters):
    while (reply := ask(job, **parameters).json())["behind"]:
        pass
    return {each["name"]: each for each in reply["curves"]}


def job_that_printed(text, **fields):
    put(writer_of(job := make_job(**fields)), text)
    return job


def points(curve, index=0):
    return list(zip(curve["series"][index]["x"], curve["series"][index]["y"], strict=True))


def plotted(text):
    """Returns each curve's axis and points, by its name."""
    return {name: (each["axis"], points(each)) for name, each in curves(job_that_printed(text)).items()}


def recorded(name):
    return (Path(__file__).parent / "recorded" / f"{name}.log").read_bytes()
