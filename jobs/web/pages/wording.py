"""A job's settings and usage in words."""

from collections.abc import Iterator

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from jobs.admission.scheduler import Basis
from jobs.planning import KINDS, JobSpec, examples
from jobs.planning.kinds.apps import DEFAULT_IDLE_SECONDS
from jobs.planning.spec import Code
from jobs.planning.spec.sweep import SweepSettings
from jobs.usage.totals import Totals
from jobs.web.wizard.fields import split_duration
from jobs.web.wizard.sweep_form import SEARCHES
from pools import flavors
from pools.quota import Charge, Quota
from pools.sizes import Size


def describe_size(size: Size, unit: str) -> str:
    if size == Size():
        return _("No %(unit)ss, nothing reserved") % {"unit": unit}
    return flavors.describe(size, unit)


def describe_usage(used: Totals | None, unit: str) -> str:
    """Return what is known of a job's or a pool's use, beside what it reserved."""
    if not used:
        return ""
    parts = []
    if used.utilization is not None:
        parts.append(_("%(unit)s use %(percent)d%%") % {"unit": unit, "percent": round(used.utilization)})
    if used.cpu_used is not None:
        reserved = f" / {used.cpu_reserved:g}" if used.cpu_reserved else ""
        parts.append(f"CPU {used.cpu_used:.{1 if used.cpu_used >= 1 else 2}f}{reserved}")
    if used.memory_used is not None:
        amounts = filter(None, (used.memory_used or 1, used.memory_reserved))
        parts.append(" / ".join(flavors.amount(int(each)) for each in amounts))
    return " · ".join(parts)


def describe_quota(quota: Quota, unit: str) -> str:
    parts = []
    if quota.cards is not None:
        words = ngettext("%(count)d %(unit)s", "%(count)d %(unit)ss", quota.cards)
        parts.append(words % {"count": quota.cards, "unit": unit})
    if quota.cpu:
        parts.append(f"{quota.cpu / 1000:g} CPU")
    if quota.memory:
        parts.append(flavors.amount(quota.memory))
    return " · ".join(parts)


def describe_charge(charge: Charge, unit: str) -> str:
    return describe_quota(Quota(charge.cards or None, charge.cpu, charge.memory), unit)


def describe_basis(basis: str) -> str:
    return {
        Basis.TIME_LIMITS: _("At the latest, by time limits"),
        Basis.SIMILAR_JOBS: _("A guess from similar jobs"),
        Basis.SOME_JOBS: _("A rough guess"),
    }[Basis(basis)]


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


def describe_figure(value: float | str | None) -> str:
    return "–" if value is None else value if isinstance(value, str) else f"{value:.5g}"


def describe_search(settings: SweepSettings) -> str:
    return str(SEARCHES[settings.search])


def describe_early_stopping(settings: SweepSettings, first_rung: float | None = None) -> str:
    if not settings.early_stopping:
        return _("Off")
    figures = {
        "factor": settings.early_stopping.factor,
        "step": describe_figure(first_rung or settings.early_stopping.after),
    }
    if first_rung or settings.early_stopping.after:
        return _("From step %(step)s on, one trial in %(factor)d goes on.") % figures
    return _("Once a trial has succeeded and shown its length, one trial in %(factor)d goes on.") % figures


def describe_policies(spec: JobSpec) -> Iterator[tuple[str, str]]:
    """Yield a label and a value for each setting that differs from a plain job's."""
    for each in spec.after:
        conditions = {
            "succeeded": _("%(job)s, if it succeeds"),
            "failed": _("%(job)s, if it fails"),
            "ended": _("%(job)s, however it ends"),
        }
        yield _("Runs after"), conditions[each.when] % {"job": each.job}
    if spec.success_policy != "all":
        leader = spec.success_policy == "leader"
        yield _("Success"), _("The leader succeeds") if leader else _("Any one instance succeeds")
    if spec.port:
        yield _("Port"), str(spec.port)
    if spec.ports:
        yield _("Named ports"), ", ".join(f"{name}={number}" for name, number in spec.ports.items())
    if KINDS[spec.kind].is_app:
        yield _("Stop when idle for"), describe_duration(spec.idle_seconds or DEFAULT_IDLE_SECONDS)
    if spec.min_instances:
        sizes = {"least": spec.min_instances, "most": spec.tasks[0].instances}
        yield _("Elastic"), _("From %(least)d to %(most)d instances") % sizes
    if spec.split:
        yield _("Split"), _("Over several of its pools, if no single one has room")
    if spec.replacements is not None:
        yield _("Lost workers to replace"), str(spec.replacements)
    if spec.one_per_node:
        yield _("Placement"), _("One instance per node")
    if spec.preemptible:
        yield _("Preemptible"), _("It gives way to others, and is queued again")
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
    if spec.node_test:
        yield _("Node test"), _("Before the command starts")
    if spec.retention:
        always = spec.retention.when == "always"
        words = _("For %(time)s after the command ends") if always else _("For %(time)s after a failure")
        yield _("Keep the containers"), words % {"time": describe_duration(spec.retention.seconds)}
