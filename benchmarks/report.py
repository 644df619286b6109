"""How a benchmark prints its figures."""

import statistics


def figure(work: str, measured: str, target: str = "", holds: bool = True) -> bool:
    verdict = f"target {target}: {'holds' if holds else 'MISSED'}" if target else ""
    print(f"  {work:<62} {measured:<34} {verdict}".rstrip(), flush=True)
    return holds


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f}, n={len(seconds)})"


def p95(seconds: list[float]) -> float:
    """Return the 95th percentile in milliseconds."""
    return 1000 * statistics.quantiles(seconds, n=20, method="inclusive")[18]


def delays(seconds: list[float]) -> str:
    return f"{p95(seconds):.0f} ms (median {1000 * statistics.median(seconds):.0f}, n={len(seconds):,})"
