"""A node's part in a node test. It prints its result as a line of JSON, and must run on Python 3.7.

compute ACCELERATORS
pair DEVICE RANK ADDRESS PORT SECONDS    DEVICE is PyTorch's, or "" for plain sockets
"""

from __future__ import annotations

import errno
import hashlib
import importlib
import json
import os
import platform
import signal
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

MEASURE_SECONDS = 1.5
MESSAGE_BYTES = 4 * 1024 * 1024
MATRIX_SIZE = 2048  # Sums of so many ones are exact in every precision that a float32 product may use.
BACKENDS = {"cuda": "nccl", "npu": "hccl", "cpu": "gloo"}


def seconds_each(work: Callable[[], object]) -> float:
    began, count = time.monotonic(), 0
    while time.monotonic() - began < MEASURE_SECONDS:
        work()
        count += 1
    return (time.monotonic() - began) / count


def require(right: bool, what: str) -> None:
    if not right:
        raise ArithmeticError(f"{what} gave a wrong result")


def torch_device() -> str:
    """Return the kind of accelerator that the image's PyTorch is built for, if any."""
    for module, device in (("torch_npu", "npu"), ("torch", "cuda")):
        try:
            loaded = importlib.import_module(module)
        except ImportError:
            continue
        return device if device == "npu" or loaded.version.cuda else ""
    return ""


def compute_on_cpu() -> dict[str, Any]:
    data = os.urandom(MESSAGE_BYTES)
    expected = hashlib.sha256(data).digest()
    seconds = seconds_each(lambda: require(hashlib.sha256(data).digest() == expected, "the CPU"))
    with open("/proc/cpuinfo") as file:  # noqa: PTH123
        model = next((line for line in file if line.startswith(("model name", "CPU part"))), "")
    return {"seconds": seconds, "device": "", "model": f"{platform.machine()} {model}"}


def compute_with_torch(device: str, count: int) -> dict[str, Any]:
    torch = importlib.import_module("torch")
    backend = getattr(torch, device)
    if backend.device_count() < count:
        raise RuntimeError(f"PyTorch finds {backend.device_count()} of {count} accelerators")
    matrix = torch.randint(0, 2, (MATRIX_SIZE, MATRIX_SIZE)).float()
    expected = matrix @ matrix

    def measure(index: int) -> float:
        given, wanted = matrix.to(f"{device}:{index}"), expected.to(f"{device}:{index}")

        def multiply() -> None:
            # Many products for each wait, so that the accelerator's speed counts and not the CPU's.
            products = [given @ given for _ in range(16)]
            require(torch.equal(products[-1], wanted), f"accelerator {index}")

        multiply()
        return seconds_each(multiply)

    model = backend.get_device_name(0) if hasattr(backend, "get_device_name") else device
    return {"seconds": max(map(measure, range(count))), "device": device, "model": model}


def connect(rank: int, address: str, port: int) -> socket.socket:
    if rank == 0:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as server:
            server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            server.bind((address, port))
            server.listen(1)
            return server.accept()[0]
    while True:
        try:
            peer = socket.create_connection((address, port), timeout=2)
        except OSError:
            time.sleep(0.1)
        else:
            peer.settimeout(None)
            return peer


def reduce_over_sockets(rank: int, address: str, port: int) -> dict[str, Any]:
    """Add up two vectors of bytes, until rank 0 has measured for long enough."""
    peer, times = connect(rank, address, port), []
    own, total = bytes([rank + 1]) * MESSAGE_BYTES, int.from_bytes(b"\3" * MESSAGE_BYTES, "big")
    incoming, sender, more = peer.makefile("rb"), ThreadPoolExecutor(1), True
    while more:
        began = time.monotonic()
        sent = sender.submit(peer.sendall, own)
        theirs = incoming.read(MESSAGE_BYTES)
        sent.result()
        require(int.from_bytes(own, "big") + int.from_bytes(theirs, "big") == total, "the all-reduce")
        times.append(time.monotonic() - began)
        if rank == 0:
            more = sum(times) < MEASURE_SECONDS
            peer.sendall(bytes([more]))
        else:
            more = incoming.read(1) == b"\1"
    return {"seconds": sum(times) / len(times)}


def reduce_with_torch(device: str, rank: int, address: str, port: int, limit: int) -> dict[str, Any]:
    torch, group = importlib.import_module("torch"), importlib.import_module("torch.distributed")
    if device == "npu":
        importlib.import_module("torch_npu")
    host = f"[{address}]" if ":" in address else address
    group.init_process_group(BACKENDS[device], f"tcp://{host}:{port}", timedelta(seconds=limit), 2, rank)
    times = []
    for _ in range(6):
        vector, began = torch.full((2**24,), rank + 1.0, device=device), time.monotonic()
        group.all_reduce(vector)
        require(bool((vector == 3).all()), "the all-reduce")
        times.append(time.monotonic() - began)
    return {"seconds": min(times)}


def run(mode: str, *given: str) -> dict[str, Any]:
    if mode == "compute":
        signal.alarm(120)
        device = torch_device() if int(given[0]) else ""
        return compute_with_torch(device, int(given[0])) if device else compute_on_cpu()
    device, rank, address, port, limit = given[0], int(given[1]), given[2], int(given[3]), int(given[4])
    signal.alarm(limit)  # It ends the process even inside a collective.
    if device:
        return reduce_with_torch(device, rank, address, port, limit)
    return reduce_over_sockets(rank, address, port)


if __name__ == "__main__":
    try:
        result = run(*sys.argv[1:])
    except Exception as error:
        port_taken = getattr(error, "errno", None) == errno.EADDRINUSE or "EADDRINUSE" in str(error)
        result = {"error": f"{type(error).__name__}: {error}", "void": port_taken}
    print(f"\n{json.dumps(result)}", flush=True)
    os._exit(0)
