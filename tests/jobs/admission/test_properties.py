"""What holds in every pass of the scheduler, over random workloads."""

import math
from collections import Counter
from functools import partial
from random import Random

import pytest

from benchmarks.cluster_model import (
    GPU,
    MIN_RUN,
    PER_NODE,
    POOL,
    Model,
    Run,
    cards_of,
    make_pool,
    scheduler,
    shape,
)
from jobs.admission.scheduler import Request, Share, Terms
from pools.quota import Quota

NODES, TEAMS, QUOTA, MEMBER_LIMIT, GRACE = 6, 3, 16, 32, 30
SIZES = [(1, 1)] * 6 + [(1, 2), (1, 3), (1, 4), (1, 8), (2, 4), (2, 8), (5, 2)]
SEEDS = pytest.mark.parametrize("seed", range(8))


def workload(seed, quota=QUOTA, preemptible=0.6, limited=0.5, priorities=(0, 0, 0, 1), **pool):
    random, runs = Random(seed), {}
    for number in range(120):
        seconds, team = random.choice([100, 400, 1000, 5000]) * random.uniform(1, 2), random.randrange(TEAMS)
        limit = math.ceil(seconds * random.uniform(1, 2)) if random.random() < limited else None
        request = Request(
            job=str(number),
            workspace=team,
            owner=2 * team + random.randrange(2),
            shape=shape(*random.choice(SIZES)),
            priority=random.choice(priorities),
            since=random.uniform(0, 12_000),
            terms=Terms(random.random() < preemptible, limit, GRACE),
        )
        runs[request.job] = Run(request, seconds)
    shares = dict.fromkeys(range(TEAMS), Share(Quota(quota), Quota(MEMBER_LIMIT)))
    return Model(make_pool(NODES, shares, **pool), runs)


def play(model, check):
    model.play(partial(scheduler, check=check))
    assert not model.waiting, "a job starved"


def fits(request, jobs):
    """Return whether it fits the nodes beside those jobs."""
    held, group = Counter(), request.shape.demands[POOL].groups[0]
    for job in jobs:
        held.update({node: each[GPU] for node, each in job.on_nodes.items()})
    return sum((PER_NODE - held[f"n{at}"]) // group.requests[GPU] for at in range(NODES)) >= group.count


def within_limits(requests, quota=QUOTA):
    firm, members = Counter(), Counter()
    for request in requests:
        firm[request.workspace] += 0 if request.terms.preemptible else cards_of(request)
        members[request.owner] += cards_of(request)
    return max(firm.values(), default=0) <= quota and max(members.values(), default=0) <= MEMBER_LIMIT


@SEEDS
@pytest.mark.parametrize("by_priority", [False, True])
def test_capacity_limits_and_the_rules_of_preemption_hold(seed, by_priority):
    model, displaced = workload(seed, preempts_by_priority=by_priority), set()

    def check(snapshot, decisions):  # The model itself refuses a start for which a node lacks room.
        assert within_limits(each.request for each in [*snapshot.admitted, *decisions.starts])
        for victim, taker, _why in decisions.preemptions:
            outranked = by_priority and taker.priority > victim.request.priority
            assert victim.request.terms.preemptible or outranked
            assert model.now >= victim.since + MIN_RUN
            assert (victim.request.job, taker.job) not in displaced
            displaced.add((taker.job, victim.request.job))

    play(model, check)
    assert displaced


@SEEDS
def test_victims_make_the_whole_job_fit_and_each_is_needed(seed):
    model, seen = workload(seed), []

    def check(snapshot, decisions):
        if decisions.preemptions and not decisions.starts:
            taker = decisions.preemptions[0].by
            victims = [each.victim for each in decisions.preemptions if each.by is taker]
            stay = [job for job in snapshot.admitted if not job.leaving and job not in victims]

            def starts_beside(jobs):
                return fits(taker, jobs) and within_limits([taker, *(job.request for job in jobs)])

            assert starts_beside(stay)
            if next(iter(decisions.reservations)) == taker.job:  # Otherwise some room is another's.
                assert not any(starts_beside([*stay, spared]) for spared in victims)
                seen.append(taker)

    play(model, check)
    assert seen


@SEEDS
def test_a_guarantee_can_be_taken_back(seed):
    """The first job, if within its quota, never waits for borrowers that have had their minimum run."""
    model, seen = workload(seed, priorities=(0,)), []

    def check(snapshot, decisions):
        first, kept, held = decisions.order[0], [], Counter()
        for job in sorted(snapshot.admitted, key=lambda job: (job.request.terms.preemptible, job.since)):
            team, cards = job.request.workspace, cards_of(job.request)
            borrows = job.request.terms.preemptible and held[team] + cards > QUOTA
            if not job.leaving:
                held[team] += 0 if borrows else cards
                protected = model.now < job.since + MIN_RUN or job.request.job in first.preempted_by
                if not borrows or team == first.workspace or protected:
                    kept.append(job)
        own = [job.request for job in snapshot.admitted if job.request.workspace == first.workspace]
        within_quota = sum(map(cards_of, [first, *own])) <= QUOTA
        if within_quota and fits(first, kept) and first.job in decisions.waits:
            reservation = decisions.reservations[first.job]
            assert reservation.start_by <= model.now + GRACE
            seen.append(first)

    play(model, check)
    assert seen


@SEEDS
@pytest.mark.parametrize("preemptible", [0, 0.5])
def test_backfill_never_delays_the_reserved_job(seed, preemptible):
    model = workload(seed, quota=None, preemptible=preemptible, limited=1, priorities=(0,))
    promised, passed = {}, []

    def check(_snapshot, decisions):
        first = decisions.order[0].job
        for job in promised.keys() - {first}:  # It lost its place to the fair order, or has started.
            del promised[job]
        if first in decisions.reservations:
            promised.setdefault(first, decisions.reservations[first].start_by)
            passed.extend(decisions.starts)
            # Jobs that end are expected a grace time before they are gone.
            assert model.now <= promised[first] + GRACE
            assert decisions.reservations[first].start_by <= promised[first] + GRACE

    play(model, check)
    assert passed
