"""How the console gets at a task's output on a volume: in a running instance, or else in a reader pod."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import PurePosixPath

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from jobs.files.container_shell import ContainerShell
from jobs.files.folders import NoSuchFile, Unreadable, joined
from jobs.files.pod_folder import Mounted, PodFolder, prepare
from jobs.files.reader_pods import running_reader
from jobs.models import Instance, Job
from jobs.planning import KINDS, Plan, ResolvedSpec, make_plan
from jobs.planning.render import labels, reader
from jobs.planning.render.files import as_instance
from jobs.planning.render.storage import is_link, linked_folder, output_dir, output_mount, output_name
from jobs.planning.spec import Location
from pools.installation import installation_id
from pools.kube import AsyncKubeClient, ClusterError, KubeClient
from pools.limits import default_limits
from pools.models import Pool
from pools.snapshot import PoolSnapshot, StorageSnapshot


@dataclass
class Volume:
    job: Job
    resolved: ResolvedSpec
    pool: Pool
    place: Location
    chosen_node: str
    wait: float | None  # For a reader pod to start. With None, none is started.

    def folder(self) -> PodFolder:
        return PodFolder(self._connect, output_dir(self._plan, self.pool.name))

    @cached_property
    def nodes(self) -> list[str]:
        """For a host folder, the nodes that may each have files of their own. The likeliest comes first."""
        if self._storage.type != "host":
            return []
        idle = {each.rank for each in self._plan.instances if each.coordinates}
        found = self._started.values_list("attempt__created_at", "rank", "node")
        ordered = sorted(found, key=lambda each: (-each[0].timestamp(), each[1] in idle, each[1]))
        return list(dict.fromkeys(node for _created_at, _rank, node in ordered if node))

    @property
    def node(self) -> str:
        return self.chosen_node if self.chosen_node in self.nodes else next(iter(self.nodes), "")

    @property
    def _storage(self) -> StorageSnapshot:
        return self.resolved.pools[self.pool.name].storage[self.place.storage]

    @cached_property
    def _plan(self) -> Plan:
        return make_plan(self.resolved)

    @property
    def _started(self) -> QuerySet[Instance]:
        jobs = {self.job.pk, output_name(self.resolved)}
        return Instance.objects.filter(attempt__job__in=jobs, pool=self.pool.name).exclude(started_at=None)

    def _connect(self) -> Mounted:
        if not (self._started.exists() or self.resolved.spec.continues):
            raise NoSuchFile
        if not self.pool.reachable:
            raise Unreadable(_("The pool %(pool)s cannot be reached now.") % {"pool": self.pool.name})
        alive = self._started.filter(attempt__job=self.job, attempt__number=self.resolved.attempt, alive=True)
        if instance := (alive.filter(node=self.node) if self.node else alive).first():
            with suppress(ClusterError, Unreadable):  # It may have just ended, or its image be too bare.
                return self._enter_instance(instance.name)
        with suppress(ClusterError):  # It may have just ended, too.
            return self._enter_reader()
        return self._enter_reader()

    def _enter_instance(self, name: str) -> Mounted:
        used, task = self.resolved.pools[self.pool.name], self.resolved.spec.task_in(self.pool.name)
        mount = output_mount(used, task)
        assert mount
        path = PurePosixPath(self.place.path, output_name(self.resolved))
        if is_link(used, mount):
            top = linked_folder(used, mount)
        else:
            top, path = mount.path, path.relative_to(mount.sub_path)
        cluster = AsyncKubeClient(self.pool, namespace=used.namespace)
        as_run_user = as_instance(*KINDS[self.resolved.spec.kind].as_run_user)
        shell = ContainerShell(cluster, name, labels.container(self._plan), as_run_user)
        return Mounted(prepare(shell), top, str(path))

    def _enter_reader(self) -> Mounted:
        settings, task = self._settings_for_reader(), self.resolved.spec.task_in(self.pool.name)
        arch = self.resolved.placement(self.pool.name).arch
        render = partial(reader.reader_pod, settings, task, installation_id(), node=self.node, arch=arch)
        cluster = KubeClient(self.pool, namespace=settings.namespace)
        name = running_reader(cluster, self._storage.claim, render, self.wait)
        shell = ContainerShell(
            AsyncKubeClient(self.pool, namespace=settings.namespace), name, reader.CONTAINER, reader.ENTER
        )
        return Mounted(prepare(shell), reader.MOUNT, joined(self.place.path, output_name(self.resolved)))

    def _settings_for_reader(self) -> PoolSnapshot:
        """Return today's settings, but with the folder that the workspace had then."""
        now, used = self.pool.snapshot(self.job.workspace), self._storage
        if used.claim and now.namespace != self.resolved.pools[self.pool.name].namespace:
            raise Unreadable(_("The volume claim is in a namespace that the workspace no longer has."))
        # A job's image is not to be trusted with more than the workspace may mount today.
        granted = now.storage.get(used.name)
        if not (granted and (now.tools_image or PurePosixPath(used.folder).is_relative_to(granted.folder))):
            raise Unreadable(
                _("The workspace's folder has changed. Reading the earlier one needs a tools image.")
            )
        limits = default_limits(self.pool, None, now.namespace)
        return now.model_copy(update={"storage": {used.name: used}, "limits": limits})
