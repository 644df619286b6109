from urllib.parse import urlsplit

import pytest
from django.core.exceptions import ImproperlyConfigured

from jobs.web.ports import headers, hosts
from portal.ports_domain import ports_domain

SECURE, PLAIN = urlsplit("https://shed.example.com"), urlsplit("http://shed.example.com")
PORT = hosts.PortName("abcdefghij", 3, "my-demo-2")


@pytest.mark.parametrize("typed", ["ports.example.com", "*.Ports.example.com", "https://ports.example.com/"])
def test_the_domain_is_read_as_people_type_it(typed):
    assert ports_domain(typed, SECURE) == "ports.example.com"


@pytest.mark.parametrize(
    ("typed", "public"), [("example.com/ports", SECURE), ("10.0.0.1", SECURE), ("ports.example.com", PLAIN)]
)
def test_a_domain_that_cannot_work_or_could_set_the_consoles_cookies_is_refused(typed, public):
    with pytest.raises(ImproperlyConfigured, match="TRAINSHED_PORTS_DOMAIN"):
        ports_domain(typed, public)


def test_without_a_domain_only_a_console_on_the_loopback_has_hosts_for_ports(settings):
    settings.PUBLIC_URL, settings.PORTS_DOMAIN = "http://127.0.0.1:8000", ""
    assert hosts.origin_of(PORT, "localhost:9000") == "http://my-demo-2-3-abcdefghij.localhost:9000"
    assert hosts.origin_of(PORT, "shed.example.com") is None


def test_under_https_a_port_has_its_host_in_the_domain_and_a_cookie_that_no_other_host_can_set(settings):
    settings.PUBLIC_URL, settings.PORTS_DOMAIN = SECURE.geturl(), "example.com"
    host = "my-demo-2-3-abcdefghij.example.com"
    assert hosts.origin_of(PORT, SECURE.netloc) == f"https://{host}"
    assert hosts.port_at(f"{host.upper()}:443") == PORT
    assert hosts.port_at(SECURE.netloc) is hosts.port_at(f"{host}.elsewhere.example") is None
    assert headers.set_cookie("x")[1] == "__Host-trainshed_port=x; Path=/; HttpOnly; SameSite=Lax; Secure"
