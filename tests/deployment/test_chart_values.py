"""What the chart renders for its settings. It needs the lab's Helm."""

import subprocess

import pytest
import yaml

from tests.harness.console import ROOT

pytestmark = pytest.mark.cluster


def rendered(kind, *settings):
    given = ("image=shed:1", "publicUrl=https://shed.example", "ingress.enabled=true", *settings)
    argv = ["helm", "template", "shed", ROOT / "docker/chart", *(f"--set={each}" for each in given)]
    return [
        each for each in yaml.safe_load_all(subprocess.check_output(argv)) if each and each["kind"] == kind
    ]


@pytest.mark.parametrize(("settings", "size"), [((), "260m"), (("ingress.maxBodySize=10m",), "10m")])
def test_ingress_nginx_lets_uploads_through(settings, size):
    [ingress] = rendered("Ingress", *settings)
    assert ingress["metadata"]["annotations"] == {"nginx.ingress.kubernetes.io/proxy-body-size": size}


def test_each_process_reads_the_private_authority():
    deployments = {each["metadata"]["name"]: each for each in rendered("Deployment", "ca.configMap=corp")}
    for part in ("web", "worker", "watcher"):
        pod = deployments[f"shed-{part}"]["spec"]["template"]["spec"]
        [container] = pod["containers"]
        [mount] = (each for each in container["volumeMounts"] if each["name"] == "ca")
        assert {"name": "TRAINSHED_CA_FILE", "value": f"{mount['mountPath']}/ca.crt"} in container["env"]
        assert [each["configMap"]["name"] for each in pod["volumes"] if each["name"] == "ca"] == ["corp"]


def test_the_ingress_also_serves_the_hosts_of_ports():
    settings = ("portsDomain=*.Ports.example", "ingress.tlsSecret=own", "ingress.portsTlsSecret=wild")
    [ingress] = rendered("Ingress", *settings)
    assert [rule["host"] for rule in ingress["spec"]["rules"]] == ["shed.example", "*.ports.example"]
    assert ingress["spec"]["tls"][1] == {"hosts": ["*.ports.example"], "secretName": "wild"}
