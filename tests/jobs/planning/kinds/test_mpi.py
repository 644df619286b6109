import pytest

from jobs.planning import examples
from jobs.planning.kinds import KINDS
from jobs.planning.kinds.mpi import mpirun
from tests.jobs.planning.plans import env_of, plan_of, rendered, snapshot, task

MPI = KINDS["mpi"]
STEM = "run-abcdefghij-1"
FLAGS = " ".join(mpirun.required_flags(1).values())


def mpi_plan(instances=2, cards=8, profile="nvidia", command="./start.sh", own=None, **fields):
    settings = task(instances=instances, resources={"accelerators": cards}, command=command, **own or {})
    return plan_of(settings, kind="mpi", pools=[snapshot(profile=profile)], **fields)


def hostfile(plan):
    return rendered(plan, "ConfigMap")[0]["data"]["etc_mpi_hostfile"].splitlines()


def line(*arguments, **options):
    return " ".join(MPI.suggestions(mpi_plan(*arguments, **options))[0].text.replace("\\\n", "").split())


def warnings(command, **options):
    return [found.message for found in MPI.check(mpi_plan(command=command, **options))]


def test_128_instances_of_8_cards_make_a_hostfile_of_1024_slots():
    plan = mpi_plan(128)
    names = [f"{STEM}-launcher", *(f"{STEM}-worker-{index}" for index in range(127))]
    assert hostfile(plan) == [f"{name} slots=8" for name in names]
    pods = rendered(plan)
    assert [pod["metadata"]["name"] for pod in pods] == names
    assert {pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] for pod in pods} == {"8"}
    assert all(rule["resourceNames"] == names[1:] for rule in rendered(plan, "Role")[0]["rules"])
    assert (
        env_of(pods[0]).items()
        >= {
            "OMPI_MCA_plm_rsh_agent": "/etc/mpi/kubexec.sh",
            "OMPI_MCA_orte_default_hostfile": "/etc/mpi/hostfile",
            "PRTE_MCA_plm_ssh_agent": "/etc/mpi/kubexec.sh",
            "PRTE_MCA_prte_default_hostfile": "/etc/mpi/hostfile",
        }.items()
    )


def test_slots_are_the_users_or_each_instances_cards_or_one():
    def slots(**options):
        return [each.split("=")[1] for each in hostfile(mpi_plan(**options))]

    assert slots(cards=0) == ["1", "1"]
    assert slots(slots=3) == ["3", "3"]
    assert slots(own={"roles": {"launcher": {"resources": {"accelerators": 2}}}}) == ["2", "8"]


def test_a_launcher_without_the_workers_cards_gets_no_rank_unless_it_is_asked_for():
    def hosts(**options):
        plan = mpi_plan(own={"roles": {"launcher": {"resources": {"cpu": 1}}}}, **options)
        return [each.removeprefix(f"{STEM}-") for each in hostfile(plan)], plan.instances[1].env[
            "MASTER_ADDR"
        ]

    assert hosts() == hosts(command="mpirun -np 8 a") == (["worker-0 slots=8"], f"{STEM}-worker-0")
    for asked in ({"command": "mpirun -np 9 a"}, {"launcher_slots": 1}):
        assert hosts(**asked)[0] == ["launcher slots=1", "worker-0 slots=8"]


def test_a_launcher_alone_needs_no_tools_and_no_rights():
    plan = mpi_plan(1)
    assert (plan.tools, rendered(plan, "Role")) == ((), [])


def test_the_recommended_line_follows_the_pool_and_the_size():
    assert line(128, profile="nvidia-roce", command="mpirun -np 1 all_reduce_perf -b 4M") == (
        "mpirun --allow-run-as-root --bind-to none --map-by slot -mca pml ob1 -mca btl ^openib "
        "-mca plm_rsh_num_concurrent 300 -mca plm_rsh_no_tree_spawn 1 -mca routed_radix 600 "
        "-x NCCL_DEBUG=INFO -x NCCL_IB_TC=106 -x NCCL_CROSS_NIC=0 "
        "-x NCCL_ALGO=RING -np 1024 all_reduce_perf -b 4M"
    )
    assert "NCCL_CROSS_NIC" in line(profile="nvidia-ib")
    assert "NCCL_IB_" not in line(profile="nvidia-ib")
    assert "NCCL" not in line()
    assert ["routed_radix" in line(count) for count in (64, 65)] == [False, True]
    assert ["NCCL_ALGO=RING" in line(count) for count in (124, 125)] == [False, True]
    assert line(command="python3 go.py --lr '1 2'").endswith("-np 16 python3 go.py --lr '1 2'")


def test_the_recommended_line_keeps_the_rest_of_the_users_command():
    command = (
        "cd src\n/opt/bin/mpirun -np 2 \\\n -x KEY -x NCCL_IB_TC=1 --tag-output go >log 2>&1 && echo done"
    )
    recommended = line(command=command, profile="nvidia-ib")
    assert recommended.startswith("cd src /opt/bin/mpirun --allow-run-as-root ")
    assert recommended.endswith("=eth0 -x KEY --tag-output -np 16 go >log 2>&1 && echo done")


def test_the_recommended_line_keeps_a_gid_index_only_for_roce():
    command = "mpirun -x NCCL_IB_GID_INDEX=5 go"
    assert "GID_INDEX=5" in line(command=command, profile="nvidia-roce")
    assert "GID_INDEX" not in line(command=command, profile="nvidia-ib")


def test_mpirun_gets_the_second_dash_that_open_mpi_5_needs():
    written = (
        "echo 训练 -bind-to\nmpirun {0}bind-to none \\\n{0}map-by slot --rank-by slot a -map-by b; "
        "mpiexec {0}rank-by x a"
    )
    assert mpi_plan(2, command=written.format("-")).leader.command == written.format("--")


@pytest.mark.parametrize("instances", [1, 65])
def test_the_recommended_line_draws_no_warning(instances):
    recommended = MPI.suggestions(mpi_plan(instances, profile="nvidia-roce"))[0].text
    assert warnings(recommended, instances=instances, own={"run_as_user": 0}) == []


@pytest.mark.parametrize("name", ["mpi-allreduce", "nccl-bandwidth", "slurm-srun"])
def test_the_examples_draw_no_warning(name):
    spec = dict(examples.find(name).spec)
    plan = plan_of(*spec.pop("tasks"), **spec)
    assert list(KINDS[plan.spec.kind].check(plan)) == []


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (f"mpirun {FLAGS} -np 17 x", "only 16 slots. Write -np 16."),
        (f"cd a && /opt/mpi/bin/mpiexec {FLAGS} \\\r\n --np=4 x", "12 of the job's 16 slots stay idle"),
        (f"mpirun {FLAGS} -x A=$(echo 1) -n '2' x", "-np is 2,"),
        ("mpirun -bind-to none -np 16 x --map-by", "lacks --map-by slot -mca pml ob1"),
        ("python train.py", "only the Launcher runs this"),
    ],
)
def test_a_slip_in_the_mpirun_line_gets_one_warning(command, expected):
    (message,) = warnings(command)
    assert expected in message


@pytest.mark.parametrize(
    "command",
    [
        "bash start.sh",
        "# mpirun -np 1 old\nmpirun --version; which mpirun; echo 'mpirun -np 2 x'",
        f"mpirun {FLAGS} -np $COUNT x -np 3",
        f"mpirun {FLAGS} -np 1 server : -np 15 client",
    ],
)
def test_what_cannot_be_judged_gets_no_warning(command):
    assert warnings(command) == []


def test_root_and_large_jobs_need_further_flags():
    command = f"mpirun {FLAGS.replace('--allow-run-as-root', '')} x"
    assert warnings(command) == []
    (message,) = warnings(command, instances=65, own={"run_as_user": 0})
    assert "lacks --allow-run-as-root -mca routed_radix 600." in message


def test_a_workers_own_command_that_never_ends_is_pointed_out():
    (found,) = MPI.check(mpi_plan(own={"roles": {"worker": {"command": "/usr/sbin/sshd -De"}}}))
    assert (found.field, found.blocks) == ("tasks.0.roles.worker.command", False)
