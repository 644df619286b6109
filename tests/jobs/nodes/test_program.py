"""node_test.py, on this machine."""

import json
import signal
import socket
import subprocess
import sys

from jobs.runtime import script


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-c", script("node_test.py"), *map(str, arguments)], stdout=subprocess.PIPE
    )


def result(process):
    return json.loads(process.communicate()[0])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_without_pytorch_it_computes_on_the_cpu_and_reduces_over_sockets():
    port = free_port()
    found = [
        result(each)
        for each in (
            start("compute", 8),
            *(start("pair", "", rank, "127.0.0.1", port, 60) for rank in (1, 0)),
        )
    ]
    assert all(each["seconds"] > 0 for each in found) and found[0]["device"] == ""


def test_a_partner_that_never_comes_ends_it():
    with start("pair", "", 0, "127.0.0.1", free_port(), 1) as process:
        assert process.wait() == -signal.SIGALRM


def test_a_taken_port_says_nothing_about_the_node():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert result(start("pair", "", 0, "127.0.0.1", server.getsockname()[1], 60))["void"] is True
