"""The hub's certificate authority (CA) and Mosquitto's server certificate.

Both are valid from 1970 and never expire, so a node verifies the hub whatever its clock reads and
needs no renewal. The keys are RSA and the server key is never rotated, because small devices often
support only RSA and pin the key.
"""

import ipaddress
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from hazecut_core.atomic_files import write_private_file
from hazecut_core.errors import HazecutError

CA_KEY = "secrets/ca.key"
HUB_KEY = "secrets/hub.key"

_PEM = serialization.Encoding.PEM
_HOST_NAME = re.compile(r"(?![\d.]+$)[\w-]{1,63}(\.[\w-]{1,63})*", re.ASCII)


def build_ca_certificate(data_directory: Path) -> bytes:
    """Return the CA certificate as PEM, derived from the key in `data_directory` alone.

    A backup therefore needs only the key.
    """
    key = _load_or_create_key(data_directory / CA_KEY)
    key_usage = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        _create_certificate_builder("hazecut CA", key, key)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(key_usage, critical=True)
        .sign(key, hashes.SHA256())
        .public_bytes(_PEM)
    )


def build_hub_pem(data_directory: Path, addresses: Iterable[str]) -> bytes:
    """Return the server certificate for `addresses`, followed by its private key, as PEM."""
    ca_key, key = (
        _load_or_create_key(data_directory / CA_KEY),
        _load_or_create_key(data_directory / HUB_KEY),
    )
    certificate = (
        _create_certificate_builder("hazecut hub", key, ca_key)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(
            x509.SubjectAlternativeName(map(parse_subject_alt_name, addresses)), critical=False
        )
        .sign(ca_key, hashes.SHA256())
    )
    return certificate.public_bytes(_PEM) + (data_directory / HUB_KEY).read_bytes()


def parse_subject_alt_name(address: str) -> x509.GeneralName:
    """Return `address` as a DNS name or an IP address; raise `HazecutError` if it is neither."""
    if _HOST_NAME.fullmatch(address):
        return x509.DNSName(address)
    try:
        ip_address = ipaddress.ip_address(address)
    except ValueError:
        raise HazecutError(
            f"the hub's address must be a host name or an IP address with no port, not {address!r}"
        ) from None
    if ip_address.is_unspecified:
        raise HazecutError(f"the hub's address must be one that nodes can reach, not {address}")
    return x509.IPAddress(ip_address)


def _create_certificate_builder(
    subject: str, key: rsa.RSAPrivateKey, ca_key: rsa.RSAPrivateKey
) -> x509.CertificateBuilder:
    subject_key_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    authority_key_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key())
    return (
        x509.CertificateBuilder(
            issuer_name=x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "hazecut CA")]),
            subject_name=x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, subject)]),
            public_key=key.public_key(),
            serial_number=int.from_bytes(subject_key_id.digest[:16]),
            not_valid_before=datetime(1970, 1, 1, tzinfo=UTC),
            not_valid_after=datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC),
        )
        .add_extension(subject_key_id, critical=False)
        .add_extension(authority_key_id, critical=False)
    )


def _load_or_create_key(path: Path) -> rsa.RSAPrivateKey:
    if not path.exists():
        pem = rsa.generate_private_key(65537, 2048).private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_private_file(path, pem)
    try:
        key = serialization.load_pem_private_key(
            path.read_bytes(), None, unsafe_skip_rsa_key_validation=True
        )
    except ValueError:
        key = None
    if not isinstance(key, rsa.RSAPrivateKey):
        raise HazecutError(f"{path} is damaged: remove it and restore a backup")
    return key
