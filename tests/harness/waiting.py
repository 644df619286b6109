import time

TIMEOUT = 120


def eventually(check, timeout=TIMEOUT, interval=0.2):
    """Returns the first true result of `check()`. A failed assertion in it counts as "not yet"."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        late = time.monotonic() > deadline
        try:
            result = check()
        except AssertionError:
            if late:
                raise
        else:
            if result:
                return result
            assert not late, f"still {result!r} after {timeout} s"
        time.sleep(interval)
