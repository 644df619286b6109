"""Checks that need the network. They run side by side, and a slow one is reported, not waited for."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

from django.utils import translation
from django.utils.translation import gettext as _

from jobs.planning import Finding, warning
from pools.kube import ClusterError

TIME_LIMIT_SECONDS = 2.5


@dataclass(frozen=True)
class RemoteCheck:
    """`run` is called in another thread, so it must not use the database."""

    field: str
    subject: str
    run: Callable[[], Iterable[Finding]]


class NotChecked(Exception):
    """No answer came, so nothing is known."""


def run_all(checks: list[RemoteCheck]) -> Iterator[Finding]:
    return (finding for findings in run_each(checks) for finding in findings)


def run_each(checks: list[RemoteCheck]) -> Iterator[list[Finding]]:
    """Yield what each check has found, in their order."""
    language = translation.get_language()

    def run(check: RemoteCheck) -> list[Finding]:
        with translation.override(language):
            return list(check.run())

    executor = ThreadPoolExecutor(max_workers=32, thread_name_prefix="preflight")
    futures = [executor.submit(run, check) for check in checks]
    done, _late = wait(futures, timeout=TIME_LIMIT_SECONDS)
    executor.shutdown(wait=False, cancel_futures=True)
    for check, future in zip(checks, futures, strict=True):
        try:
            if future not in done:
                raise NotChecked(_("No answer came in time."))
            yield future.result()
        except (NotChecked, ClusterError) as cause:
            message = _("%(subject)s: not checked. %(cause)s")
            yield [warning(check.field, message, subject=check.subject, cause=cause)]
