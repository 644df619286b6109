from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.utils import translation

Given = TypeVar("Given")
Result = TypeVar("Result")
THREADS = 16


def parallel_map(
    work: Callable[[Given], Result], items: Iterable[Given], at_once: int = THREADS
) -> list[Result]:
    """Run network calls in threads, in the viewer's language. They must not use the database."""
    items, language = list(items), translation.get_language()
    if len(items) < 2:
        return [work(item) for item in items]

    def translated(item: Given) -> Result:
        with translation.override(language):
            return work(item)

    with ThreadPoolExecutor(at_once) as threads:
        return list(threads.map(translated, items))
