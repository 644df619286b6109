"""Endings of logs, in the forms that Python and torchrun print."""


def raised(message):
    return (
        f'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\n{message}\n'
    )


PEER_LOST = raised("RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:4711")
TORCHRUN_SUMMARY = "E0101 12:00:00.000 1 api.py:869] failed (exitcode: 1) local_rank: 0 (pid: 9)\n" + raised(
    "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n"
    "============================================================\n"
    "train.py FAILED\n"
    "Root Cause (first observed failure):\n"
    "[0]:\n"
    "  time      : 2026-01-01_12:00:00\n"
    "  host      : train-0\n"
    "  rank      : 0 (local_rank: 0)\n"
    "  error_file: <N/A>\n"
    "============================================================"
)
TOLD_TO_STOP = raised(
    "torch.distributed.elastic.multiprocessing.api.SignalException: Process 9 got signal: 15"
)
