import time

TIMEOUT = 120


def eventually(check, timeout=TIMEOUT, interval=0.2):
    """Returns the first true result of `check()`. A failed assertion in it counts as "not yet"."""
    __tracebackhide__ = True
    start = time.monotonic()
    while True:
        waited = time.monotonic() - start
        late = waited > timeout
        try:
            result = check()
        except AssertionError:
            if late:
                raise
        else:
            if result:
                return result
            assert not late, f"still {result!r} after {timeout} s"
        # On a busy machine, eager polling would take the CPU from what it waits for.
        time.sleep(interval + min(2, max(0, waited - 5) / 10))
