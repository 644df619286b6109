"""From the output of the script and the vendors' tools to samples. The shapes are those of real reports."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.usage.accelerators import read_accelerators
from jobs.usage.counters import CounterReader
from jobs.usage.samples import Accelerator, Activity
from jobs.watcher.sampler.pod import usage_script

MIB = 1024**2
UNKNOWN = Accelerator()
NVIDIA = """\
index, uuid, utilization.gpu [%], memory.used [MiB], memory.total [MiB], power.draw [W], power.limit [W]
0, GPU-aaaa, 100, 19818, 81559, 631.95, 700.00
1, GPU-bbbb, [N/A], [Insufficient Permissions], [Insufficient Permissions], 433.78, 700.00
2, GPU-cccc, 100, 30000, 81559, 118.20, 700.00
"""
PPU = "index, utilization.ppu [%], memory.used [MiB], memory.total [MiB]\r\n4, 37 %, 2048 MiB, 98304 MiB\r\n"
HEAD = """\
| npu-smi 25.2.1                   Version: 25.2.1                                               |
| NPU   Name                | Health        | Power(W)    Temp(C)           Hugepages-Usage(page)|
| Chip                      | Bus-Id        | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)        |
+===========================+===============+====================================================+
"""
PROCESSES = """\
| NPU     Chip              | Process id    | Process name             | Process memory(MB)      |
| 0       0                 | 4211          | python                   | 54000                   |
| No running processes found in NPU 1                                                            |
"""
ASCEND_910B = f"""{HEAD}\
| 4     910B3               | OK            | 97.6        52                0    / 0             |
| 0                         | 0000:C1:00.0  | 83          0    / 0          57784/ 65536         |
{PROCESSES}"""
ASCEND_A3 = f"""{HEAD}\
| 1     Ascend910           | OK            | 186.3       36                0    / 0             |
| 0     2                   | 0000:99:00.0  | 0           0    / 0          3415 / 65536         |
+------------------------------------------------------------------------------------------------+
| 1     Ascend910           | Warning       | -           36                0    / 0             |
| 1     3                   | 0000:9B:00.0  | 12          0    / 0          3195 / 65536         |
{PROCESSES}"""
ASCEND_310P = f"""{HEAD}\
| 8       310P3             | OK            | NA          45                0    / 0             |
| 0       0                 | 0000:01:00.0  | 5           1800 / 21527                           |
"""
WORKS = Accelerator(100, 19818 * MIB, 81559 * MIB, 631.95, 700)


@pytest.mark.parametrize(
    ("report", "count", "visible", "expected"),
    [
        (NVIDIA, 1, ["GPU-aaaa"], [WORKS]),
        (NVIDIA, 2, ["0", "1"], [WORKS, Accelerator(None, None, None, 433.78, 700)]),
        (NVIDIA, 2, ["all"], [UNKNOWN] * 2),  # Which are its own cannot be told.
        (NVIDIA, 4, [], [UNKNOWN] * 4),
        ("Failed to initialize NVML: Unknown Error", 1, [], [UNKNOWN]),
        ("", 2, [], [UNKNOWN] * 2),
        (PPU, 1, [], [Accelerator(37, 2048 * MIB, 98304 * MIB)]),
        (ASCEND_910B, 1, [], [Accelerator(83, 57784 * MIB, 65536 * MIB, 97.6)]),
        (
            ASCEND_A3,
            2,
            [],
            [Accelerator(0, 3415 * MIB, 65536 * MIB, 186.3), Accelerator(12, 3195 * MIB, 65536 * MIB)],
        ),
        (ASCEND_A3, 1, ["3"], [Accelerator(12, 3195 * MIB, 65536 * MIB)]),
        (ASCEND_310P, 1, [], [Accelerator(5, 1800 * MIB, 21527 * MIB)]),
    ],
)
def test_a_vendors_report_is_read_and_what_it_lacks_is_unknown(report, count, visible, expected):
    assert read_accelerators(report, count, visible) == expected


def test_full_use_at_idle_power_is_spinning():
    activities = [each.activity for each in read_accelerators(NVIDIA, 3, [])]
    assert activities == [Activity.WORKING, Activity.UNKNOWN, Activity.SPINNING]


def periods(step):
    return f"nr_periods {100 * step}\nnr_throttled {90 * step}"


def v1(step):
    return {
        "cpu,cpuacct/cpuacct.usage": 5 * 10**9 * step,
        "cpu,cpuacct/cpu.stat": f"{periods(step)}\nthrottled_time {8 * 10**9 * step}",
        "cpu,cpuacct/cpu.cfs_quota_us": 50000,
        "cpu,cpuacct/cpu.cfs_period_us": 100000,
        "memory/memory.usage_in_bytes": 900,
        "memory/memory.limit_in_bytes": 1000,
        "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 300",
    }


def v2(step, folder="."):
    cpu = f"usage_usec {5 * 10**6 * step}\n{periods(step)}\nthrottled_usec {8 * 10**6 * step}"
    files = {"cpu.stat": cpu, "cpu.max": "50000 100000", "memory.current": 900, "memory.max": 1000}
    return {f"{folder}/{name}": text for name, text in (files | {"memory.stat": "inactive_file 300"}).items()}


V1_MOUNTS = [
    "/pod/c cpu,cpuacct - cgroup cgroup rw,cpu,cpuacct",
    "/pod/c cpuset - cgroup cgroup rw,cpuset",
    "/pod/c memory - cgroup cgroup rw,memory",
]
V2_MOUNTS = ["/ . - cgroup2 cgroup rw,nsdelegate"]
MEASURED = (0.5, 0.8, 0.5, 600, 1000)
LAYOUTS = {
    "v1": ("5:cpuset:/pod/c\n4:cpu,cpuacct:/pod/c\n3:memory:/pod/c\n0::/", V1_MOUNTS, v1, MEASURED),
    "v2": ("0::/", V2_MOUNTS, v2, MEASURED),
    "v2, privileged": ("0::/pod/c", V2_MOUNTS, lambda step: v2(9 * step) | v2(step, "pod/c"), MEASURED),
    "v2, no limits": (
        "0::/",
        V2_MOUNTS,
        lambda step: v2(step) | {"cpu.max": "max 100000", "memory.max": "max"},
        (0.5, 0.8, None, 600, None),
    ),
    "only the node's": ("0::/", V2_MOUNTS, lambda step: {"cpu.stat": f"usage_usec {step}"}, (None,) * 5),
    "not mounted": ("3:memory:/pod/c", [], v1, (None,) * 5),
}


@pytest.mark.parametrize(
    "shell", [each for each in (["sh"], ["busybox", "sh"], ["bash"]) if shutil.which(each[0])], ids=" ".join
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_script_finds_the_containers_own_counters(tmp_path, layout, shell):
    cgroups, mounts, files, expected = LAYOUTS[layout]
    rows = (each.split(" ", 2) for each in mounts)
    mountinfo = "\n".join(
        f"1 1 0:1 {root} {tmp_path}/{folder} rw shared:1 {rest}" for root, folder, rest in rows
    )
    env = {"PATH": os.environ["PATH"], "TRAINSHED_PROC": str(tmp_path), "TRAINSHED_STATE": str(tmp_path)}
    reader, samples = CounterReader(1), []
    for step in (1, 2):
        given = {"self/cgroup": cgroups, "self/mountinfo": mountinfo, "uptime": f"{10 * step}.00 1.00"}
        for name, text in (given | files(step)).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        argv = [*shell, "-s", "1", f"echo '{PPU}'"]
        with subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
            running.stdin.write(usage_script())
            running.stdin.flush()
            for line in running.stdout:
                samples.append(reader.feed(line, step))
                if line.startswith(b"counters"):
                    running.kill()
                    break
    [sample] = filter(None, samples)
    assert (sample[2:7], sample.seconds, sample.accelerators[0].utilization) == (expected, 10, 37)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(
        st.binary(max_size=20)
        | st.sampled_from(
            [each.encode() for each in (*NVIDIA.splitlines(True), *ASCEND_A3.splitlines(True), "\n")]
        )
        | st.builds(
            lambda *numbers: (
                b"\ncounters uptime=%d usage_usec=%d quota=1 period=%d memory=%d inactive_file=7\n" % numbers
            ),
            *[st.integers(0, 3) | st.integers(0, 10**25)] * 4,
        )
    )
)
def test_whatever_a_container_prints_gives_sound_samples(chunks):
    reader = CounterReader(2)
    for sample in filter(None, (reader.feed(chunk, 1) for chunk in chunks)):
        assert len(sample.accelerators) == 2 and all(
            value is None or 0 <= value < 1e21 for value in sample[:-1]
        )
