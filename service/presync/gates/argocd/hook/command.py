"""The PreSync hook: asks for a fresh verdict, and holds the sync unless that lets it go."""

import os
import time
from pathlib import Path

from presync.errors import ConfigError, PresyncError
from presync.gates.argocd import client
from presync.gates.argocd.hook.pod import TOKEN_FILE
from presync.gates.argocd.message import clipped, message
from presync.model.verdict import Decision

_TIMEOUT_SECONDS = 240
_PAUSE_SECONDS = 1


def decide() -> tuple[int, str]:
    """The exit status and the message. Only an answer that lets the sync go gives 0."""
    app = os.environ.get("PRESYNC_ARGOCD_APP", "")
    try:
        answer = _ask(app)
    except PresyncError as error:
        return 2, clipped(
            f"presync: the sync is held, because there is no verdict.\n{clipped(str(error), 2000)}\n\n"
            "To sync unchecked, and with none of the app's hooks, run:\n"
            f"    argocd app sync {qualified(app)} --strategy apply\n"
        )
    if not answer.holds:
        return 0, message(answer.verdict, answer.link)
    advice = f"Once Argo CD has stopped retrying, sync again with: argocd app sync {qualified(app)}"
    return 2 if answer.verdict.decision is Decision.ERROR else 1, message(answer.verdict, answer.link, advice)


def qualified(app: str) -> str:
    """The app as Argo CD's command line names it."""
    return app.replace("_", "/") or "APP"


def _ask(app: str) -> client.GateAnswer:
    if not app:
        raise ConfigError("PRESYNC_ARGOCD_APP must name the Application")
    # Many apps may sync at once, and a busy service is worth waiting for.
    retries = client.retry(unreachable=1, busy=120)
    end = time.monotonic() + _wait_seconds()
    while True:
        try:
            answer = client.ask(
                "/v1/argocd/hook", {"app": app}, token=_token(), timeout=_TIMEOUT_SECONDS, retries=retries
            )
        except client.UnreachableError:
            if time.monotonic() >= end:
                raise
            time.sleep(_PAUSE_SECONDS)
            continue
        if answer is None:
            raise client.NoVerdictError("the service's answer is empty")
        return answer


def _wait_seconds() -> int:
    """Long enough for the service to restart."""
    given = os.environ.get("PRESYNC_ARGOCD_HOOK_WAIT_SECONDS") or "120"
    if not given.isdecimal():
        raise ConfigError("PRESYNC_ARGOCD_HOOK_WAIT_SECONDS must be a whole number")
    return int(given)


def _token() -> str:
    path = Path(os.environ.get("PRESYNC_TOKEN_FILE") or TOKEN_FILE)
    try:
        return path.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        if token := os.environ.get("PRESYNC_TOKEN"):
            return token.strip()
        raise ConfigError(
            f"the service-account token cannot be read: {error.strerror}", file=str(path)
        ) from None
