"""All of an attempt's pools at once. One that does not answer is noted, and holds up no other."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from http import HTTPStatus

from jobs.files.commits import pools_sharing
from jobs.findings import Invalid
from jobs.launch import secret_values
from jobs.lifecycle.decide import KILL_MARGIN_SECONDS, Facts
from jobs.lifecycle.driver import Driver
from jobs.lifecycle.kubernetes import KubernetesDriver
from jobs.lifecycle.local import LocalDriver
from jobs.lifecycle.sighting import PoolView, absorb
from jobs.models import Instance, Job
from jobs.plan import InstancePlan
from jobs.reasons import because
from jobs.render.labels import HALT
from jobs.states import InstanceState, Step
from pools.kube import ClusterError, Refused
from pools.models import Pool

logger = logging.getLogger(__name__)

RETRY_SECONDS = 3
OUTAGE_RECHECK_SECONDS = 60  # The watcher kicks the job as soon as the pool is back.
LOG_WAIT_SECONDS = 300
FORCE_DELETE_SECONDS = 30


class Fleet:
    def __init__(self, job: Job, facts: Facts) -> None:
        self.job, self.facts = job, facts
        self.plan, self.attempt, self.clock = facts.plan, facts.attempt, facts.clock
        self.names = [name for name in self.plan.launch.pools if not self.attempt.step_at(name, Step.CLEARED)]
        self.drivers: dict[str, Driver] = {}  # Of the pools that have answered.

    def observe(self) -> None:
        pools = {pool.name: pool for pool in Pool.objects.filter(name__in=self.names)}
        for name in self.names:
            if name not in pools:  # Deleted, and with it the means to reach what ran there.
                self._take_in(name, PoolView(abandoned=True))
                self.attempt.take_step(name, Step.CREATED, self.clock.now)
            elif pools[name].reachable:
                with self._trying(name):
                    driver = self._driver(pools[name])
                    self._take_in(name, driver.observe())
                    self.drivers[name] = driver
            else:
                self.clock.wake_in(OUTAGE_RECHECK_SECONDS)
        self.attempt.unreachable = {
            name: self.attempt.unreachable.get(name, self.clock.now.isoformat())
            for name in self.names
            if name not in self.facts.views
        }

    def create_missing(self) -> None:
        """Only instances whose UID was never seen, so one that was deleted does not come back."""
        if len(self.drivers) < len(self.names) or any(each.ended for each in self.facts.instances):
            return
        for name, driver in self.drivers.items():
            if self.attempt.step_at(name, Step.CREATED):
                continue
            missing = [self.plan.instances[each.rank] for each in self.instances_in(name) if not each.uid]
            with self._trying(name):
                view = self._create(name, driver, missing)
                self._take_in(name, view)
                if view.refusal:
                    return
                if view.note:
                    self.clock.wake_in(RETRY_SECONDS)
                else:
                    self.attempt.take_step(name, Step.CREATED, self.clock.now)

    def steer(self) -> None:
        """Have each pool do what the attempt, as just saved, calls for."""
        for name, driver in self.drivers.items():
            with self._trying(name):
                if self.attempt.closed_at:
                    self._close(name, driver)
                elif self.attempt.halted_at:
                    driver.set_gate(HALT)
                else:
                    self._lead(name, driver)
        if self.attempt.closed_at:
            for name in self.facts.views.keys() - self.drivers.keys():
                self.attempt.take_step(name, Step.CLEARED, self.clock.now)

    def instances_in(self, pool: str) -> list[Instance]:
        return [each for each in self.facts.instances if each.pool == pool]

    def _driver(self, pool: Pool) -> Driver:
        if pool.local:
            return LocalDriver(pool.name, self.plan)
        return KubernetesDriver(pool, self.plan, self.instances_in(pool.name))

    def _create(self, name: str, driver: Driver, instances: list[InstancePlan]) -> PoolView:
        try:
            secrets = secret_values(self.job, name)
        except Invalid as invalid:
            why = because("invalid", message=invalid.findings[0].message)
            return replace(self.facts.views[name], refusal=why)
        return driver.create(instances, secrets)

    def _take_in(self, name: str, view: PoolView) -> None:
        self.facts.views[name] = view
        for instance in self.instances_in(name):
            absorb(instance, view, self.attempt, self.clock.now)
        for seen in view.sightings.values():
            if seen.commit and name not in self.job.commits:
                sharing = pools_sharing(self.plan.spec, name)
                self.job.commits = dict.fromkeys(sharing, seen.commit) | self.job.commits
            if seen.unsure:
                self.clock.wake_in(RETRY_SECONDS)
        # No watch tells of an operator's conditions, or of a queue's.
        if view.queued or (self.plan.operator and not self.attempt.started_at):
            self.clock.wake_in(RETRY_SECONDS * (5 if view.sightings else 1))

    def _lead(self, name: str, driver: Driver) -> None:
        waiting = any(each.state == InstanceState.PENDING for each in self.instances_in(name))
        if waiting and name in self.job.commits:
            driver.share_commit(self.job.commits[name])
        address = self.facts.instances[self.plan.leader.rank].address
        if self.plan.gated and self.attempt.started_at and address:
            try:
                driver.set_gate(address)
            except Refused as error:
                if error.status == HTTPStatus.FORBIDDEN:  # The commands would wait at the gate for ever.
                    why = because("refused", pool=name, message=error.message)
                    self.facts.views[name] = replace(self.facts.views[name], refusal=why)
                raise

    def _close(self, name: str, driver: Driver) -> None:
        attempt, clock, instances = self.attempt, self.clock, self.instances_in(name)
        grace = self.plan.spec.stop_grace_seconds
        if not attempt.step_at(name, Step.DOWN):
            driver.close(overdue=clock.passed(attempt.step_at(name, Step.CLOSED), grace))
            attempt.take_step(name, Step.CLOSED, clock.now)
            closed_at, alive = attempt.step_at(name, Step.CLOSED), any(each.alive for each in instances)
            limits = (grace, grace + KILL_MARGIN_SECONDS)
            if alive and not all(clock.passed(closed_at, limit) for limit in limits):
                return
            attempt.take_step(name, Step.DOWN, clock.now)

        if not attempt.step_at(name, Step.DELETED):
            unread = any(_has_log(each) and not each.logs_drained for each in instances)
            if unread and not clock.passed(attempt.step_at(name, Step.DOWN), LOG_WAIT_SECONDS):
                return
            driver.delete(force=False)
            attempt.take_step(name, Step.DELETED, clock.now)
            self._take_in(name, driver.observe())

        if self.facts.views[name].sightings:
            if not clock.passed(attempt.step_at(name, Step.DELETED), FORCE_DELETE_SECONDS):
                return
            driver.delete(force=True)  # A lost node never confirms a deletion.
            self._take_in(name, PoolView())
        attempt.take_step(name, Step.CLEARED, clock.now)

    @contextmanager
    def _trying(self, name: str) -> Iterator[None]:
        try:
            yield
        except ClusterError as error:
            logger.warning("Job %s, pool %s: %s", self.job.pk, name, error)
            self.clock.wake_in(RETRY_SECONDS)


def _has_log(instance: Instance) -> bool:
    """One that can be read. A container that outlives its grace time is on a node that does not answer."""
    ran = bool(instance.started_at) or instance.reason_code == "fetch_failed"
    return ran and not instance.alive and instance.reason_code != "node_lost"
