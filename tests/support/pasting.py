"""Printed commands, as a person copies them and as a shell runs them."""

import os
import pty
import shlex
import subprocess

from presync.report.shell import LET_IT_SYNC

#: It notes its arguments, and fails if the first is $FAILING.
_KUBECTL = """#!/bin/sh
printf '%s\\037' "$@" >> "$RAN"; echo >> "$RAN"
[ "$1" != "$FAILING" ]
"""


def printed_commands(text):
    """The arguments of each command in `text`: those for before the sync, and those for after."""
    before, _, after = text.partition(f"# {LET_IT_SYNC}")
    return [
        [shlex.split(line.removesuffix(" &&")) for line in part.splitlines() if _is_command(line)]
        for part in (before, after)
    ]


def _is_command(line):
    return line.startswith(("kubectl ", "    kubectl "))


def paste(text, shell, directory, failing=""):
    """Type `text` into an interactive `shell` on a terminal. Gives what a stand-in kubectl ran."""
    program, ran, alive = directory / "kubectl", directory / "ran", directory / "alive"
    program.write_text(_KUBECTL)
    program.chmod(0o755)
    ran.write_text("")
    alive.unlink(missing_ok=True)
    environment = {"PATH": f"{directory}:{os.defpath}", "HOME": directory, "RAN": ran, "FAILING": failing}
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as typing, open(terminal, "rb") as stdin:
        typing.write(f"{text}\n: > alive\nexit\n".encode())
        subprocess.run(
            [shell, "-i"],
            stdin=stdin,
            capture_output=True,
            cwd=directory,
            env=environment,
            start_new_session=True,
            timeout=60,
        )
    assert alive.exists(), "the paste closed the shell, or left it waiting for more"
    return [["kubectl", *line.split("\x1f")[:-1]] for line in ran.read_text().splitlines()]
