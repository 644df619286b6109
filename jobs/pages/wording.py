"""A spec's settings in words."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from jobs import examples
from jobs.spec import Code, JobSpec
from jobs.wizard.fields import split_duration
from pools import flavors
from pools.sizes import Size


def describe_size(size: Size) -> str:
    return _("No cards, nothing reserved") if size == Size() else flavors.describe(size)


def describe_duration(seconds: int) -> str:
    units = {"d": _("%dd"), "h": _("%dh"), "m": _("%dm"), "s": _("%ds")}
    return " ".join(units[unit] % count for count, unit in split_duration(seconds))


def describe_code(code: Code) -> str:
    return {
        "git": f"{code.address} @ {code.ref}" if code.ref else code.address,
        "bucket": code.address,
        "volume": f"{code.storage}:/{code.path}",
        "upload": _("Uploaded files"),
        "example": _("The example “%(name)s”") % {"name": examples.title_of(code.example)},
    }[code.source]


def describe_policies(spec: JobSpec) -> Iterator[tuple[str, str]]:
    """Labels and values, for what differs from a plain job."""
    if spec.success_policy != "all":
        leader = spec.success_policy == "leader"
        yield _("Success"), _("The leader succeeds") if leader else _("Any one instance succeeds")
    if spec.port:
        yield _("Port"), str(spec.port)
    if spec.one_per_node:
        yield _("Placement"), _("One instance per node")
    if spec.time_limit_seconds:
        yield _("Time limit"), describe_duration(spec.time_limit_seconds)
    if spec.retries.limit:
        own = spec.retries.on_user_error
        words = (
            _("Up to %(count)d, after any failure")
            if own
            else _("Up to %(count)d, after faults of the cluster")
        )
        yield _("Retries"), words % {"count": spec.retries.limit}
    if spec.silence:
        words = _("%(time)s, then a restart") if spec.silence.restart else "%(time)s"
        yield _("Silence limit"), words % {"time": describe_duration(spec.silence.seconds)}
    if spec.retention:
        always = spec.retention.when == "always"
        words = _("For %(time)s after the command ends") if always else _("For %(time)s after a failure")
        yield _("Keep the containers"), words % {"time": describe_duration(spec.retention.seconds)}
