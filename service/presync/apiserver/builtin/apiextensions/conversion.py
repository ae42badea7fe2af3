"""How a CRD's versions are converted. See `validateCustomResourceConversion`."""

import base64
import re

from presync.apiserver.builtin import checks
from presync.apiserver.refusals import Refusals, invalid
from presync.apiserver.write import Write
from presync.model.objects import dig, dig_map

_CONVERSION = ("spec", "conversion")
_WEBHOOK = (*_CONVERSION, "webhook")
_REVIEWS = (*_WEBHOOK, "conversionReviewVersions")
_BUNDLE = (*_WEBHOOK, "clientConfig", "caBundle")
_KNOWN_REVIEWS = frozenset(("v1", "v1beta1"))
_CERTIFICATE = re.compile(r"^-----BEGIN CERTIFICATE-----\s+[^-]+-----END CERTIFICATE-----", re.MULTILINE)


def validate(write: Write, is_established: bool) -> Refusals:
    strategy, webhook = dig(write.new, *_CONVERSION, "strategy"), dig_map(write.new, *_WEBHOOK)
    if strategy not in ("None", "Webhook"):
        yield invalid((*_CONVERSION, "strategy"), "it must be one of None, Webhook", strategy)
    elif strategy == "None":
        if webhook.get("clientConfig") is not None or webhook.get("conversionReviewVersions"):
            yield invalid(_WEBHOOK, "it may not be set unless the strategy is Webhook", webhook)
    else:
        if write.new["spec"].get("preserveUnknownFields"):
            yield invalid((*_CONVERSION, "strategy"), "it must be None while preserveUnknownFields is true")
        if webhook.get("clientConfig") is None:
            yield invalid((*_WEBHOOK, "clientConfig"), "it is required")
        yield from checks.required(webhook, _WEBHOOK, "conversionReviewVersions")
        yield from _review_versions(dig(write.new, *_REVIEWS) or [], dig(write.old, *_REVIEWS) or [])
        if is_established and write.version >= (1, 31):
            yield from _bundle(write)


def _review_versions(new: list[str], old: list[str]) -> Refusals:
    for index, name in enumerate(new):
        yield from checks.SERVICE_NAME.check(name, (*_REVIEWS, index))
        if name in new[:index]:
            yield invalid((*_REVIEWS, index), "an earlier item is the same one", name)
    if new and _KNOWN_REVIEWS.isdisjoint(new) and not (old and _KNOWN_REVIEWS.isdisjoint(old)):
        yield invalid(_REVIEWS, "it must include v1 or v1beta1", new)


def _bundle(write: Write) -> Refusals:
    """Mirrors `allowInvalidCABundle`: once the bundle is valid or absent, a placeholder is refused."""
    new, old = dig(write.new, *_BUNDLE), dig(write.old, *_BUNDLE)
    if not new or new == old or _has_certificate(new) or (old and not _has_certificate(old)):
        return
    if _CERTIFICATE.search(_decoded(new)):
        write.unchecked.append("presync cannot read the certificate in the conversion webhook's caBundle")
    else:
        yield invalid(_BUNDLE, "it must hold a PEM certificate once the CRD is established")


def _decoded(bundle: str) -> str:
    return base64.b64decode(bundle).decode("ascii", errors="ignore")


def _has_certificate(bundle: str) -> bool:
    import ssl

    for certificate in _CERTIFICATE.findall(_decoded(bundle)):
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=certificate)
        except (ssl.SSLError, ValueError):
            continue
        return True
    return False
