"""Nodes without machines, on a real API server. Its scheduler places pods, and this module is their kubelet.

A pod runs as soon as it is bound and prints a line every ten seconds, until it is told to end. It answers
the console's sampler with made-up counters.
"""

import asyncio
import base64
import json
import math
import resource
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import IPv4Address
from itertools import count
from pathlib import Path
from typing import Any, Self

import aiohttp
import orjson
import uvloop
from aiohttp import web

from jobs.usage.samples import INTERVAL_SECONDS
from lab.layout import RUN
from tests.harness.cluster import Cluster
from tests.harness.console import Console
from tests.harness.waiting import eventually

MARK = "trainshed.example/simulated"
ALLOCATABLE = {"cpu": "128", "memory": "1024Gi", "pods": "110", "nvidia.com/gpu": "8"}
LINE_SECONDS = 10
CREATING_AT_ONCE = 4
READING = """\
\1index, uuid, utilization.gpu [%], memory.used [MiB], memory.total [MiB], power.draw [W], power.limit [W]
0, GPU-5f1c2d3e, 97, 61000, 81559, 631.95, 700.00
counters devices=,, uptime={seconds:.2f} usage_usec={usage:.0f} nr_periods={periods:.0f} nr_throttled=0 \
throttled_usec=0 quota=800000 period=100000 memory=21474836480 memory_limit=68719476736 inactive_file=1048576
"""
HEARTBEAT_SECONDS = 120  # The lab gives a node five minutes.


def _stamp(seconds: float | None = None, pattern: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    return datetime.fromtimestamp(seconds or time.time(), UTC).strftime(pattern)


def line_of(step: int) -> str:
    return f"step {step} loss {1 / step:.4f}\n" if step else "[trainshed] It is starting.\n"


class SimulatedNodes:
    def __init__(self, cluster: Cluster, how_many: int) -> None:
        self.cluster = cluster
        self.names = [f"{cluster.namespace}-{number:04}" for number in range(how_many)]
        self.running: dict[str, dict] = {}  # The container's status, by pod name.
        self.log_streams = self.usage_streams = self.logs_opened = 0
        self.answers_sampler = True
        self._pods = f"/api/v1/namespaces/{cluster.namespace}/pods"
        self._started: dict[str, float] = {}
        self._ended: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._addresses = (str(IPv4Address("10.250.0.1") + number) for number in count())
        self._tasks: set[asyncio.Task] = set()
        self._loop = uvloop.new_event_loop()

    def __enter__(self) -> Self:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._call(self._start())
        return self

    def __exit__(self, *_exception: object) -> None:
        self._call(self._stop())

    def offer_to(self, console: Console, pool: str) -> None:
        def usable_nodes() -> int:
            return sum(node["usable"] for node in console.api.get(f"pools/{pool}/capacity/").json()["nodes"])

        ours = {"node_selector": {MARK: self.cluster.namespace}, "tolerations": [MARK]}
        console.post(
            "pools/", {"name": pool, "profile": "nvidia", "kubeconfig": self.cluster.kubeconfig} | ours
        )
        eventually(lambda: usable_nodes() == len(self.names), timeout=600, interval=1)

    def end(self, pod: str, exit_code: int = 0) -> None:
        self._call(self._end(pod, exit_code))

    def create(self, pods: list[dict]) -> list[str]:
        """Create pods, and return their UIDs."""
        uids = [""] * len(pods)

        async def create_some(start: int) -> None:
            for index in range(start, len(pods), CREATING_AT_ONCE):
                async with self._api.post(self._pods, json=pods[index], raise_for_status=True) as reply:
                    uids[index] = orjson.loads(await reply.read())["metadata"]["uid"]

        async def create_all() -> None:
            await asyncio.gather(*map(create_some, range(CREATING_AT_ONCE)))

        self._call(create_all())
        return uids

    def lines_printed(self, pod: str) -> int:
        return int((time.time() - self._started[pod]) / LINE_SECONDS) + 1

    def _call(self, work: Coroutine) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _spawn(self, work: Coroutine) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _start(self) -> None:
        config = json.loads(Path(self.cluster.admin_kubeconfig).read_text())
        endpoint, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        authority = base64.b64decode(endpoint["certificate-authority-data"]).decode()
        self._api = aiohttp.ClientSession(
            endpoint["server"],
            headers={"Authorization": f"Bearer {user['token']}"},
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=authority), limit=8),
            timeout=aiohttp.ClientTimeout(),
        )
        port = await self._serve_logs()
        await asyncio.gather(*(self._send("POST", "/api/v1/nodes", self._node(n, port)) for n in self.names))
        self._spawn(self._beat())
        self._spawn(self._watch_pods())

    async def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        for ended in self._ended.values():
            ended.set()
        # One by one, for the API server gives a request only a minute.
        released = {"metadata": {"finalizers": None}}
        await asyncio.gather(*(self._send("PATCH", f"{self._pods}/{pod}", released) for pod in self.running))
        await asyncio.gather(
            *(self._send("DELETE", f"{self._pods}/{pod}?gracePeriodSeconds=0") for pod in self.running)
        )
        await self._send("DELETE", f"/api/v1/nodes?labelSelector={MARK}={self.cluster.namespace}")
        await self._api.close()
        await self._server.cleanup()

    async def _send(self, method: str, path: str, body: Any = None) -> None:
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        async with self._api.request(method, path, json=body, headers={"Content-Type": kind}) as reply:
            assert reply.ok or reply.status == 404, await reply.text()

    def _node(self, name: str, port: int) -> dict:
        labels = {MARK: self.cluster.namespace, "kubernetes.io/hostname": name, "kubernetes.io/arch": "amd64"}
        status = {
            "allocatable": ALLOCATABLE,
            "capacity": ALLOCATABLE,
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        return {
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": [{"key": MARK, "effect": "NoSchedule"}]},
            "status": status | self._ready(),
        }

    def _ready(self) -> dict:
        return {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": _stamp()}]}

    async def _beat(self) -> None:
        while True:
            for name in self.names:
                await asyncio.sleep(HEARTBEAT_SECONDS / len(self.names))
                await self._send("PATCH", f"/api/v1/nodes/{name}/status", {"status": self._ready()})

    async def _watch_pods(self) -> None:
        while True:  # A watch begins with every pod that there is.
            async with self._api.get(f"{self._pods}?watch=true&fieldSelector=spec.nodeName!=") as reply:
                async for line in reply.content:
                    event = orjson.loads(line)
                    if event["type"] in ("ADDED", "MODIFIED"):
                        self._see_to(event["object"])

    def _see_to(self, pod: dict) -> None:
        name, spec = pod["metadata"]["name"], pod["spec"]
        if "deletionTimestamp" in pod["metadata"]:
            self.running.pop(name, None)
            self._ended[name].set()
            self._spawn(self._send("DELETE", f"{self._pods}/{name}?gracePeriodSeconds=0"))
        elif name not in self._started:
            self._started[name] = time.time()
            self._spawn(self._run(name, spec["containers"][0]))
        elif spec.get("activeDeadlineSeconds") == 1:
            self._spawn(self._end(name, 143))

    async def _run(self, pod: str, container: dict) -> None:
        about = {"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0}
        running = about | {"ready": True, "state": {"running": {"startedAt": _stamp()}}}
        status = {"phase": "Running", "podIP": next(self._addresses), "containerStatuses": [running]}
        await self._send("PATCH", f"{self._pods}/{pod}/status", {"status": status})
        self.running[pod] = about

    async def _end(self, pod: str, exit_code: int) -> None:
        if about := self.running.pop(pod, None):
            result = {"exitCode": exit_code, "startedAt": _stamp(self._started[pod]), "finishedAt": _stamp()}
            ended = about | {"ready": False, "state": {"terminated": result}}
            status = {"phase": "Failed" if exit_code else "Succeeded", "containerStatuses": [ended]}
            await self._send("PATCH", f"{self._pods}/{pod}/status", {"status": status})
            self._ended[pod].set()

    async def _serve_logs(self) -> int:
        application = web.Application()
        application.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._log)
        application.router.add_get("/exec/{namespace}/{pod}/{container}", self._exec)
        self._server = web.AppRunner(application, handler_cancellation=True, shutdown_timeout=1)
        await self._server.setup()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(RUN / "server.crt", RUN / "server.key")
        await web.TCPSite(self._server, "127.0.0.1", 0, ssl_context=tls, backlog=2048).start()
        return self._server.addresses[0][1]

    async def _log(self, request: web.Request) -> web.StreamResponse:
        pod, response = request.match_info["pod"], web.StreamResponse()
        await response.prepare(request)
        self.log_streams, self.logs_opened = self.log_streams + 1, self.logs_opened + 1
        since = datetime.fromisoformat(request.query.get("sinceTime", "1970-01-01T00:00:00Z")).timestamp()
        try:
            for step in count(max(0, math.ceil((since - self._started[pod]) / LINE_SECONDS))):
                due = self._started[pod] + step * LINE_SECONDS
                with suppress(TimeoutError):
                    async with asyncio.timeout(due - time.time()):
                        await self._ended[pod].wait()
                if due > time.time() and self._ended[pod].is_set():
                    break
                stamp = _stamp(due, "%Y-%m-%dT%H:%M:%S.%f000Z")
                await response.write(f"{stamp} {line_of(step)}".encode())
        except ConnectionError:
            pass  # The console has stopped.
        finally:
            self.log_streams -= 1
        return response

    async def _exec(self, request: web.Request) -> web.WebSocketResponse:
        pod, socket = request.match_info["pod"], web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        while not self.answers_sampler:
            await asyncio.sleep(1)
        await socket.prepare(request)
        if "-s" not in request.query.getall("command"):
            await socket.send_bytes(b'\3{"status": "Success"}')
            return socket
        self.usage_streams += 1
        try:
            while not (self._ended[pod].is_set() or socket.closed):
                seconds = time.time() - self._started[pod]
                await socket.send_bytes(
                    READING.format(seconds=seconds, usage=6e6 * seconds, periods=10 * seconds).encode()
                )
                with suppress(TimeoutError):
                    await socket.receive(timeout=INTERVAL_SECONDS)
        except ConnectionError:
            pass  # The console has stopped.
        finally:
            self.usage_streams -= 1
        return socket
