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
            yield from future.result()
        except (NotChecked, ClusterError) as cause:
            yield warning(
                check.field, _("%(subject)s: not checked. %(cause)s"), subject=check.subject, cause=cause
            )
