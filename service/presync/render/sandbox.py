"""Runs a renderer on an untrusted source, and leaves nothing behind."""

import contextlib
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from presync import deadline, footprint
from presync.config.render import RenderSettings
from presync.errors import LimitError, RenderError

# The janitor leads the process group of every renderer. Its input closes when presync is done or dead.
_JANITOR = 'trap "" HUP INT TERM; read -r _; kill -s HUP 0; rm -rf -- "$0" || rm -rf -- "$0"; kill -s KILL 0'
# Go reserves far more address space than it uses, so the cap is on the data segment.
_CAPPED = 'ulimit -c 0; ulimit -d "$0" 2>/dev/null; exec "$@"'
_OUT_OF_MEMORY = (
    "out of memory",
    "cannot allocate memory",
    "pthread_create failed",
    "failed to create new OS",
)
_NOT_STARTED = (126, 127)
_KEPT_ERROR_BYTES = 256 * 1024
#: How often a renderer's output is in memory on its way to being parsed.
_OUTPUT_COPIES = 4


class CompletedRun(NamedTuple):
    status: int
    output: bytes
    #: May quote the source, Secret values included: see `presync.model.masking.messages`.
    errors: str


class Sandbox:
    """A scratch directory, and a way to run programs that end with it. Threads may share one.

    Its programs also end at the deadline under which it was made, whichever thread runs them.
    """

    def __init__(self, directory: Path, group: int, settings: RenderSettings) -> None:
        self.directory = directory
        self.settings = settings
        self._group = group
        self._deadline = deadline.current()
        self._footprint = footprint.current()

    def write(self, name: str, data: bytes) -> Path:
        path = self.directory / name
        path.write_bytes(data)
        return path

    def run(self, program: str, arguments: Sequence[str | Path], *, cwd: Path | None = None) -> CompletedRun:
        """Run with no credentials, plugins or inherited environment, within the limits of the settings."""
        name = Path(program).name
        if any("\0" in str(argument) for argument in arguments):
            raise RenderError(f"an argument for {name} holds a NUL character")
        capped = ["/bin/sh", "-c", _CAPPED, str(self.settings.max_memory_bytes // 1024)]
        with subprocess.Popen(
            [*capped, find_program(program), *arguments],
            cwd=cwd or self.directory,
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=self._group,
        ) as process:
            self._footprint.renderers.add(process)
            try:
                outcome = self._collect(process, name)
            finally:
                process.kill()
                self._footprint.renderers.remove(process)
        self._footprint.claim(_OUTPUT_COPIES * len(outcome.output) + footprint.once_parsed(outcome.output))
        return self._ended_by_itself(outcome, name)

    def _environment(self) -> dict[str, str]:
        home = str(self.directory / "home")
        return {
            "PATH": os.defpath,
            "HOME": home,
            "TMPDIR": home,
            "KUBECONFIG": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": "http:https",
            # A renderer lives for a moment: collect garbage seldom, until memory runs short.
            "GOGC": "300",
            "GOMEMLIMIT": str(self.settings.max_memory_bytes // 2),
            # Each thread's stack counts against the memory cap.
            "GOMAXPROCS": "2",
        }

    def _collect(self, process: "subprocess.Popen[bytes]", name: str) -> CompletedRun:
        assert process.stdout is not None
        assert process.stderr is not None
        seconds, limit = self.settings.timeout_seconds, self.settings.max_output_bytes
        too_slow = LimitError(f"{name} took more than {seconds:g} s (render.timeoutSeconds)")
        due = min(self._deadline, deadline.current(), key=lambda each: each.end)
        end = time.monotonic() + seconds
        output, errors = bytearray(), bytearray()
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ, output)
            selector.register(process.stderr, selectors.EVENT_READ, errors)
            while selector.get_map():
                if time.monotonic() > end:
                    raise too_slow
                for key, _ in selector.select(due.remaining(end - time.monotonic())):
                    if data := os.read(key.fd, 1 << 20):
                        key.data.extend(data)
                    else:
                        selector.unregister(key.fileobj)
                if len(output) > limit:
                    raise LimitError(f"{name} printed more than {limit:,} bytes (render.maxOutputBytes)")
                del errors[_KEPT_ERROR_BYTES:]
        try:
            status = process.wait(due.remaining(end - time.monotonic()))
        except subprocess.TimeoutExpired:
            due.check()
            raise too_slow from None
        # A cancellation kills the program, which is no fault of the source.
        due.check()
        return CompletedRun(status, bytes(output), errors.decode(errors="replace"))

    def _ended_by_itself(self, outcome: CompletedRun, name: str) -> CompletedRun:
        crashed = outcome.status not in (0, 1)
        if crashed and any(sign in outcome.errors for sign in _OUT_OF_MEMORY):
            limit = self.settings.max_memory_bytes
            raise LimitError(f"{name} needed more than {limit:,} bytes of memory (render.maxMemoryBytes)")
        if outcome.status in _NOT_STARTED:
            raise RenderError(f"{name} could not start. It gets no environment, so it must not be a shim")
        if outcome.status < 0:
            raise RenderError(f"{name} was stopped by a signal: {signal.strsignal(-outcome.status)}")
        return outcome


def find_program(program: str) -> str:
    found = shutil.which(program)
    if found is None:
        raise RenderError(
            f"the program {program} was not found: install it, or name it in the config's render section"
        )
    return os.path.abspath(found)


@contextlib.contextmanager
def sandbox(settings: RenderSettings) -> Iterator[Sandbox]:
    """Its directory and its processes go when the block ends, and also when presync is killed."""
    with contextlib.ExitStack() as stack:
        try:
            directory = Path(tempfile.gettempdir()).resolve() / f"presync-{os.urandom(12).hex()}"
            janitor = stack.enter_context(
                subprocess.Popen(
                    ["/bin/sh", "-c", _JANITOR, directory],
                    env={"PATH": os.defpath},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    process_group=0,
                )
            )
            directory.mkdir(mode=0o700)
            (directory / "home").mkdir()
        except OSError as error:
            raise RenderError(f"no scratch space for the render: {error.strerror}") from error
        yield Sandbox(directory, janitor.pid, settings)
