"""Judges nodes by computing, and by all-reduces in pairs. A second round tells a node from its partner."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from core.languages import gettext as _
from core.threads import parallel_map

SLOW_FACTOR = 3
AT_ONCE = 64
Pair = tuple[str, str]


@dataclass(frozen=True)
class Measure:
    seconds: float = 0
    error: str = ""
    void: bool = False  # It could not be taken, which says nothing about the node.
    device: str = ""  # PyTorch's, if accelerators were used.
    like: str = ""  # Times are compared only where this is the same.


class Result(NamedTuple):
    result: str  # "passed", "failed", "slow" or "untested".
    detail: str


class Rounds:
    def __init__(self, compute: Callable[[str], Measure], reduce: Callable[[str, str, str], Measure]) -> None:
        """`reduce` takes two nodes, and the device on which both can work."""
        self._compute, self._reduce = compute, reduce
        self._computed: dict[str, Measure] = {}
        self._reduced: dict[Pair, Measure] = {}

    def judge(self, nodes: Sequence[str]) -> dict[str, Result]:
        results = self._judge_compute(nodes)
        sound = [node for node in nodes if node not in results]
        self._run_pairs(_first_round(sound))
        self._run_pairs(self._second_round(sound))
        # With no good pair yet, the round before has only looked for one.
        self._run_pairs(self._second_round(sound))
        return results | {node: self._judge_pairs(node) for node in sound}

    def _judge_compute(self, nodes: Sequence[str]) -> dict[str, Result]:
        self._computed = dict(zip(nodes, parallel_map(self._compute, nodes, AT_ONCE), strict=True))
        again = [node for node, each in self._computed.items() if self._is_bad(each, self._computed.values())]
        self._computed |= zip(again, parallel_map(self._compute, again, AT_ONCE), strict=True)
        any_works = any(not (each.error or each.void) for each in self._computed.values())
        results = {}
        for node, each in self._computed.items():
            if each.void:
                results[node] = Result("untested", each.error)
            elif each.error and not any_works:
                results[node] = Result(
                    "untested", _("No node could compute, so the image may be at fault: %s") % each.error
                )
            elif each.error:
                results[node] = Result("failed", _("It failed to compute, twice: %s") % each.error)
            elif (factor := _slowness(each, self._computed.values())) > SLOW_FACTOR:
                results[node] = Result(
                    "slow", _("It computes %d times slower than other nodes like it.") % factor
                )
        return results

    def _run_pairs(self, pairs: Iterable[Pair]) -> None:
        """Run them side by side, but no node in two at once."""
        waiting = list(pairs)
        while waiting:
            busy, now = set[str](), []
            for pair in waiting:
                if busy.isdisjoint(pair):
                    busy.update(pair)
                    now.append(pair)
            self._reduced |= zip(now, parallel_map(self._run_pair, now, AT_ONCE), strict=True)
            waiting = [pair for pair in waiting if pair not in now]

    def _run_pair(self, pair: Pair) -> Measure:
        first, second = (self._computed[node].device for node in pair)
        return self._reduce(*pair, first if first == second else "")

    def _second_round(self, nodes: Sequence[str]) -> list[Pair]:
        """Give each suspect a new partner: a good one, or failing that another suspect."""
        good = [node for node in nodes if self._is_good(node)]
        suspects = [node for node in nodes if node not in good and not self._is_proven_bad(node)]
        pairs: list[Pair] = []
        uses: dict[str, int] = defaultdict(int)
        for node in suspects:
            tried = self._pairs_of(node).keys()
            choices = [each for each in good or suspects if each != node and each not in tried]
            if choices and not (uses[node] and not good):
                partner = min(choices, key=uses.__getitem__)
                pairs.append((node, partner))
                uses[node] += 1
                uses[partner] += 1
        return pairs

    def _judge_pairs(self, node: str) -> Result:
        pairs = self._pairs_of(node)
        if self._is_proven_bad(node):
            partners = ", ".join(sorted(pairs))
            if errors := [each.error for each in pairs.values() if each.error]:
                words = _(
                    "Its all-reduce failed with each of %(partners)s, which work with others: %(error)s"
                )
                return Result("failed", words % {"partners": partners, "error": errors[0]})
            factor = min(_slowness(each, self._reduced.values()) for each in pairs.values())
            words = _("Its all-reduce is %(factor)d times slower than others, with each of %(partners)s.")
            return Result("slow", words % {"partners": partners, "factor": factor})
        if pairs and not self._is_good(node):
            words = _("Its all-reduce with %s went badly, and it is not known which node is at fault.")
            return Result("untested", words % ", ".join(sorted(pairs)))
        tested = {
            (True, True): _("Its accelerators and an all-reduce were tested."),
            (True, False): _("Only its accelerators were tested: it had no partner."),
            (False, True): _("Its CPU and an all-reduce were tested, but no accelerator."),
            (False, False): _("Only its CPU was tested: it had no partner."),
        }
        return Result("passed", tested[bool(self._computed[node].device), bool(pairs)])

    def _pairs_of(self, node: str) -> dict[str, Measure]:
        """Return its measures by partner."""
        taken = ((pair, each) for pair, each in self._reduced.items() if node in pair and not each.void)
        return {pair[1] if pair[0] == node else pair[0]: each for pair, each in taken}

    def _is_good(self, node: str) -> bool:
        return any(not self._is_bad(each, self._reduced.values()) for each in self._pairs_of(node).values())

    def _is_proven_bad(self, node: str) -> bool:
        partners = self._pairs_of(node)
        return len(partners) > 1 and not self._is_good(node) and any(map(self._is_good, partners))

    @staticmethod
    def _is_bad(measure: Measure, every: Iterable[Measure]) -> bool:
        return not measure.void and (bool(measure.error) or _slowness(measure, every) > SLOW_FACTOR)


def _first_round(nodes: Sequence[str]) -> Iterable[Pair]:
    if len(nodes) <= 3:  # Otherwise every pair might have the slow node, and none would look slow.
        return combinations(nodes, 2)
    return zip(nodes[::2], [*nodes[1::2], nodes[0]], strict=False)


def _slowness(measure: Measure, every: Iterable[Measure]) -> float:
    """Compare it with the lower quartile, since among few nodes the median may be a bad one's."""
    times = sorted(each.seconds for each in every if each.like == measure.like and each.seconds)
    return measure.seconds / times[len(times) // 4] if times else 1
