"""Each party's key, in a certificate of its own. Nobody is trusted who is not pinned."""

import secrets
import ssl
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def new_identity() -> tuple[bytes, bytes]:
    """A certificate, and the PEM file that holds it with its key.

    The cluster file says when it ends, so it has no dates that a wrong clock could upset.
    """
    key = Ed25519PrivateKey.generate()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, secrets.token_hex(16))])
    always = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *always)
    certificate = builder.add_extension(x509.BasicConstraints(False, None), True).sign(key, None)
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return certificate.public_bytes(Encoding.DER), secret + certificate.public_bytes(Encoding.PEM)


def context(identity: Path, trusted: Iterable[bytes], *, server: bool) -> ssl.SSLContext:
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    made.minimum_version = ssl.TLSVersion.TLSv1_3
    made.check_hostname = False
    made.verify_mode = ssl.CERT_REQUIRED
    if server:
        made.num_tickets = 0  # Every connection proves its key afresh.
    made.load_verify_locations(cadata=b"".join(trusted))
    made.load_cert_chain(identity)
    return made
