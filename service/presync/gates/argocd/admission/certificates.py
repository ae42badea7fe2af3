"""The certificate that the webhook serves, and the bundle by which the API server trusts it."""

import contextlib
import ipaddress
import ssl
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from presync.errors import ConfigError

#: Short, since the API server trusts the certificate of a replica that is gone until it expires.
LIFETIME = timedelta(days=7)

_CLOCK_SKEW = timedelta(hours=1)
_PEM = serialization.Encoding.PEM
#: A replica whose certificate is pushed out puts it back.
_MOST_TRUSTED = 32


@dataclass(frozen=True, slots=True)
class ServingCertificate:
    certificate: x509.Certificate
    context: ssl.SSLContext

    @classmethod
    def read(cls, cert_file: Path, key_file: Path) -> "ServingCertificate":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            certificate = x509.load_pem_x509_certificates(cert_file.read_bytes())[0]
            context.load_cert_chain(cert_file, key_file, password=b"")
        except (OSError, ValueError) as error:
            why = getattr(error, "reason", None) or getattr(error, "strerror", None) or "not PEM"
            raise ConfigError(
                f"cannot read the certificate and its key: {why}", file=str(cert_file)
            ) from None
        return cls(certificate, context)

    @classmethod
    def own(cls, file: Path, hosts: Iterable[str]) -> "ServingCertificate":
        """The self-signed one in `file`, made anew if it is for other hosts or half way to its end."""
        names = x509.SubjectAlternativeName(map(_name, sorted(set(hosts))))
        with contextlib.suppress(ConfigError, x509.ExtensionNotFound):
            kept = cls.read(file, file)
            named = kept.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            if named == names and kept.certificate.not_valid_after_utc - datetime.now(UTC) > LIFETIME / 2:
                return kept
        try:
            with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as written:
                written.write(self_signed(names, LIFETIME))
            Path(written.name).replace(file)
        except OSError as error:
            raise ConfigError(f"cannot keep a certificate: {error.strerror}", file=str(file)) from None
        return cls.read(file, file)


def self_signed(names: x509.SubjectAlternativeName, lifetime: timedelta) -> bytes:
    """A certificate and its key, in PEM. It can sign no other."""
    key, serial, now = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number(), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"presync {serial:x}")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), serial)
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + lifetime)
        .add_extension(names, critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(_PEM) + private


def certificates_in(bundle: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(bundle)
    except ValueError:
        return []


def bundle_with(trusted: Iterable[x509.Certificate], needed: Iterable[x509.Certificate]) -> bytes:
    """`needed`, after those of `trusted` that have not expired. Go takes even a leaf as a root."""
    now = datetime.now(UTC)
    current = [each for each in trusted if each.not_valid_after_utc > now]
    return b"".join(
        each.public_bytes(_PEM) for each in list(dict.fromkeys((*current, *needed)))[-_MOST_TRUSTED:]
    )


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
