"""What the review step shows of a job that has passed pre-flight."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.utils.translation import gettext as _

from jobs.planning import JobSpec, Plan
from jobs.planning.plan import Address
from jobs.planning.render import MASK
from jobs.planning.render.objects import Manifest
from jobs.planning.render.variables import plain_variables, secret_names
from jobs.submission.importers.export import dump
from jobs.submission.preflight import PreflightResult

MOST_DOCUMENTS = 24


@dataclass(frozen=True)
class Document:
    kind: str
    name: str
    text: str
    open: bool


@dataclass(frozen=True)
class Review:
    spec: JobSpec
    local: bool
    documents: list[Document]
    left_out: int


def review_of(report: PreflightResult) -> Review:
    assert report.plan and report.spec
    plan, local = report.plan, not report.manifests
    if local:
        documents, total = list(processes(plan)), len(plan.instances)
    else:
        documents, total = list(manifests(report.manifests)), len(report.manifests)
    return Review(report.spec.without_secrets(), local, documents, total - len(documents))


def manifests(objects: list[Manifest]) -> Iterator[Document]:
    """Yield the documents to show, with the first that has containers unfolded."""
    first = next((each for each in objects if each["kind"] == "Pod"), objects[-1])
    for each in objects[:MOST_DOCUMENTS]:
        yield Document(each["kind"], each["metadata"]["name"], dump(each), open=each is first)


def processes(plan: Plan) -> Iterator[Document]:
    for each in plan.instances[:MOST_DOCUMENTS]:
        variables = {
            name: "127.0.0.1" if isinstance(value, Address) else value
            for name, value in plain_variables(plan, each).items()
        }
        variables |= dict.fromkeys(secret_names(plan, each.pool), MASK)
        text = dump({"command": each.command, "env": variables})
        yield Document(_("Process"), each.name, text, open=each.rank == 0)
