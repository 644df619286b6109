"""Certificates, etcd, and each cluster's API server, controllers, scheduler and DNS."""

import base64
import json
import secrets
from pathlib import Path

from lab.layout import CLUSTERS, RUN, Cluster
from lab.shell import flags, run, start, succeeds, wait_for


def make_credentials() -> None:
    def certificate(name: str, *options: str) -> None:
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN=lab-{name}"]
        request = ["openssl", "req", "-x509", "-noenc", "-newkey", "rsa:2048", "-days", "365"]
        run(*request, *files, *options, cwd=RUN, capture_output=True)

    addresses = ["127.0.0.1", "10.96.0.1", *(cluster.address for cluster in CLUSTERS)]
    names = ",".join(["DNS:kubernetes.default.svc", *(f"IP:{address}" for address in addresses)])
    certificate("ca", "-addext", "keyUsage=critical,keyCertSign")
    certificate("accounts")
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName={names}"]
    certificate("server", "-CA", "ca.crt", "-CAkey", "ca.key", *leaf)

    token = secrets.token_hex()
    (RUN / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    for cluster in CLUSTERS:
        _write_kubeconfig(cluster.kubeconfig, f"https://127.0.0.1:{cluster.port}", token)
        _write_kubeconfig(cluster.node_kubeconfig, f"https://{cluster.address}:{cluster.port}", token)


def _write_kubeconfig(path: Path, server: str, token: str) -> None:
    authority = base64.b64encode((RUN / "ca.crt").read_bytes()).decode()
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
        "clusters": [{"name": "lab", "cluster": {"server": server, "certificate-authority-data": authority}}],
        "users": [{"name": "admin", "user": {"token": token}}],
    }
    path.write_text(json.dumps(config, indent=2))


def _start_api_server(cluster: Cluster) -> None:
    options = flags(
        etcd_servers="http://127.0.0.1:2379",
        etcd_prefix=f"/{cluster.name}",
        advertise_address=cluster.address,
        secure_port=cluster.port,
        service_cluster_ip_range="10.96.0.0/16",
        tls_cert_file=RUN / "server.crt",
        tls_private_key_file=RUN / "server.key",
        token_auth_file=RUN / "tokens.csv",
        authorization_mode="RBAC",
        allow_privileged="true",
        service_account_issuer=f"https://{cluster.name}.lab",
        service_account_key_file=RUN / "accounts.key",
        service_account_signing_key_file=RUN / "accounts.key",
        enable_aggregator_routing="true",  # Calls a webhook at its pod: only the nodes have a kube-proxy.
        kubelet_preferred_address_types="InternalIP",
    )
    start(f"{cluster.name}-apiserver", "kube-apiserver", *options)


def _start_controllers(cluster: Cluster) -> None:
    ready = ["kubectl", "--kubeconfig", cluster.kubeconfig, "get", "--raw", "/readyz"]
    wait_for(f"the API server of {cluster.name}", lambda: succeeds(*ready))
    alone = flags(kubeconfig=cluster.kubeconfig, leader_elect="false", secure_port=0)
    controllers = flags(
        root_ca_file=RUN / "ca.crt",
        service_account_private_key_file=RUN / "accounts.key",
        node_monitor_grace_period="5m",  # Busy tests must not make a node look lost.
    )
    start(f"{cluster.name}-controllers", "kube-controller-manager", *alone, *controllers)
    start(f"{cluster.name}-scheduler", "kube-scheduler", *alone)
    corefile = RUN / f"{cluster.name}.corefile"
    corefile.write_text(f"""
        . {{
            bind {cluster.address}
            kubernetes cluster.local in-addr.arpa {{
                kubeconfig {cluster.kubeconfig} lab
            }}
        }}
    """)
    start(f"{cluster.name}-dns", "coredns", "-conf", corefile)


def start_control_planes() -> None:
    make_credentials()
    start("etcd", "etcd", "--data-dir", "/run/etcd")
    for cluster in CLUSTERS:
        _start_api_server(cluster)
    for cluster in CLUSTERS:
        _start_controllers(cluster)
