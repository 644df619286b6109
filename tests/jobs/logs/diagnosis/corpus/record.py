"""Runs the cases for real, and records what each instance printed and how it ended.

    python tests/jobs/logs/diagnosis/corpus/record.py [NAME_PATTERN]

Use a Python that has what the cases import, with its programs and Open MPI on the PATH.
As in the console, the others are stopped soon after an instance fails.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from threading import Thread

import yaml

HERE = Path(__file__).parent
NOTICED_AFTER, GRACE = 0.5, 10


def cases():
    files = sorted(HERE.glob("cases/*.yaml"))
    return {f"{file.stem}.{name}": case for file in files for name, case in load(file).items()}


def load(file):
    return yaml.safe_load(file.read_text(encoding="utf-8"))


class Instance(Thread):
    def __init__(self, command, rank, count, port, folder):
        super().__init__()
        given = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "NNODES": count, "NODE_RANK": rank}
        env = {prefix + name: str(value) for name, value in given.items() for prefix in ("", "PET_")}
        env |= {"PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
        self.lines, self.ended, self.stopped = [], None, False
        self.process = subprocess.Popen(
            ["bash", "-c", command],
            cwd=folder,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self.reader = Thread(target=lambda: self.lines.extend((time.time(), x) for x in self.process.stdout))
        self.reader.start()
        self.start()

    def run(self):
        code = self.process.wait()
        self.exit_code, self.ended = code if code >= 0 else 128 - code, time.time()

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)


def run(case, folder):
    """Returns the instances once they have ended, and when the survivors were told to."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    count, command = case.get("instances", 1), case.get("run", "python train.py")
    instances = [Instance(command, rank, count, port, folder) for rank in range(count)]
    while not (
        all(each.ended for each in instances) or any(each.ended and each.exit_code for each in instances)
    ):
        time.sleep(0.02)
    time.sleep(NOTICED_AFTER)
    halted = time.time()
    for each in instances:
        each.stopped = not each.ended
        each.signal(signal.SIGTERM)
    for each in instances:
        each.join(GRACE)
        each.signal(signal.SIGKILL)
        each.join()
        each.reader.join()
    return instances, halted


def record(name, case):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(case.get("train", ""), encoding="utf-8")
        shutil.copy(HERE / "loops.py", folder)
        started = time.time()
        instances, halted = run(case, folder)

    def portable(text):
        text = text.replace(folder, "/code").replace(sys.prefix, "/opt/venv")
        return re.sub(
            rf"\b{socket.gethostname()}\b", "host", text.replace(f"{sys.base_prefix}/lib", "/usr/lib")
        )

    ends = [[each.exit_code, round(each.ended - started, 3), each.stopped] for each in instances]
    lines = [(at, rank, text) for rank, each in enumerate(instances) for at, text in each.lines]
    rows = [
        [round(at - started, 3), rank, portable(text.decode(errors="replace"))]
        for at, rank, text in sorted(lines, key=lambda line: line[0])
    ]
    save(name, round(halted - started, 3), ends, rows)


def save(name, halted, ends, lines):
    lines = ([at, rank, re.sub(r"https?://[^\s)]+", "URL", text)] for at, rank, text in lines)
    rows = [{"halted": halted, "ends": ends}, *lines]
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (HERE / "recordings" / f"{name}.jsonl").write_text(text, encoding="utf-8")
    print(name, ends)


if __name__ == "__main__":
    for name, case in cases().items():
        if "kind" not in case and fnmatch(name, sys.argv[1] if sys.argv[1:] else "*"):
            record(name, case)
