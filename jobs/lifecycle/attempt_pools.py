"""Observes an attempt's pools and acts in them. One that does not answer holds up no other."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from http import HTTPStatus

from django.conf import settings

from core.languages import in_every_language
from core.resilience import logging_errors
from jobs.files.origins import code_secrets
from jobs.lifecycle.actions import Action, Verb
from jobs.lifecycle.decide import Clock, Observation
from jobs.lifecycle.drivers import driver_of
from jobs.lifecycle.drivers.base import Driver
from jobs.lifecycle.drivers.kubernetes import TIMEOUT_SECONDS
from jobs.lifecycle.drivers.status import PoolStatus, update_instance
from jobs.lifecycle.hangs import HangWatch, look_after_timeout
from jobs.lifecycle.replacement import deletable
from jobs.lifecycle.scalars import read_final_scalars
from jobs.lifecycle.silence import silent_since
from jobs.lifecycle.unit_of_work import UnitOfWork
from jobs.logs.masking import Masker
from jobs.models import Attempt, Event, InstanceState, Phase, Step, Why, because
from jobs.models.secrets import job_key, secrets_given
from jobs.planning import KINDS, Invalid, JobSpec, ResolvedSpec, make_plan
from jobs.planning.render.ascend import rank_table
from jobs.planning.render.labels import HALT
from pools.buckets import BucketUnreachable
from pools.kube import ClusterError, KubeClient, Refused
from pools.models import Pool
from pools.namespaces import health

logger = logging.getLogger(__name__)

RETRY_SECONDS = 3
LOCKED_OUT_RECHECK_SECONDS = REFUSED_RECHECK_SECONDS = 15
OUTAGE_RECHECK_SECONDS = 300  # The watcher enqueues the job when the pool is back.


class AttemptPools:
    def __init__(self, attempt: Attempt, clock: Clock, work: UnitOfWork) -> None:
        self.job, self.attempt, self.clock, self.work = attempt.job, attempt, clock, work
        self.plan = make_plan(ResolvedSpec.model_validate(attempt.resolved))
        self.observed = Observation(
            self.plan,
            attempt,
            list(attempt.instances.all()),
            clock,
            stop_requested=bool(self.job.stop_requested_at),
            pool_grace_seconds=settings.POOL_GRACE_SECONDS,
        )
        work.track(self.observed.instances)
        self.names = [name for name in self.plan.resolved.pools if not attempt.step_at(name, Step.DELETED)]
        self.pools = {pool.name: pool for pool in Pool.objects.filter(name__in=self.names)}
        self.drivers: dict[str, Driver] = {}  # Of the pools that have answered.

    def observe(self) -> Observation:
        """Bring the instances up to date. Actions add what they find out to the same observation."""
        attempt, observed = self.attempt, self.observed
        for name in self.names:
            if name not in self.pools:  # Deleted, and with it the means to reach what ran there.
                self._note_lost(name)
            elif self.pools[name].reachable:
                with self._retrying_later(name):
                    self._observe_pool(self.pools[name])
            else:
                self.clock.wake_in(OUTAGE_RECHECK_SECONDS)
        observed.returned = sorted(attempt.unreachable.keys() & observed.pools.keys())
        for name in observed.returned:
            self.work.note(because(Why.POOL_BACK, pool=name))
        attempt.unreachable = {
            name: attempt.unreachable.get(name, self.clock.now.isoformat())
            for name in self.names
            if name not in observed.pools
        }
        if self.plan.tests_nodes:
            observed.node_tests = list(attempt.node_tests.select_related("pool"))
        if attempt.phase == Phase.STARTING:
            observed.warnings = self._warnings()
        elif attempt.phase == Phase.RUNNING and not observed.returned:
            with logging_errors("Job %s cannot be looked into", self.job.pk):  # That must not hold it up.
                self._look_inside()
        return observed

    def act(self, actions: list[Action]) -> None:
        for verb, name in actions:
            if verb is Verb.READ_SCALARS:  # Its pods may be gone, and with them the driver.
                if warning := read_final_scalars(self.observed, name):
                    self.work.note(warning)
                continue
            with self._retrying_later(name):
                self._act(verb, name, self.drivers[name])

    def remove_finalizers(self) -> None:
        """Let the pods be deleted whose results are saved."""
        for name, driver in self.drivers.items():
            with self._retrying_later(name):
                driver.remove_finalizers()

    def _look_inside(self) -> None:
        observed, drivers = self.observed, list(self.drivers.values())
        if observed.to_replace or observed.awaited_replacements:
            return  # The program may well wait for them.
        if any(each.state == InstanceState.FAILED for each in observed.instances):
            look_after_timeout(observed, drivers)
        elif not (observed.stop_requested or self.attempt.unreachable or observed.awaits_node_tests):
            observed.silent_since = silent_since(observed, drivers)
            if observed.silent_since:
                observed.hang = HangWatch(observed, drivers).check(observed.silent_since)

    def _observe_pool(self, pool: Pool) -> None:
        driver = driver_of(pool)(pool, self.plan, self.observed.instances_in(pool.name))
        try:
            self._update(pool.name, driver.observe())
        except Refused as error:
            namespace = self.plan.resolved.pools[pool.name].namespace
            if namespace == pool.namespace or error.status != HTTPStatus.FORBIDDEN:
                raise
            self._note_locked_out(pool, namespace)
        else:
            self.drivers[pool.name] = driver

    def _note_locked_out(self, pool: Pool, namespace: str) -> None:
        """Wait for the rights to come back, unless nothing is left to wait for, or nobody will mend them."""
        found = health.existence(KubeClient(pool, TIMEOUT_SECONDS, namespace=namespace))
        holds_nothing = not self.attempt.allocations.filter(pool=pool, released_at=None).exists()
        if found == "missing" or (holds_nothing and not pool.grants.filter(namespace=namespace).exists()):
            self._note_lost(pool.name)
        else:
            message = health.describe(namespace, found)
            self.observed.outages[pool.name] = because(Why.LOCKED_OUT, pool=pool.name, message=message)
            self.clock.wake_in(LOCKED_OUT_RECHECK_SECONDS)

    def _note_lost(self, name: str) -> None:
        self.observed.lost.add(name)
        self._update(name, PoolStatus(abandoned=True))
        self.attempt.take_step(name, Step.CREATED, self.clock.now)

    def _warnings(self) -> dict[str, str]:
        if not any(each.why.code is Why.PREPARING for each in self.observed.instances):
            return {}
        events = self.job.events.filter(source=Event.Source.KUBERNETES, warning=True)
        return {each.subject: each.reason for each in events.exclude(title="FailedScheduling")}

    def _act(self, verb: Verb, name: str, driver: Driver) -> None:
        match verb:
            case Verb.CREATE:
                self._create(name)
            case Verb.SHARE_COMMIT:
                driver.share_commit(self.job.commits[name])
            case Verb.OPEN_BARRIER:
                self._open_barrier(name, driver)
            case Verb.DELETE_LOST:
                for lost, force in deletable(self.observed, name).items():
                    driver.delete_instance(lost, force)
                self._update(name, driver.observe())
            case Verb.CREATE_REPLACEMENTS:
                self._create_replacements(name, driver)
            case Verb.STOP_COMMANDS:
                driver.set_barrier(HALT)
            case Verb.STOP_CONTAINERS | Verb.KILL_CONTAINERS:
                driver.stop_containers(overdue=verb is Verb.KILL_CONTAINERS)
                self.attempt.take_step(name, Step.STOP_REQUESTED, self.clock.now)
            case Verb.DELETE:
                driver.delete(force=False)
                self.attempt.take_step(name, Step.DELETE_REQUESTED, self.clock.now)
                self._update(name, driver.observe())
            case Verb.FORCE_DELETE:
                driver.delete(force=True)
                self._update(name, PoolStatus())

    def _create(self, name: str) -> None:
        """Create the instances whose UID was never seen, so that a deleted one does not come back."""
        if any(status.refusal or status.quota_full for status in self.observed.pools.values()):
            return
        missing = [
            self.plan.instances[each.rank] for each in self.observed.instances_in(name) if not each.uid
        ]
        try:
            status = self.drivers[name].create(missing, self._secrets(name))
        except BucketUnreachable as failure:
            note = in_every_language(failure.message)
            status = replace(self.observed.pools[name], note=note, incomplete=True, queued=False)
        except Invalid as invalid:
            why = because(Why.INVALID, message=invalid.findings[0].message)
            status = replace(self.observed.pools[name], refusal=why)
        self._update(name, status)
        if status.incomplete:
            self.clock.wake_in(RETRY_SECONDS)
        elif not (status.refusal or status.quota_full):
            self.attempt.take_step(name, Step.CREATED, self.clock.now)
            if status.warning:
                self.work.note(status.warning)

    def _create_replacements(self, name: str, driver: Driver) -> None:
        """Create those that are due. A refusal is shown, and tried again until the deadline."""
        missing = [each for each in self.observed.awaited_replacements if each.pool == name and not each.uid]
        self._update(name, driver.create_replacements([self.plan.instances[each.rank] for each in missing]))
        for each in (each for each in missing if not each.uid):
            each.why = because(Why.POOL_SAYS, pool=name, message=self.observed.pools[name].note)
            self.clock.wake_in(REFUSED_RECHECK_SECONDS)

    def _secrets(self, name: str) -> dict[str, str]:
        """Return what goes into the attempt's Secrets in a pool. Raises `Invalid` or `BucketUnreachable`."""
        job, shared = self.job, (self.attempt.secrets or {}).get(name, {})
        key = {self.plan.key_variable: job_key(job)}
        return shared | code_secrets(job, self.pools[name]) | job.secrets | key

    def _open_barrier(self, name: str, driver: Driver) -> None:
        """Let the commands begin, once the pool admits the instances of the others."""
        if self.plan.resolved.cross_pool:
            driver.admit_peers(self._addresses_outside(name))
        try:
            if self.plan.needs_addresses:
                addresses = [each.address for each in self.observed.instances]
                driver.share_addresses(KINDS[self.plan.spec.kind].address_script(self.plan, addresses))
            if self.plan.has_rank_table:
                driver.share_rank_table(self._rank_table())
            driver.set_barrier(self.observed.instances[self.plan.leader.rank].address)
        except Refused as error:
            if error.status == HTTPStatus.FORBIDDEN:  # The commands would wait at the barrier for ever.
                why = because(Why.REFUSED, pool=name, message=error.message)
                self.observed.pools[name] = replace(self.observed.pools[name], refusal=why)
            raise

    def _rank_table(self) -> str:
        statuses = self.observed.pools.values()
        devices = {name: seen.devices for status in statuses for name, seen in status.instances.items()}
        return rank_table(self.plan, devices, {each.name: each.address for each in self.observed.instances})

    def _addresses_outside(self, name: str) -> list[str]:
        """Return those of the other pools' pods, and of their nodes, as some network plugins rewrite them."""
        others = (status for pool, status in self.observed.pools.items() if pool != name)
        nodes = [seen.node_address for status in others for seen in status.instances.values()]
        pods = [each.address for each in self.observed.instances if each.pool != name]
        return [address for address in (*pods, *nodes) if address]

    def _update(self, name: str, status: PoolStatus) -> None:
        # The lambda keeps the secrets from being decrypted unless there is a message.
        self.observed.pools[name] = status = status.masked(lambda text: self._masker.mask_message(text))
        for instance in self.observed.instances_in(name):
            update_instance(instance, status, self.attempt, self.clock.now)
        for seen in status.instances.values():
            if seen.commit and name not in self.job.commits:
                sharing = JobSpec.model_validate(self.job.spec).pools_sharing_commit(name)
                self.job.commits = dict.fromkeys(sharing, seen.commit) | self.job.commits
            if seen.found_event_files:
                self.attempt.take_step(name, Step.EVENT_FILES_SEEN, self.clock.now)
            if seen.unsure:
                self.clock.wake_in(RETRY_SECONDS)
        # No watch tells of an operator's conditions, or of a queue's.
        if status.queued or (self.plan.operator and not self.attempt.started_at):
            self.clock.wake_in(RETRY_SECONDS * (5 if status.instances else 1))

    @cached_property
    def _masker(self) -> Masker:
        return Masker(secrets_given(self.attempt))

    @contextmanager
    def _retrying_later(self, name: str) -> Iterator[None]:
        try:
            yield
        except ClusterError as error:
            logger.warning("Job %s, pool %s: %s", self.job.pk, name, error)
            self.clock.wake_in(RETRY_SECONDS)
