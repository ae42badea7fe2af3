"""Keeps the webhook's configuration in step with this replica: the key in its path, and its `caBundle`.

The chart renders neither, so that it renders the same every time and holds no secret.
"""

import base64
import logging
import ssl
import time
from collections.abc import Iterator
from urllib.parse import quote, urlsplit

from prometheus_client import Gauge

from presync.errors import PresyncError, StateError
from presync.gates.argocd.admission.certificates import ServingCertificate, bundle_with, certificates_in
from presync.model.objects import Obj, dig, dig_map, dig_maps
from presync.model.secrets import ADMISSION_PATH
from presync.runtime.environment import state_directory
from presync.runtime.service import Runtime

_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
_POLL_SECONDS, _RETRY_SECONDS = 5, 1
#: By then every replica has the new files, and the certificate that they replaced is no longer trusted.
_OVERLAP_SECONDS = 600

log = logging.getLogger(__name__)


class Registration:
    """A new certificate is served only one round after the API server was told to trust it."""

    def __init__(self, service: Runtime, key: str) -> None:
        self._service = service
        self._settings = service.config.argocd.admission
        self._key = key
        self._served: ServingCertificate | None = None
        self._served_since = 0.0
        self._announced: ServingCertificate | None = None
        self._trouble = ""
        self._ready = Gauge(
            "presync_argocd_admission_ready",
            "Whether this replica has a certificate, and the webhook's configuration is up to date.",
            registry=service.registry,
        )
        self._expiry = Gauge(
            "presync_argocd_admission_certificate_expiry_timestamp_seconds",
            "When the certificate that this replica serves expires.",
            registry=service.registry,
        )

    @property
    def context(self) -> ssl.SSLContext | None:
        return self._served.context if self._served else None

    def run(self) -> None:
        while not self._service.stopping.wait(_POLL_SECONDS if self.tend() else _RETRY_SECONDS):
            pass

    def tend(self) -> bool:
        """One round. Whether all is well."""
        trouble = ""
        try:
            self._tend()
        except PresyncError as error:
            trouble = str(error).replace(self._key, "KEY")
        if trouble and trouble != self._trouble:
            log.warning("the admission webhook is not ready", extra={"error": trouble})
        self._trouble = trouble
        self._ready.set(not trouble)
        return not trouble

    def _tend(self) -> None:
        settings = self._settings
        given = None
        if settings.cert_file and settings.key_file:
            given = ServingCertificate.read(settings.cert_file, settings.key_file)
            if not (self._served and settings.webhook_configuration):
                self._serve(given)
        if not settings.webhook_configuration:
            return
        path = f"{_CONFIGURATIONS}/{quote(settings.webhook_configuration)}"
        client = self._service.clusters.local.client
        if (configuration := client.get(path)) is None:
            raise StateError(f"there is no ValidatingWebhookConfiguration {settings.webhook_configuration}")
        targets = [dig_map(each, "clientConfig") for each in dig_maps(configuration, "webhooks")]
        wanted = given or self._own(targets)
        if self._served is None or (self._announced and self._announced.certificate == wanted.certificate):
            self._serve(wanted)
        if changes := list(self._changes(targets, wanted)):
            version = dig(configuration, "metadata", "resourceVersion")
            unchanged = {"op": "test", "path": "/metadata/resourceVersion", "value": version}
            client.request(
                "PATCH", path, body=[unchanged, *changes], content_type="application/json-patch+json"
            )
        self._announced = wanted

    def _own(self, targets: list[Obj]) -> ServingCertificate:
        directory = state_directory(self._service.config.service, self._service.environment)
        return ServingCertificate.own(directory / "admission.pem", map(_host, targets))

    def _serve(self, serving: ServingCertificate) -> None:
        if self._served is None or self._served.certificate != serving.certificate:
            self._served, self._served_since = serving, time.monotonic()
            self._expiry.set(serving.certificate.not_valid_after_utc.timestamp())

    def _changes(self, targets: list[Obj], wanted: ServingCertificate) -> Iterator[Obj]:
        assert self._served is not None
        served, route = self._served.certificate, ADMISSION_PATH + self._key
        is_settled = self._settings.cert_file and time.monotonic() - self._served_since > _OVERLAP_SECONDS
        for index, target in enumerate(targets):
            trusted = certificates_in(base64.b64decode(target.get("caBundle") or ""))
            if is_settled:
                trusted = [
                    each for each in trusted if each.not_valid_before_utc >= served.not_valid_before_utc
                ]
            bundle = base64.b64encode(bundle_with(trusted, (served, wanted.certificate))).decode()
            if "service" in target:
                address: Obj = {"service": dig_map(target, "service") | {"path": route}}
            else:
                address = {"url": urlsplit(str(target.get("url")))._replace(path=route).geturl()}
            if (updated := address | {"caBundle": bundle}) != target:
                yield {"op": "replace", "path": f"/webhooks/{index}/clientConfig", "value": updated}


def _host(target: Obj) -> str:
    """The name that the API server expects in the certificate."""
    if service := dig_map(target, "service"):
        return f"{service.get('name')}.{service.get('namespace')}.svc"
    return urlsplit(str(target.get("url"))).hostname or ""
