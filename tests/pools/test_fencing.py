import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from pools import fencing


def test_threads_share_a_rotation_but_none_that_began_before_they_asked(monkeypatch, eventually):
    cluster = SimpleNamespace(pool=SimpleNamespace(pk=-1), namespace="jobs", timeout=60)
    rotations, waiting, go_on, turn = [], [], threading.Event(), threading.Lock()

    def acquire(timeout):
        waiting.append(1)
        return turn.acquire(timeout=timeout)

    counted = fencing._Rotations(SimpleNamespace(acquire=acquire, release=turn.release))
    monkeypatch.setitem(fencing._rotations, (-1, "jobs"), counted)
    monkeypatch.setattr(fencing, "_replace_token", lambda *_: (rotations.append(1), go_on.wait()))
    with ThreadPoolExecutor(5) as threads:
        asked = [threads.submit(fencing.rotate, cluster)]
        eventually(lambda: rotations, interval=0.01)
        asked += [threads.submit(fencing.rotate, cluster) for _ in range(4)]
        eventually(lambda: len(waiting) == 5, interval=0.01)
        go_on.set()

    assert ([each.result() for each in asked], len(rotations)) == ([None] * 5, 2)
