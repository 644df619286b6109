"""Private certificate authorities, which are trusted beside the public ones."""

import base64
import hashlib
import re
import ssl
import tempfile
import textwrap
from pathlib import Path

import certifi
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

# A bucket's and the site's reach a pod twice over in one variable, of at most 128 KiB.
MAX_CHARACTERS = 30_000
PEM = re.compile(r"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.DOTALL)
# What `openssl x509 -addtrust serverAuth` appends to a certificate.
TRUSTED_FOR_SERVERS = bytes.fromhex("300c300a06082b06010505070301")


def clean(text: str) -> str:
    """Return the text's certificates as tidy PEM, and nothing else of it. Raises ValueError."""
    found = [x509.load_der_x509_certificate(base64.b64decode(body)) for body in PEM.findall(text)]
    if not found or len(found) != text.count("BEGIN CERTIFICATE"):
        raise ValueError("A certificate is missing or cut short.")
    return "".join(each.public_bytes(Encoding.PEM).decode() for each in dict.fromkeys(found))


def as_anchors(pem: str) -> str:
    """Return a bundle's entries for these authorities.

    OpenSSL takes an intermediate one only if it is marked as trusted, or by a flag that neither boto3 nor
    requests can set. The plain copy is for git and for Go programs, which skip marked entries.
    """
    entries = []
    for body in PEM.findall(pem):
        marked = base64.b64encode(base64.b64decode(body) + TRUSTED_FOR_SERVERS).decode()
        lines = "\n".join(textwrap.wrap(marked, 64))
        entries.append(f"-----BEGIN TRUSTED CERTIFICATE-----\n{lines}\n-----END TRUSTED CERTIFICATE-----\n")
    return "".join(entries) + pem


def bundle(pem: str, folder: Path) -> str:
    """Return the path of a file with these authorities, the machine's and the public ones."""
    sources = filter(None, [ssl.get_default_verify_paths().cafile, certifi.where()])
    content = b"\n".join([as_anchors(pem).encode(), *(Path(source).read_bytes() for source in sources)])
    path = folder / f"{hashlib.sha256(content).hexdigest()[:32]}.pem"
    if not path.exists():
        folder.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            draft.write(content)
        Path(draft.name).replace(path)
    return str(path)
