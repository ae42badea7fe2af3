"""Volumes whose files the kubelet writes: ConfigMaps, Secrets, the downward API, tokens and certificates."""

from collections.abc import Iterator

from presync.apiserver.builtin import checks, fields
from presync.apiserver.builtin.core.pod_spec.context import PodWrite
from presync.apiserver.refusals import Refusals, invalid
from presync.model.objects import Obj, dig_map
from presync.model.paths import Path

_FILE = checks.Syntax(
    rf"(?!\.\.){checks.RELATIVE_PATH.pattern}",
    checks.UNLIMITED,
    "a relative path that neither starts with .. nor has it as a part",
)
_DOMAIN_LABEL = rf"(?=[^./]{{1,63}}[./]){checks.DNS_LABEL.pattern}"
_SIGNER = checks.Syntax(
    rf"(?=[^/]{{1,253}}/){_DOMAIN_LABEL}(?:\.{_DOMAIN_LABEL})+/{checks.SUBDOMAIN.pattern}",
    571,
    "a domain and a name, such as example.com/signer",
)
_CERTIFICATE_FILES = ("credentialBundlePath", "keyPath", "certificateChainPath")
_HOUR = 3600


def validate(pod: PodWrite) -> Refusals:
    if pod.minor >= 30:
        yield from pod.unless_tolerated(_token_paths)


def _token_paths(pod: PodWrite) -> Refusals:
    for volume, path in fields.items(pod.spec, pod.path, "volumes"):
        for source, where in fields.items(volume.get("projected", {}), (*path, "projected"), "sources"):
            if file := dig_map(source, "serviceAccountToken").get("path"):
                yield from _FILE.check(file, (*where, "serviceAccountToken", "path"))


def _file_modes(source: Obj, path: Path) -> Refusals:
    for name in ("defaultMode", "mode"):
        if not 0 <= source.get(name, 0) <= 0o777:
            yield invalid((*path, name), "it must be a file mode from 0 to 0777 (511)", source[name])


def _downward_file(file: Obj, path: Path) -> Refusals:
    yield from checks.exactly_one(file, path, ("fieldRef", "resourceFieldRef"))
    yield from _file_modes(file, path)


def _projected(projected: Obj, path: Path) -> Refusals:
    """See validateProjectionSources."""
    yield from _file_modes(projected, path)
    taken = set()
    for source, where in fields.items(projected, path, "sources"):
        yield from checks.at_most_one(source, where, source)
        for file, place in _files(source, where):
            if file and file in taken:
                yield invalid(place, "another file of the volume has the same path", file)
            taken.add(file)


def _files(source: Obj, path: Path) -> Iterator[tuple[str | None, Path]]:
    """The files that may not clash. A token's is not among them."""
    for name in ("secret", "configMap", "downwardAPI"):
        for item, where in fields.items(source.get(name, {}), (*path, name), "items"):
            yield item["path"], (*where, "path")
    for name, files in (("clusterTrustBundle", ("path",)), ("podCertificate", _CERTIFICATE_FILES)):
        for field in files:
            yield dig_map(source, name).get(field), (*path, name, field)


def _token(token: Obj, path: Path) -> Refusals:
    return fields.within(token, path, "expirationSeconds", 600, 2**32)


def _trust_bundle(bundle: Obj, path: Path) -> Refusals:
    yield from checks.exactly_one(bundle, path, ("name", "signerName"))
    if "name" in bundle:
        yield from checks.forbidden(bundle, path, "labelSelector", "together with a name")
        signer, colon, name = bundle["name"].rpartition(":")
        if not checks.SUBDOMAIN.allows(name) or (colon and not signer) or "/" in signer:
            detail = f"after an optional signer and a colon it must be {checks.SUBDOMAIN.wanted}"
            yield invalid((*path, "name"), detail, bundle["name"])
    elif "signerName" in bundle:
        yield from _SIGNER.check(bundle["signerName"], (*path, "signerName"))


def _certificate(certificate: Obj, path: Path) -> Refusals:
    if not any(map(certificate.get, _CERTIFICATE_FILES)):
        yield invalid(path, f"it needs one of {', '.join(_CERTIFICATE_FILES)}")
    is_builtin = f".{certificate.get('signerName', '').partition('/')[0]}".endswith(".kubernetes.io")
    longest = 24 * _HOUR * (1 if is_builtin else 91)
    yield from fields.within(certificate, path, "maxExpirationSeconds", _HOUR, longest)
    for key in certificate.get("userAnnotations", ()):
        if "/" not in key or not checks.QUALIFIED_NAME.allows(key.lower()):
            yield invalid((*path, "userAnnotations", key), "its key must be a domain, a / and a name")


REQUIRED = {
    "core.v1.ConfigMapVolumeSource": ("name",),
    "core.v1.SecretVolumeSource": ("secretName",),
    "core.v1.ConfigMapProjection": ("name",),
    "core.v1.SecretProjection": ("name",),
    "core.v1.KeyToPath": ("key", "path"),
    "core.v1.DownwardAPIVolumeFile": ("path",),
    "core.v1.ServiceAccountTokenProjection": ("path",),
    "core.v1.ClusterTrustBundleProjection": ("path",),
    "core.v1.PodCertificateProjection": ("signerName", "keyType"),
}
CHOICES = {
    "core.v1.PodCertificateProjection": {
        "keyType": ("RSA3072", "RSA4096", "ECDSAP256", "ECDSAP384", "ECDSAP521", "ED25519")
    },
}
SYNTAX = {
    "core.v1.KeyToPath": {"path": _FILE},
    "core.v1.DownwardAPIVolumeFile": {"path": _FILE},
    "core.v1.ClusterTrustBundleProjection": {"path": _FILE},
    "core.v1.PodCertificateProjection": {"signerName": _SIGNER} | dict.fromkeys(_CERTIFICATE_FILES, _FILE),
}
CHECKS: dict[str, checks.Check] = {
    "core.v1.ConfigMapVolumeSource": _file_modes,
    "core.v1.SecretVolumeSource": _file_modes,
    "core.v1.DownwardAPIVolumeSource": _file_modes,
    "core.v1.KeyToPath": _file_modes,
    "core.v1.DownwardAPIVolumeFile": _downward_file,
    "core.v1.ProjectedVolumeSource": _projected,
    "core.v1.ServiceAccountTokenProjection": _token,
    "core.v1.ClusterTrustBundleProjection": _trust_bundle,
    "core.v1.PodCertificateProjection": _certificate,
}
