"""The first process of the lab's PID namespace: when it ends, everything in the lab ends.

Its network namespace has no link to the outside.
"""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from lab import cgroups, layout
from lab.control_plane import start_control_planes
from lab.layout import CLUSTERS, GATEWAY, NODES, RUN, Node
from lab.shell import run, start, succeeds, wait_for


def ip(commands: list[str], *options: str) -> None:
    run("ip", *options, "-batch", "-", input="\n".join(commands), text=True)


def make_network() -> None:
    addresses = [f"address add {cluster.address}/24 dev hub" for cluster in CLUSTERS]
    ip(["link set lo up", "link add hub up type bridge", *addresses])
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    for node in NODES:
        hub_side = [
            f"netns add {node.name}",
            f"link add {node.name} up master hub type veth peer name eth0 netns {node.name}",
            f"route add {node.pod_network} via {node.address}",
        ]
        node_side = [
            "link set lo up",
            "link set eth0 up",
            f"address add {node.address}/24 dev eth0",
            f"route add default via {GATEWAY}",
        ]
        ip(hub_side)
        ip(node_side, "-netns", node.name)


def start_s3() -> None:
    (RUN / "s3").mkdir()
    keys = {"AWS_ACCESS_KEY_ID": layout.S3_KEY, "AWS_SECRET_ACCESS_KEY": layout.S3_SECRET}
    # Each bucket takes volumes of its own, and every test makes a bucket.
    volumes = ["-master.volumeSizeLimitMB=64", "-volume.max=2000"]
    argv = ["weed", "server", "-s3", f"-ip={GATEWAY}", f"-dir={RUN / 's3'}", "-master.telemetry=false"]
    start("s3", *argv, *volumes, env=os.environ | keys)


def start_node(node: Node) -> subprocess.Popen[bytes]:
    namespaces = ["nsenter", f"--net=/run/netns/{node.name}", "unshare", "--mount", "--uts", "--cgroup"]
    program = [sys.executable, "-m", "lab.node", node.name]
    return start(node.name, *namespaces, *program, preexec_fn=partial(cgroups.join, node.name))


def finish_node(node: Node, process: subprocess.Popen[bytes]) -> None:
    kubectl = ["kubectl", "--kubeconfig", node.cluster.kubeconfig]

    def reached(condition: str) -> bool:
        if process.poll() is not None:
            raise SystemExit(f"lab: the node {node.name} ended")
        return succeeds(*kubectl, "wait", f"node/{node.name}", f"--for={condition}")

    wait_for(node.name, partial(reached, "condition=Ready"))
    # The scheduler counts these as it would real cards. No device stands behind them.
    cards = json.dumps({"status": {"capacity": layout.ACCELERATORS}})
    run(*kubectl, "patch", "node", node.name, "--subresource=status", "--type=merge", "--patch", cards)
    wait_for("its cards", partial(reached, r"jsonpath={.status.allocatable.nvidia\.com/gpu}"))


def main() -> None:
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    layout.SHARED_DISK.mkdir()
    layout.SHARED_DISK.chmod(0o1777)
    make_network()
    start_s3()
    start_control_planes()
    for node, process in [(node, start_node(node)) for node in NODES]:
        finish_node(node, process)
    layout.READY.touch()
    while True:
        os.wait()  # Orphans come to the first process.


if __name__ == "__main__":
    main()
