"""The site's private certificate authorities, from TRAINSHED_CA_FILE."""

import os
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from core import certificates

# Read by Python's ssl module and Go programs, by requests, and by boto3.
BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE")


def trust(file: str, folder: Path) -> str:
    """Make this process and its children trust the file's authorities too. Return them as PEM."""
    try:
        pem = certificates.clean(Path(file).read_text("utf-8", "replace"))
    except OSError as error:
        raise ImproperlyConfigured(f"TRAINSHED_CA_FILE: cannot read {file}: {error.strerror}.") from None
    except ValueError:
        raise ImproperlyConfigured(
            "TRAINSHED_CA_FILE must hold whole certificates, each from -----BEGIN CERTIFICATE----- on."
        ) from None
    if len(pem) > certificates.MAX_CHARACTERS:
        raise ImproperlyConfigured(
            "TRAINSHED_CA_FILE holds too many certificates. Leave out the public ones."
        )
    os.environ.update(dict.fromkeys(BUNDLE_VARIABLES, certificates.bundle(pem, folder)))
    return pem
