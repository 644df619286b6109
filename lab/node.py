"""One node, in mount, UTS, cgroup and network namespaces of its own: python -m lab.node NAME"""

import json
import os
import socket
import sys
from pathlib import Path

from lab import cgroups
from lab.layout import NODES, PROGRAMS, RUN, SHARED_DISK, Node
from lab.shell import flags, run, start, wait_for

# The kubelet insists on these machine-wide values. Files mounted over them leave the machine's alone.
KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def isolate(node: Node) -> None:
    socket.sethostname(node.name)
    for folder in ("/run", "/var/lib", cgroups.MOUNT):
        run("mount", "-t", "tmpfs", "tmpfs", folder)
    for name in cgroups.hierarchies():
        target = cgroups.MOUNT / name.removeprefix("name=")
        target.mkdir()
        run("mount", "-t", "cgroup", "-o", f"none,{name}" if "=" in name else name, "cgroup", target)
    (node.folder / "log").mkdir()
    run("mount", "--bind", node.folder / "log", "/var/log")
    run("mount", "--bind", SHARED_DISK, "/srv")
    for setting, value in KUBELET_SYSCTLS.items():
        stand_in = node.folder / setting.replace("/", ".")
        stand_in.write_text(f"{value}\n")
        run("mount", "--bind", stand_in, f"/proc/sys/{setting}")
    run("mount", "--make-rshared", "/")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def start_containerd(node: Node) -> None:
    addresses = {
        "type": "host-local",
        "ranges": [[{"subnet": node.pod_network}]],
        "routes": [{"dst": "0.0.0.0/0"}],
    }
    bridge = {"type": "bridge", "bridge": "pods", "isGateway": True, "hairpinMode": True, "ipam": addresses}
    (node.folder / "cni").mkdir()
    network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
    (node.folder / "cni/pods.conflist").write_text(json.dumps(network))
    config = node.folder / "containerd.toml"
    config.write_text(f"""
        version = 2
        root = "{node.store}/containerd"
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        grpc.address = "{node.socket}"

        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "lab/pause:1"
        disable_apparmor = true
        disable_hugetlb_controller = true
        restrict_oom_score_adj = true
        cni.bin_dir = "{PROGRAMS}/lib/cni"
        cni.conf_dir = "{node.folder}/cni"
    """)
    start(f"{node.name}-containerd", "containerd", "--config", config)
    # It answers before it has recovered the last run's state, and until then the kubelet would give up.
    log = RUN / f"{node.name}-containerd.log"
    wait_for("containerd", lambda: "Start streaming server" in log.read_text())


def become_kubelet(node: Node) -> None:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{node.socket}",
        "clusterDomain": "cluster.local",
        "clusterDNS": [node.cluster.address],
        "resolvConf": "",
        "maxPods": 250,
        "volumePluginDir": "/var/lib/volume-plugins",
        # Nothing outside the lab can reach a kubelet.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        # The machine is not the kubelet's own to manage.
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        # Without those cgroups, its resize code can crash it: kubernetes/kubernetes#137993.
        "featureGates": {"InPlacePodVerticalScaling": False},
        "enforceNodeAllocatable": [],
        "oomScoreAdj": 0,
        "evictionHard": {"imagefs.available": "1%", "nodefs.available": "1%"},
        "imageGCHighThresholdPercent": 100,  # A collected image could not be pulled again.
    }
    (node.folder / "kubelet.json").write_text(json.dumps(config))
    options = flags(
        config=node.folder / "kubelet.json",
        kubeconfig=node.cluster.node_kubeconfig,
        root_dir=node.folder / "kubelet",
        node_ip=node.address,
        housekeeping_interval="30s",
    )
    os.execvp("kubelet", ["kubelet", *options])


def main(name: str) -> None:
    [node] = [node for node in NODES if node.name == name]
    node.folder.mkdir()
    isolate(node)
    start_containerd(node)
    proxy = flags(kubeconfig=node.cluster.node_kubeconfig, conntrack_max_per_core=0, oom_score_adj=0)
    start(f"{name}-proxy", "kube-proxy", *proxy)
    become_kubelet(node)


if __name__ == "__main__":
    main(sys.argv[1])
