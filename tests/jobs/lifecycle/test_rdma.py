"""What a run user's processes get in a pool with an RDMA profile."""

import secrets

import pytest

from tests.jobs.lifecycle.runs import PYTHON, Run, task

# Prints 0 if it could lock four times the usual limit.
LOCK = (
    "python3 -c 'import ctypes as c, os; n = 32 << 20; "
    'print("lock", c.CDLL(None).mlock(c.create_string_buffer(n), n), os.getuid(), os.environ["TMPDIR"])\''
)


@pytest.fixture
def pool_with(console, new_cluster, new_pool, node_disk):
    def make(allows_root=True, **settings):
        devices = [{"host_path": node_disk.host_path, "path": "/dev/infiniband"}]
        settings = {"capabilities": ["IPC_LOCK"], "host_mounts": devices} | settings
        profile = console.post("profiles/", {"name": f"rdma-{secrets.token_hex(4)}", "settings": settings})
        return new_pool(new_cluster(), profile=profile["name"], allows_root=allows_root)

    return make


def test_every_mpi_rank_may_lock_memory_and_keeps_its_variables(console, pool_with):
    own = task(pool_with(), f"mpirun --bind-to none {LOCK}", 2, image=PYTHON)
    run = Run(
        console, own, kind="mpi", env={"TMPDIR": "/var/tmp", "MALLOC_ARENA_MAX": "2", "LD_BIND_NOW": "1"}
    )
    run.wait("succeeded")
    assert run.logs().count("lock 0 1000 /var/tmp\n") == 2


def test_where_root_is_forbidden_the_log_says_that_rdma_will_not_work(console, pool_with):
    run = Run(console, task(pool_with(allows_root=False), LOCK, image=PYTHON), env={"TMPDIR": "/tmp"})
    run.wait("succeeded")
    assert ("RDMA will fail" in run.logs(sources="trainshed")) == run.logs().startswith("lock -1")


def test_on_the_hosts_network_nccl_is_given_the_nodes_interface(console, pool_with):
    pool = pool_with(vendor="nvidia", accelerator="nvidia.com/gpu", host_network=True)
    command = 'ip -o -4 address show dev "${NCCL_SOCKET_IFNAME#=}" | grep -c " $TRAINSHED_NODE_ADDRESS/"'
    found, chosen = (
        Run(console, task(pool, command)),
        Run(console, task(pool, "echo $NCCL_SOCKET_IFNAME"), env={"NCCL_SOCKET_IFNAME": "bond"}),
    )
    assert (found.logs(), chosen.logs()) == ("1\n", "bond\n")
