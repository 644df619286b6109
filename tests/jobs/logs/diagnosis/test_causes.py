import pytest

from jobs.logs.diagnosis.causes import BY_REASON, CAUSES
from jobs.logs.diagnosis.evidence import find_evidence
from jobs.logs.store import Line
from jobs.models.reasons import because
from jobs.models.why import RETRYABLE, Category, Why
from tests.jobs.logs.diagnosis.logs import PEER_LOST, TORCHRUN_SUMMARY, raised

OLD_DRIVER = "Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'\n"
MSRUN_REPORT = (
    "[ERROR] ME(28:1,MainProcess):2026-12-31-08:04:20.978.000 [mindspore/parallel/cluster/_api.py:365] "
    "Worker process 32 exit with exception. Error code: {}.\n"
) + raised("RuntimeError: Distributed job exited with exception. Please check logs in directory: .")
SAMPLES = [
    ("card_memory", raised("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.")),
    ("card_memory", raised("RuntimeError: NPU out of memory. Tried to allocate 12.00 MiB")),
    ("card_memory", raised("DistBackendError: NCCL error in: NCCLUtils.cpp\nCuda failure 2 'out of memory'")),
    ("hardware", raised("RuntimeError: CUDA error: uncorrectable ECC error encountered")),
    ("hardware", "RuntimeError: CUDA error: uncorrectable ECC error encountered\n"),
    ("driver", raised("RuntimeError: The NVIDIA driver on your system is too old (found version 11040).")),
    ("driver", "DistBackendError: NCCL error\nncclUnhandledCudaError: failed.\nLast error:\n" + OLD_DRIVER),
    (
        "driver",
        f"host:9:9 [0] init.cc:1 NCCL WARN {OLD_DRIVER}" + raised("RuntimeError: NCCL error in: a.cpp"),
    ),
    ("card_error", raised("RuntimeError: CUDA error: device-side assert triggered")),
    ("missing_card", raised("RuntimeError: CUDA error: invalid device ordinal")),
    ("ray_memory", raised("ray.exceptions.OutOfMemoryError: 1 worker(s) were killed")),
    ("ray_node_lost", raised("ray.exceptions.NodeDiedError: Task failed because the node died.")),
    ("ray_process_lost", raised("ray.exceptions.ActorUnavailableError: The actor 53 is unavailable")),
    ("ray_incomplete", "Only 3 of 4 Ray nodes joined within 1800 s.\n"),
    ("jax_too_late", raised("RuntimeError: jax.distributed.initialize() must be called before any JAX")),
    ("port_taken", raised("OSError: [Errno 98] Address already in use")),
    ("process_killed", raised("RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed.")),
    ("process_killed", "srun: error: worker-1: task 1: Killed\n"),
    ("segfault", "srun: error: worker-1: task 1: Segmentation fault (core dumped)\n"),
    ("killed", "start.sh: line 4:    71 Killed                  python train.py\n"),
    ("arguments", "usage: train.py [-h]\ntrain.py: error: the following arguments are required: --data\n"),
    ("network", raised("RuntimeError: NCCL error\nsocketStartConnect: Connect failed : No route to host")),
    ("exit_message", "数据集为空\n"),
    ("exit_message", "GPU 0: uncorrectable ECC error count: 0\n"),
    ("exception", raised("AssertionError: all_reduce error too large")),
    ("exception", raised("ValueError: expected 0 uncorrectable ECC errors in the report")),
    ("exception", raised("ConnectionResetError: [Errno 104] Connection reset by peer")),
    ("exception", raised("ValueError: loss nanogpt is not registered")),
    ("missing_file", raised("FileNotFoundError: /opt/hccl/error.json")),
    (
        "hardware",
        "NVRM: Xid (PCI:0000:3b:00): 79, pid=1\n" + raised("RuntimeError: CUDA error: unknown error"),
    ),
    (
        "shared_memory",
        "ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared "
        "memory (shm).\n" + raised("RuntimeError: DataLoader worker (pid(s) 71) exited unexpectedly"),
    ),
    ("shared_memory", "dd: error writing '/dev/shm/x': No space left on device\n"),
    ("full_disk", raised("OSError: [Errno 28] No space left on device")),
    ("missing_command", "bash: line 1: torchrn: command not found\n"),
    ("line_endings", "start.sh: line 2: $'\\r': command not found\n"),
    ("line_endings", "/usr/bin/env: 'bash\\r': No such file or directory\n"),
    ("missing_command", "sh: torchrn: not found\n"),
    ("missing_module", raised("ModuleNotFoundError: No module named 'peft'")),
    (
        "missing_module",
        raised("ImportError: libcudnn.so.8: cannot open shared object file: No such file or dir"),
    ),
    ("missing_file", "python3: can't open file '/code/train.py': [Errno 2] No such file or directory\n"),
    ("missing_file", raised("FileNotFoundError: [Errno 2] No such file or directory: '/data/a'")),
    ("permission", "bash: line 1: ./start_train.sh: Permission denied\n"),
    ("permission", raised("PermissionError: [Errno 13] Permission denied: '/workspace'")),
    ("not_open_mpi", "[mpiexec@launcher] match_arg (arg.c:163): unrecognized argument allow-run-as-root\n"),
    ("no_mpi_daemon", "/bin/sh: orted: not found\n"),
    ("worker_unreachable", "MPI agent: cannot reach run-worker-0 at 10.2.0.9, port 29501: timed out\n"),
    ("not_assembled", raised("RuntimeError: Failed to initialize distributed job cluster because some")),
    (
        "not_assembled",
        raised(
            "tensorflow.python.framework.errors_impl.DeadlineExceededError: Deadline Exceeded\n"
            "Additional GRPC error information from remote target /job:chief/replica:0/task:0 while calling "
            "/tensorflow.CoordinationService/RegisterTask:"
        ),
    ),
    ("nan_loss", "step 41 loss=0.9\nstep 42 loss=NaN\n"),
    ("nan_loss", raised("FloatingPointError: Loss is nan, stopping")),
    ("rendezvous", raised("torch.distributed.elastic.rendezvous.api.RendezvousTimeoutError")),
    ("rendezvous", raised("DistStoreError: Timed out after 901 seconds waiting for clients. 1/2 joined.")),
    ("communication", PEER_LOST),
    (
        "communication",
        raised("DistBackendError: NCCL error") + "NCCL INFO a.so: cannot open shared object file\n",
    ),
    ("communication", "step 9 loss=nan\n" + PEER_LOST),
    (
        "communication",
        "[rank3]:[E101 ProcessGroupNCCL.cpp:616] Watchdog caught collective operation timeout\n",
    ),
    ("communication", raised("RuntimeError: HCCL function error: HcclAllreduce, error code is 9")),
    ("collective_misuse", raised("DistBackendError: NCCL error\nDuplicate GPU detected : rank 1 and rank 0")),
    ("exception", raised("KeyError: 'label'")),
    ("exception", raised("StopIteration")),
    ("exception", "warning: ~/.cache: Permission denied\n" + raised("ValueError: bad batch")),
    ("exception", "CUDA out of memory, trying a smaller batch\n" + raised("ValueError: bad batch")),
    ("exception", '  File "train.py", line 1\n    def f(:\n          ^\nSyntaxError: invalid syntax\n'),
    ("exit_message", "loading\nsomething went sideways\n"),
    (None, "ls: x: No such file or directory\n" + "step 1\n" * 20),
    (None, TORCHRUN_SUMMARY),
    (None, ""),
]


def evidence_in(text):
    texts = text.encode().split(b"\n")[:-1]
    return find_evidence([Line(number, 0, 0, 0, line + b"\n") for number, line in enumerate(texts)], 1, 0)


@pytest.mark.parametrize(("code", "text"), SAMPLES, ids=[str(code) for code, _ in SAMPLES])
def test_a_log_gives_its_cause(code, text):
    for variant in (text, text.replace("\n", "\r\n"), text.replace("\n", "\x1b[0m\n")):
        evidence = evidence_in(variant)
        assert (evidence and evidence.cause.code) == code
    if code and "srun" not in text and code != "killed":
        assert evidence_in(text + TORCHRUN_SUMMARY).cause.code == code


@pytest.mark.parametrize("prefix", ["", "[rank2]: ", "[1,2]<stderr>:", "2: ", "[default0]:[rank2]: "])
def test_the_programs_exception_is_found_behind_its_launchers(prefix):
    own = "".join(prefix + line for line in raised("ValueError: bad batch").splitlines(keepends=True))
    others = "W0101 12:00:00.000 1 api.py:858] Sending process 10 closing signal SIGTERM\n"
    evidence = evidence_in(PEER_LOST + own + PEER_LOST + others + TORCHRUN_SUMMARY)

    assert evidence.detail == "ValueError: bad batch"
    assert b"Traceback" in evidence.shown[0].text


def test_of_chained_exceptions_the_last_is_named():
    chain = (
        raised("KeyError: 1") + "\nDuring handling of the above exception, another exception occurred:\n\n"
    )

    assert evidence_in(chain + raised("TypeError: no")).detail == "TypeError: no"


def test_every_cause_with_signs_has_a_sample_and_a_sentence():
    for cause in (cause for cause in CAUSES if cause.signs):
        assert cause.code in dict(SAMPLES)
        assert because(cause.why, rank=2, detail="100% <b>").sentence.startswith(("Rank 2 ", "The "))


def test_every_reason_for_a_failure_has_advice():
    failures = {code for code in Why if code.category in (Category.SETUP, *RETRYABLE)}

    assert failures - BY_REASON.keys() - {cause.why for cause in CAUSES} <= {"exit", "signal", "diagnosed"}
    assert BY_REASON.keys() <= failures


def test_msruns_own_exception_hides_neither_a_workers_error_nor_its_signal():
    assert (
        evidence_in(raised("FileNotFoundError: a.mindrecord") + MSRUN_REPORT.format(1)).cause.code
        == "missing_file"
    )
    assert evidence_in(MSRUN_REPORT.format(-11)).cause.code == "segfault"
