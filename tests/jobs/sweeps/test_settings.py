from random import Random
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.models import Trial
from jobs.planning import Invalid
from jobs.planning.spec.parsing import validate
from jobs.planning.spec.sweep import SweepSettings
from jobs.planning.spec.values import as_text
from jobs.sweeps import search


def read(domain, **more):
    return validate(SweepSettings, {"parameters": {"X": domain}, **more})


@pytest.mark.parametrize(
    ("domain", "values"),
    [
        ([0.1, 0.01], [0.1, 0.01]),
        ("0.1,0.01", [0.1, 0.01]),
        (" [0.1， 0.01, ]\r\n", [0.1, 0.01]),
        ("1e-4, 1.10, 007", ["1e-4", "1.10", "007"]),
        ('adam, "a, b"', ["adam", "a, b"]),
        ("1..4", [1, 2, 3, 4]),
        ("0.1 .. 0.3 STEP 0.1", [0.1, 0.2, 0.3]),
        ({"min": "0", "max": 10, "step": 4}, [0, 4, 8]),
        ([True, False], [True, False]),
        (5, [5]),
    ],
)
def test_values_as_people_write_them(domain, values):
    assert [point["X"] for point in search.grid(read(domain))] == values


@pytest.mark.parametrize(
    ("domain", "words"),
    [
        ([], "Give either a list"),
        ([1, "1"], "twice"),
        ("4..1", "above its min"),
        ("0..1 log", "starts above 0"),
        ("1..5 by 2", "Write a list as"),
        ([[1]], "one number or text"),
        ({"min": 0, "max": float("inf")}, "Enter a number"),
        ({"min": 0, "max": 1, "step": 0}, "more than 0"),
    ],
)
def test_what_is_no_list_or_range_is_refused(domain, words):
    with pytest.raises(Invalid) as refusal:
        read(domain)
    assert words in refusal.value.findings[0].message
    assert refusal.value.findings[0].field.startswith("parameters.X")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(
        st.text(' ab1.,，"[]', min_size=1, max_size=5).map(str.strip).filter(bool), min_size=1, unique=True
    )
)
def test_a_lists_short_form_reads_back_as_the_same_variables(values):
    again = read(read(values).parameters["X"].text).parameters["X"].values
    assert list(map(as_text, again)) == values


def test_a_log_range_is_drawn_evenly_over_its_powers_of_ten():
    drawn = [point["X"] for point in search.draw(read("1e-5..0.1 log"), 400, Random(0))]
    assert all(1e-5 <= value <= 0.1 for value in drawn)
    assert 170 < sum(value < 1e-3 for value in drawn) < 230


def test_a_random_search_repeats_no_point_and_ends_when_all_are_taken():
    assert sorted(point["X"] for point in search.draw(read("1..30"), 50, Random(0))) == list(range(1, 31))


@pytest.mark.parametrize(("goal", "sign"), [("minimize", 1), ("maximize", -1)])
def test_optuna_closes_in_on_the_best_value(goal, sign):
    late_misses = []
    for seed in range(3):
        sweep, trials = read("0.0..10.0", goal=goal, seed=seed), []
        for _round in range(12):
            for point in search.suggest(sweep, 2, trials):
                trials.append(Trial(parameters=point, result="succeeded", score=sign * abs(point["X"] - 7)))
        late_misses += [abs(trial.score) for trial in trials[12:]]
    assert median(late_misses) < 1.25  # Half of what drawing at random gives.
