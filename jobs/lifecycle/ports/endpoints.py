"""Which port of which running instance a connection is for."""

from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from jobs.lifecycle.drivers.target import Target, find_target
from jobs.models import Job
from jobs.models.secrets import job_key
from jobs.planning import KINDS, ResolvedSpec


class Unavailable(Exception):
    """A port cannot be reached. Its text is a sentence for the user."""


class NotListening(Unavailable):
    def __init__(self, port: int) -> None:
        super().__init__(_("No program of this instance listens on port %(port)s.") % {"port": port})


class NoAnswer(Unavailable):
    def __init__(self, port: int) -> None:
        super().__init__(_("Port %(port)s does not answer in time.") % {"port": port})


class Forbidden(Unavailable):
    """The pool's account lacks the right."""


@dataclass(frozen=True)
class Endpoint:
    target: Target
    port: int
    kind: str
    shares_network: bool
    app: str = ""  # The kind's name, if this is the port of its own page.
    key: str = field(default="", repr=False)  # What that page asks of each request.

    @property
    def name(self) -> str:
        """Unlike that of any other instance's port, and fit to be a host name."""
        instance = self.target.instance
        return f"{instance.attempt.job_id}-{instance.attempt.number}-{instance.rank}-{self.port}"


def port_names(job: Job) -> list[str]:
    """Return the ports that open in a browser, the kind's own first."""
    return [*filter(None, [own_page(job)]), *job.spec.get("ports", {})]


def own_page(job: Job) -> str:
    return KINDS[job.kind].page if job.kind in KINDS else ""


def is_app(job: Job) -> bool:
    return job.kind in KINDS and KINDS[job.kind].is_app


def port_numbers(job: Job) -> dict[str, int | None]:
    """Return the named ports' numbers. That of a kind's own is unknown until the job has been admitted."""
    resolved = job.last_resolved() if own_page(job) else None
    known = _named_ports(resolved) if resolved else job.spec.get("ports", {})
    return {name: known.get(name) for name in port_names(job)}


def find_endpoint(job: Job, rank: int, port: str | int) -> Endpoint:
    """Return the endpoint for a port's name or number. Raises `Unavailable`."""
    target = find_target(job, rank)
    if target is None:
        raise Unavailable(_("This instance is not running."))
    resolved = ResolvedSpec.model_validate(target.instance.attempt.resolved)
    shared = target.pool.local or resolved.host_network(target.pool.name)
    if isinstance(port, int):
        return Endpoint(target, port, job.kind, shared)
    number = _named_ports(resolved).get(port)
    if number is None:
        raise Unavailable(_("This job has no port named “%(name)s”.") % {"name": port})
    if port == own_page(job):
        return Endpoint(target, number, job.kind, shared, app=job.kind, key=job_key(job))
    return Endpoint(target, number, job.kind, shared)


def _named_ports(resolved: ResolvedSpec) -> dict[str, int]:
    kind = KINDS[resolved.spec.kind]
    return resolved.spec.ports | ({kind.page: kind.page_port(resolved)} if kind.page else {})
