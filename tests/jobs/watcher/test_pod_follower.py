"""The follower against a scripted kubelet: each connection plays the next script."""

import asyncio
import random
from datetime import UTC, datetime
from itertools import pairwise
from unittest.mock import AsyncMock

import pytest

from jobs.logs.store import EVERYTHING, Log, LogCheckpoint, Source, attempt_dir
from jobs.planning.plan import new_job_id
from jobs.planning.render.labels import BARRIER, GATED
from jobs.watcher.collector import container
from jobs.watcher.collector.kubelet import StreamDecoder
from jobs.watcher.collector.pod import MAX_REFUSALS, PodFollower
from jobs.watcher.collector.splitter import GAP_NOTE, MAX_LINE_BYTES
from pools.kube import Refused, Unreachable
from tests.jobs.logs.helpers import NOON, SECOND, open_log, stored

CUT = Unreachable("The connection failed.")
STALL = object()


def stamped(seconds, text):
    time = NOON + round(seconds * SECOND)
    return (
        f"{datetime.fromtimestamp(time // SECOND, UTC):%Y-%m-%dT%H:%M:%S}.{time % SECOND:09}Z ".encode()
        + text
    )


HELLO = stamped(0, b"[trainshed] Starting.\n")


def pod(state, init=()):
    statuses = [{"name": name, "state": {state: {"startedAt": "then"}}} for name in (*init, "main")]
    return {
        "metadata": {"name": "pod", "uid": "uid"},
        "spec": {"initContainers": [{"name": name} for name in init], "containers": [{"name": "main"}]},
        "status": {"containerStatuses": statuses},
    }


class Kubelet:
    def __init__(self, monkeypatch):
        monkeypatch.setattr("jobs.watcher.collector.pod.RETRY_SECONDS", (0, 0))
        self.job_id = new_job_id()
        self.directory = attempt_dir(self.job_id, 1)
        self.asked, self.scripts, self.current_files = [], [], []

    async def play(self, *scripts, init=(), secrets=()):
        """The container runs until the last script starts."""
        self.scripts, self.init = list(scripts), init
        self.follower = PodFollower(lambda: self, "pod")
        self.follower.update(pod("running" if len(scripts) > 1 and not init else "terminated", init))
        async with asyncio.timeout(30), open_log(self.job_id, *secrets) as log:
            await self.follower.follow(log, 0)
        assert not self.scripts
        return stored(self.directory)

    async def follow_log(self, _pod, name, since):
        if since is None and self.asked and self.current_files:
            script = self.current_files.pop(0)
        else:
            self.asked.append((name, since))
            script = self.scripts.pop(0)
            if len(self.scripts) == 1:
                self.follower.update(pod("terminated", self.init))
        for step in script:
            if isinstance(step, Exception):
                raise step
            if step is STALL:
                await asyncio.Event().wait()
            yield await step() if callable(step) else step


@pytest.fixture
def kubelet(monkeypatch):
    return Kubelet(monkeypatch)


async def test_five_identical_lines_cut_after_the_third_are_five(kubelet):
    same = stamped(5.5, b"same\n")

    assert await kubelet.play([HELLO, same * 3, CUT], [same * 5]) == b"same\n" * 5
    assert kubelet.asked == [("main", None), ("main", "2026-01-01T12:00:04Z")]


async def test_a_new_collector_goes_on_from_what_is_stored(kubelet):
    same = stamped(0.5, b"same\n")
    await kubelet.play([HELLO, same * 3])

    assert await kubelet.play([HELLO, same * 5, stamped(1, b"end\n")]) == b"same\n" * 5 + b"end\n"


async def test_times_that_step_back_lose_no_line(kubelet):
    lines = [stamped(1.2, b"a\n"), stamped(1.1, b"b\n"), stamped(0.9, b"c\n"), stamped(1.3, b"d\n")]

    assert await kubelet.play([HELLO, *lines[:2], CUT], [HELLO, *lines]) == b"a\nb\nc\nd\n"


@pytest.mark.parametrize("seed", range(12))
async def test_any_cuts_and_chunks_give_the_same_bytes(kubelet, seed):
    chance = random.Random(seed)
    choices = [
        "损失\n".encode(),
        b"caf\xe9\n",
        b"\0\n",
        b"\n",
        b"10%\r50%\r100%\n",
        "长".encode() * 50_000 + b"\n",
    ]
    texts = chance.choices(choices, [9, 9, 9, 9, 9, 1], k=60)
    whole = HELLO + b"".join(stamped(1 + index // 3 / 100, text) for index, text in enumerate(texts))

    def chunks(length):
        edges = sorted({0, length, *(chance.randrange(length) for _ in range(40))})
        return [whole[start:stop] for start, stop in pairwise(edges)]

    cuts = [[*chunks(chance.randrange(1, len(whole))), CUT] for _ in range(4)]
    assert await kubelet.play(*cuts, chunks(len(whole))) == b"".join(texts)


async def test_two_megabytes_without_a_newline_are_stored_as_they_come(kubelet):
    async def check_progress():
        assert len(stored(kubelet.directory)) > 1_000_000
        return b"!"

    text = await kubelet.play([HELLO, stamped(1, b""), *["好".encode() * 5000] * 140, check_progress])

    assert text == "好".encode() * 700_000 + b"!"
    for line in Log(kubelet.directory).lines():
        assert len(line.text.decode()) <= len(line.text) <= MAX_LINE_BYTES


async def test_reading_goes_on_after_a_rotation_that_splits_a_line(kubelet):
    old = [HELLO, stamped(1, b"one\n"), stamped(2, b"tw")]
    new = [stamped(1.9, b"o\n"), stamped(3, b"three\n")]

    assert await kubelet.play(old, new, new) == b"one\ntwo\nthree\n"


async def test_a_rotation_during_an_outage_is_marked(kubelet):
    text = await kubelet.play([HELLO, stamped(1, b"one\n"), CUT], [CUT], [stamped(60, b"much later\n")])

    assert text == b"one\n" + GAP_NOTE + b"much later\n"


async def test_a_head_that_was_rotated_away_is_marked(kubelet):
    assert await kubelet.play([stamped(60, b"much later\n")]) == GAP_NOTE + b"much later\n"


@pytest.mark.parametrize(("state", "annotations"), [("running", {BARRIER: "10.0.0.1"}), ("terminated", {})])
async def test_a_pod_at_its_barrier_is_read_only_once_it_passes_or_ends(
    kubelet, eventually, state, annotations
):
    def has_barrier(state, annotations):
        made = pod(state)
        made["spec"]["containers"][0]["env"] = [{"name": GATED, "value": "2"}]
        made["metadata"]["annotations"] = annotations
        return made

    kubelet.scripts, follower = [[HELLO, STALL]], PodFollower(lambda: kubelet, "pod")
    follower.update(has_barrier("running", {}))
    async with open_log(kubelet.job_id) as log:
        following = asyncio.create_task(follower.follow(log, 0))
        await asyncio.sleep(0.05)
        assert not kubelet.asked
        follower.update(has_barrier(state, annotations))
        await asyncio.to_thread(eventually, lambda: kubelet.asked, 10, 0.01)
        following.cancel()
        await asyncio.wait([following])


async def test_a_pod_that_goes_unread_is_marked(kubelet):
    assert (
        await kubelet.play([HELLO, stamped(1, b"one\n"), CUT], [Refused(404, "gone")]) == b"one\n" + GAP_NOTE
    )


async def test_a_pod_that_goes_after_its_last_line_is_not(kubelet):
    assert await kubelet.play([HELLO, stamped(1, b"one\n")], [Refused(404, "gone")]) == b"one\n"


async def test_a_pod_that_goes_while_its_reader_is_far_behind_is_marked(kubelet, monkeypatch):
    """The stream may have ended at a rotation."""
    monkeypatch.setattr(container, "BURST_BYTES", 1)
    kubelet.current_files = [[Refused(404, "gone")]]

    assert await kubelet.play([HELLO, stamped(1, b"one\n")], [Refused(404, "gone")]) == b"one\n" + GAP_NOTE


@pytest.mark.parametrize("locked_out", [True, False], ids=["no rights at all", "no right to logs"])
async def test_an_ended_pods_log_is_waited_for_only_while_all_rights_are_gone(kubelet, locked_out):
    forbidden = Refused(403, "forbidden")
    kubelet.get = AsyncMock(side_effect=forbidden if locked_out else None)
    kubelet.scripts, kubelet.init = [*[[forbidden]] * 2 * MAX_REFUSALS, [HELLO, stamped(1, b"one\n")]], ()
    kubelet.follower = PodFollower(lambda: kubelet, "pod")
    kubelet.follower.update(pod("terminated"))
    async with open_log(kubelet.job_id) as log:
        await kubelet.follower.follow(log, 0)

    assert stored(kubelet.directory) == (b"one\n" if locked_out else GAP_NOTE)


async def test_a_node_that_stops_serving_a_running_containers_log_leaves_a_note(kubelet):
    refusals = [[Refused(500, "no route to the node")]] * (MAX_REFUSALS + 2)
    kubelet.scripts, kubelet.init = [[HELLO, stamped(1, b"one\n")], *refusals], ()
    kubelet.follower = PodFollower(lambda: kubelet, "pod")
    kubelet.follower.update(pod("running"))
    kubelet.scripts[-2] = [Refused(404, "gone")]
    async with open_log(kubelet.job_id) as log:
        await kubelet.follower.follow(log, 0)

    assert stored(kubelet.directory) == b"one\n" + GAP_NOTE


async def test_a_code_fetch_whose_end_was_not_read_is_marked(kubelet):
    failed = pod("terminated", init=["fetch"])
    failed["status"] = {"phase": "Failed", "initContainerStatuses": failed["status"]["containerStatuses"][:1]}
    kubelet.scripts, follower = (
        [[stamped(1, b"Cloning\n"), Refused(404, "gone")]],
        PodFollower(lambda: kubelet, "pod"),
    )
    follower.update(failed)
    async with open_log(kubelet.job_id) as log:
        await follower.follow(log, 0)

    assert stored(kubelet.directory, EVERYTHING) == b"Cloning\n" + GAP_NOTE


@pytest.mark.parametrize("proxy", ["istio-proxy", "pytorch"])
async def test_the_training_container_is_read_though_a_mesh_put_its_proxy_first(kubelet, proxy):
    meshed = pod("terminated")
    meshed["spec"]["containers"] = [
        {"name": proxy},
        {"name": "main", "command": ["/bin/sh", "/etc/trainshed/wrapper.sh"]},
    ]
    meshed["status"]["containerStatuses"].insert(
        0, {"name": proxy, "state": {"terminated": {"startedAt": "then"}}}
    )
    kubelet.scripts, follower = [[HELLO]], PodFollower(lambda: kubelet, "pod")
    follower.update(meshed)
    async with open_log(kubelet.job_id) as log:
        await follower.follow(log, 0)

    assert kubelet.asked == [("main", None)]


async def test_a_secret_is_masked_across_frames_and_connections(kubelet):
    start = [HELLO, stamped(1, b"\rkey hunter\x1f\n")]
    whole = [*start, stamped(2, b"2-abc\x1f\n"), stamped(3, b"def end\n")]

    assert (
        await kubelet.play([*start, CUT], whole, secrets=["hunter2-abcdef"]) == b"\rkey ************** end\n"
    )


@pytest.mark.parametrize(
    "complaint", [b"failed to create fsnotify watcher: too many open files", b"rpc error\n"]
)
async def test_the_nodes_error_is_not_log_text_and_reading_goes_on(kubelet, complaint):
    one, two = stamped(1, b"one\n"), stamped(2, b"two\n")

    assert await kubelet.play([HELLO, one + complaint], [HELLO, one, two]) == b"one\ntwo\n"


async def test_stamps_in_another_zone_are_the_same_times(kubelet):
    await kubelet.play([b"2026-01-01T20:00:00.25+08:00 [trainshed] Starting.\n"])

    assert [line.time for line in Log(kubelet.directory).lines()] == [NOON + SECOND // 4]


async def test_the_code_fetch_and_trainsheds_lines_are_set_apart(kubelet):
    await kubelet.play([stamped(-5, b"Cloning\n")], [HELLO, stamped(1, b"a [trainshed] b\n")], init=["fetch"])

    sources = [line.source for line in Log(kubelet.directory).lines()]
    assert sources == [Source.FETCH, Source.TRAINSHED, Source.PROGRAM]


async def test_a_frame_that_the_wrapper_passed_on_is_stored_at_once_without_its_mark(kubelet):
    frames = [HELLO, stamped(1, b"\r10%\x1f\n"), stamped(2, b"\r50%\x1f\n")]

    assert await kubelet.play([*frames, CUT], [*frames, stamped(3, b"\r100%\n")]) == b"\r10%\r50%\r100%\n"
    assert [line.text for line in Log(kubelet.directory).lines(start=1)] == [b"\r10%", b"\r50%", b"\r100%\n"]


@pytest.mark.parametrize("torn_at", [0, 1, 255, 4096])
async def test_the_wrappers_filler_is_not_stored_wherever_the_exit_tears_it(kubelet, torn_at):
    filler = b"\x1f" * 12_288
    start = [HELLO, stamped(1, b"a\x1f\x1fb\n"), stamped(2, b"end\x1f\n"), stamped(3, filler + b"\n")]
    rest = [stamped(4, filler[:4096] + b" left running\n"), stamped(5, filler[:torn_at])]

    assert await kubelet.play([*start, CUT], [*start, *rest]) == b"a\x1f\x1fb\nend left running\n"


@pytest.mark.parametrize("at_end_of_file", ["ends", "stalls", "moves to the next", "moves to the newest"])
async def test_a_file_that_is_rotated_away_while_an_older_one_is_read_is_not_lost(
    kubelet, monkeypatch, at_end_of_file
):
    monkeypatch.setattr(container, "BURST_BYTES", 1)
    monkeypatch.setattr(container, "SILENCE_AFTER_BURST_SECONDS", 0.1)
    # Each rotation splits a line. A connection that moves on by itself gives the second half no time.
    second = [stamped(10, b"ne\n"), stamped(10.1, b"two\n"), stamped(19, b"thr")]
    third = [stamped(20, b"ee\n"), stamped(20.1, b"four\n")]
    kubelet.current_files = [second, third] if at_end_of_file == "moves to the newest" else [second]

    async def wait_for_the_prefetch():
        while second in kubelet.current_files:
            await asyncio.sleep(0)
        return stamped(9, b"o")

    ending = {
        "ends": [],
        "stalls": [STALL],
        "moves to the next": [b"ne\n", *second[1:]],
        "moves to the newest": [b"ee\n", *third[1:]],
    }
    first = [HELLO, wait_for_the_prefetch, *ending[at_end_of_file]]
    assert await kubelet.play(first, third) == b"one\ntwo\nthree\nfour\n"


@pytest.mark.parametrize("start", [0, 9.99, 59.99, 86_399.99 - 43_200])
@pytest.mark.parametrize("stray", [0, -60, 3600])
def test_many_lines_at_once_keep_their_exact_times(start, stray):
    moments = [start + index / 1000 + stray * (index == 9) for index in range(20)]
    chunk = b"".join(stamped(each, b"1.5, 2\n") for each in moments)

    texts, times = StreamDecoder(LogCheckpoint()).feed(chunk)
    assert (texts, times) == ([b"1.5, 2\n"] * 20, [NOON + round(each * SECOND) for each in moments])
