"""An engineer's first distributed job, in a browser, on a real cluster."""

import re

from playwright.sync_api import expect

from tests.journeys.steps import follow, press, submit

# It ends only when the test says so, which proves that the loss was seen while it ran.
COMMAND = """\
cd /tmp
cat > train.py <<'END'
import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
rank = dist.get_rank()
print(f"rank {rank} of {dist.get_world_size()} runs as user {os.getuid()}")
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(1, 41):
    inputs = torch.randn(64, 4)
    loss = (model(inputs) - inputs.sum(1, keepdim=True)).pow(2).mean()
    optimizer.zero_grad(); loss.backward(); optimizer.step()
    if rank == 0 and step in (1, 20, 40):
        print(f"step={step} loss={loss.item():.6f}")
    while rank == 0 and step == 20 and not os.path.exists("/tmp/go-on"):
        time.sleep(0.1)
print("weights", model.module.weight.tolist())
dist.barrier()
dist.destroy_process_group()
END
torchrun --nproc_per_node $NPROC_PER_NODE \\
  --nnodes $NNODES \\
  --node_rank $NODE_RANK \\
  --master_addr $MASTER_ADDR \\
  --master_port $MASTER_PORT train.py
"""


def test_two_instances_train_from_the_wizard_and_leave_only_their_logs(
    console, page, cluster_a, pool_a, eventually
):
    page.goto("/")
    follow(page, "New job")
    page.locator("#id_name").fill("7b 图像分类")
    page.get_by_label("PyTorch").check()
    with page.expect_response("**/jobs/new/"):
        page.get_by_label("Pool", exact=True).select_option(pool_a)
    page.get_by_label("Instances", exact=True).first.fill("2")
    page.get_by_label("Image", exact=True).fill("lab/torch:1")
    page.get_by_label("Start command").first.fill(COMMAND)
    press(page, "Review")
    expect(page.get_by_role("region", name="Manifests")).to_contain_text("runAsUser: 1000")
    job_id = submit(page)

    eventually(lambda: console.wait(job_id, "running") and "step=20" in console.logs(job_id), 240, 1)
    expect(page.get_by_text(re.compile(r"step=20 loss=0\.\d+"))).to_be_visible()
    expect(page.locator("#status .lamp-running")).to_be_visible()
    leader = console.job(job_id)["instances"][0]["name"]
    assert f"pod/{leader}" in cluster_a.leftovers()
    cluster_a.kubectl("exec", leader, "--", "touch", "/tmp/go-on")
    console.wait(job_id, "succeeded")
    expect(page.locator("#status .lamp-succeeded")).to_be_visible()

    eventually(lambda: cluster_a.leftovers() == [])
    page.reload()
    expect(page.get_by_text(re.compile(r"step=40 loss=0\.\d+"))).to_be_visible()
    log = console.final_logs(job_id)
    assert sorted(re.findall(r"rank (\d) of 2 runs as user 1000", log)) == ["0", "1"]
    first, _, last = map(float, re.findall(r"loss=([\d.]+)", log))
    assert last < first / 100
    one, other = re.findall(r"weights (.+)", log)
    assert one == other  # The ranks saw different data, so only shared gradients explain it.
