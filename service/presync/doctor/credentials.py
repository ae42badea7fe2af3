"""Whether the credentials that the config calls for are set. None is shown, or sent anywhere."""

import os
from collections.abc import Iterator
from pathlib import Path

from presync.config.root import Config
from presync.doctor.diagnosis import Diagnosis, Status


def diagnose(config: Config) -> Iterator[Diagnosis]:
    argocd, tokens = config.argocd, config.service.tokens
    if "KUBERNETES_SERVICE_HOST" in os.environ and not tokens:
        yield _variable("PRESYNC_TOKEN", "The service will not listen beyond loopback", _in_secret("token"))
    for token in tokens:
        if token.env:
            cost = f"The service will not start without the token {token.name}"
            yield _variable(token.env, cost, "Set it from a Secret in `extraEnv`")
    if argocd.url:
        cost = "Argo CD gives presync no render, so every verdict at its gate is `error`"
        if argocd.token_file:
            yield _file("argocd.tokenFile", argocd.token_file, cost, "Mount it with `extraVolumeMounts`")
        else:
            yield _variable("PRESYNC_ARGOCD_TOKEN", cost, _in_secret("argocd-token"))
        if argocd.ca_file:
            yield _file("argocd.caFile", argocd.ca_file, cost, "Put the PEM text in `argocd.ca`")
        if pinned := argocd.pinned_certificate_file:
            yield _file(
                "argocd.pinnedCertificateFile", pinned, cost, "Put the PEM text in `argocd.pinnedCertificate`"
            )
    if "flux" in config.model_fields_set and config.flux.poll_seconds:
        cost = "Flux's signed events are refused, so a new revision waits for the next poll"
        yield _variable("PRESYNC_FLUX_HMAC_KEY", cost, _in_secret("flux-hmac-key"), Status.NOTE)


def _in_secret(key: str) -> str:
    return f"Add the key `{key}` to the Secret that `secretName` names, and restart the Pods"


def _variable(name: str, cost: str, fix: str, unset: Status = Status.MISSING) -> Diagnosis:
    if os.environ.get(name, "").strip():
        return Diagnosis("credentials", Status.OK, f"{name} is set")
    return Diagnosis("credentials", unset, f"{name} is not set", cost, fix)


def _file(setting: str, file: Path, cost: str, fix: str) -> Diagnosis:
    try:
        fault = "" if file.read_bytes().strip() else "It is empty"
    except OSError as error:
        fault = str(error.strerror)
    if fault:
        return Diagnosis("credentials", Status.MISSING, f"{setting} names {file}: {fault}", cost, fix)
    return Diagnosis("credentials", Status.OK, f"{setting} can be read")
