import base64
import ipaddress
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def self_signed(days=1):
    """A certificate for 127.0.0.1 and its key, as PEM."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - timedelta(days=9), now + timedelta(days=days)
    )
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem), private


@dataclass
class Chain:
    """A root, an intermediate authority under it, and the context of a server that the latter signed for."""

    root: str
    intermediate: str
    tls: ssl.SSLContext


def chain(folder, *hosts, days=1):
    """The server has the given names, or else the address 127.0.0.1."""
    names = [x509.DNSName(host) for host in hosts] or [x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
    now, pems, issuer = datetime.now(UTC), [], None
    for role in ("root", "intermediate", "server"):
        key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
        name = x509.Name.from_rfc4514_string(f"CN={role} {serial}")
        issuer_name, issuer_key = issuer or (name, key)
        until = now + timedelta(days=days if role == "server" else 1)
        builder = x509.CertificateBuilder(
            issuer_name, name, key.public_key(), serial, now - timedelta(days=9), until
        ).add_extension(x509.BasicConstraints(role != "server", None), critical=True)
        if role == "server":
            builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
        pems.append(
            builder.sign(issuer_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()
        )
        issuer = name, key
    root, intermediate, server = pems
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "server.pem").write_text(server + intermediate + private.decode())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    return Chain(root, intermediate, tls)


def encoded(pem):
    return base64.b64encode(pem).decode()


def as_user(certificate, key):
    return {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)}
