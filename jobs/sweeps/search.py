"""Chooses the parameters of a sweep's trials."""

import math
from collections.abc import Iterable, Sequence
from itertools import product
from random import Random
from typing import TYPE_CHECKING

from jobs.models import State, Trial
from jobs.planning.spec.sweep import Domain, Scalar, SweepSettings

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution
    from optuna.trial import FrozenTrial

Point = dict[str, Scalar]
DRAWS_PER_POINT = 20_000  # Enough to find the last of a thousand points.
RANDOM_TRIALS = 5  # Optuna draws at random until it has so many results.


def grid_size(settings: SweepSettings) -> int | None:
    sizes = [domain.size for domain in settings.parameters.values()]
    return None if None in sizes else math.prod(size or 0 for size in sizes)


def grid(settings: SweepSettings) -> list[Point]:
    axes = [map(domain.value_at, range(domain.size or 0)) for domain in settings.parameters.values()]
    return [dict(zip(settings.parameters, values, strict=True)) for values in product(*axes)]


def draw(settings: SweepSettings, count: int, random: Random, taken: Iterable[Point] = ()) -> list[Point]:
    """Draw points that differ from each other and from those taken. There are fewer if none is left."""
    seen, points, misses = set(map(_key, taken)), list[Point](), 0
    while len(points) < count and misses < DRAWS_PER_POINT:
        point = {name: _draw_value(domain, random) for name, domain in sorted(settings.parameters.items())}
        if _key(point) in seen:
            misses += 1
        else:
            seen.add(_key(point))
            points.append(point)
            misses = 0
    return points


def suggest(settings: SweepSettings, count: int, earlier: Sequence[Trial]) -> list[Point]:
    """Ask Optuna for the next points. Its study is made anew from the trials, so it needs no storage."""
    import optuna  # It takes a second to load.

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    seed = ((settings.seed or 0) + len(earlier)) % 2**31
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS))
    distributions = {name: _distribution(domain) for name, domain in sorted(settings.parameters.items())}
    study.add_trials(_as_optunas(trial, settings, distributions) for trial in earlier)
    taken, random = [trial.parameters for trial in earlier], Random(seed)
    for _trial in range(count):
        asked = study.ask(distributions).params
        point = {name: _from_optunas(settings.parameters[name], value) for name, value in asked.items()}
        taken += draw(settings, 1, random, taken) if _key(point) in map(_key, taken) else [point]
    return taken[len(earlier) :]


def _key(point: Point) -> str:
    return repr(sorted(point.items()))


def _draw_value(domain: Domain, random: Random) -> Scalar:
    if size := domain.size:
        return domain.value_at(random.randrange(size))
    low, high = domain.bounds
    if domain.log:
        return _tidy(domain, math.exp(random.uniform(math.log(low), math.log(high))))
    return _tidy(domain, random.uniform(low, high))


def _tidy(domain: Domain, value: float) -> Scalar:
    low, high = domain.bounds
    inside = min(max(float(f"{value:.6g}"), low), high)
    return round(inside) if domain.whole else float(inside)


def _distribution(domain: Domain) -> "BaseDistribution":
    """A domain whose values can be counted is searched by their numbers."""
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if domain.values:
        return CategoricalDistribution(range(len(domain.values)))
    if size := domain.size:
        return IntDistribution(0, size - 1)
    return FloatDistribution(*domain.bounds, log=domain.log)


def _from_optunas(domain: Domain, value: float) -> Scalar:
    return domain.value_at(int(value)) if domain.size else _tidy(domain, value)


def _to_optunas(domain: Domain, value: Scalar) -> float:
    if domain.values:
        return list(map(repr, domain.values)).index(repr(value))
    return round((float(value) - domain.bounds[0]) / (domain.step or 1)) if domain.size else float(value)


def _as_optunas(
    trial: Trial, settings: SweepSettings, distributions: dict[str, "BaseDistribution"]
) -> "FrozenTrial":
    from optuna.trial import TrialState, create_trial

    params = {name: _to_optunas(settings.parameters[name], value) for name, value in trial.parameters.items()}
    value = None if trial.score is None else settings.badness(trial.score)
    if trial.result == State.SUCCEEDED and value is not None:
        return create_trial(params=params, distributions=distributions, value=value)
    # Optuna ignores a failed trial and would go back there. One that was pruned ranks below the complete.
    state = TrialState.PRUNED if trial.result else TrialState.RUNNING
    reported = {len(trial.rungs): value} if trial.stopped_early and value is not None else {}
    return create_trial(params=params, distributions=distributions, state=state, intermediate_values=reported)
