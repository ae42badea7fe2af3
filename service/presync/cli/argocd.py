"""`presync argocd`: the two commands that Argo CD runs."""

import contextlib
import os
import sys
from pathlib import Path

import click


@click.group()
def command() -> None:
    """Commands that Argo CD runs: the plugin and the PreSync hook."""


@command.command()
def generate() -> None:
    """Render the app in this directory for Argo CD, and add the hook.

    Argo CD describes the app in the environment. The sidecar sets PRESYNC_URL, PRESYNC_TOKEN and
    PRESYNC_ARGOCD_GATE (hook, generate or off).
    """
    from presync.gates.argocd.plugin.generate import generate

    outcome = generate(Path.cwd())
    click.echo(outcome.report, err=True, nl=False)
    if outcome.status:
        sys.exit(outcome.status)
    click.echo(outcome.manifests.encode(), nl=False)


@command.command()
def hook() -> None:
    """Ask the service about the sync that is running, and fail if it must not go on.

    The hook's Pod sets PRESYNC_URL, PRESYNC_ARGOCD_APP and PRESYNC_TOKEN_FILE.
    """
    from presync.gates.argocd.hook.command import decide
    from presync.gates.argocd.hook.pod import TERMINATION_LOG

    status, message = decide()
    data = message.encode(errors="replace")
    click.echo(data, nl=False)
    # The kubelet provides the file. Without it, it falls back on the end of the log.
    with contextlib.suppress(OSError):
        Path(os.environ.get("PRESYNC_TERMINATION_LOG") or TERMINATION_LOG).write_bytes(data)
    sys.exit(status)
