"""Runs Git and Helm as the user would: with their own credentials and proxy settings."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from presync import deadline
from presync.errors import LimitError, RenderError
from presync.render.sandbox import find_program

_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@|(?<=[?&])[^\s\"']*(?:token|sig|key)[^\s\"']*", re.IGNORECASE)
_GIT = {
    "GIT_TERMINAL_PROMPT": "0",
    # Otherwise `git diff` refreshes the index of the user's checkout.
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "LC_ALL": "C",
}
#: A hook of Git sets these for the repository that it runs in.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
_SETTINGS = ("core.splitIndex=false", "core.sparseCheckout=false", "diff.autoRefreshIndex=true")


class ProgramError(RenderError):
    """The program ran and failed. The message is its own, without credentials."""


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def run(
    program: str,
    arguments: Sequence[str | Path],
    *,
    environment: Mapping[str, str] = os.environ,
    stdin: bytes = b"",
    seconds: float | None = None,
) -> subprocess.CompletedProcess[bytes]:
    if any("\0" in str(argument) for argument in arguments):
        raise RenderError(f"an argument for {program} holds a NUL character")
    argv = [find_program(program), *arguments]
    timeout = seconds and deadline.remaining(seconds)
    try:
        # In a session of its own, ssh cannot ask for a password on the terminal.
        done = subprocess.run(
            argv, input=stdin, capture_output=True, env=environment, timeout=timeout, start_new_session=True
        )
    except subprocess.TimeoutExpired:
        deadline.check()
        raise LimitError(f"{program} took more than {seconds:g} s (render.fetchSeconds)") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["it gave no reason"]
        cause = next((line for line in lines if line.startswith(("fatal: ", "Error: "))), lines[-1])
        raise ProgramError(without_credentials(cause.removeprefix("fatal: ").removeprefix("Error: "))[:1000])
    return done


def git(
    directory: Path,
    *arguments: str,
    stdin: bytes = b"",
    index: Path | None = None,
    seconds: float | None = None,
) -> str:
    """What Git prints. With `index`, that file takes the place of the repository's own."""
    environment = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    environment |= _GIT | ({"GIT_INDEX_FILE": str(index)} if index else {})
    settings = [word for each in _SETTINGS for word in ("-c", each)]
    done = run(
        "git", [*settings, "-C", directory, *arguments], environment=environment, stdin=stdin, seconds=seconds
    )
    return os.fsdecode(done.stdout)
