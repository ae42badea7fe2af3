"""The programs that tests run, and how to keep one running for a while."""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import time
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"
EXAMPLES = ROOT / "examples"
#: The versions of Kubernetes that `scripts/install_tools.py` cannot install.
BUILT_VERSIONS = ("1.35", "1.36", "1.37")

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def program(tool_set, name):
    """The path of a program that `scripts/install_tools.py` installs."""
    path = TOOLS / tool_set / "bin" / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run scripts/install_tools.py {tool_set}")
    return str(path)


def kubernetes_program(version, name):
    """A program for a control plane of this minor version.

    conda-forge stops at 1.34. For a later version, a directory in `PRESYNC_TEST_KUBERNETES` holds
    kube-apiserver and kubectl, and etcd and openssl are those of 1.34.
    """
    if version not in BUILT_VERSIONS:
        return program(f"kubernetes-{version}", name)
    if name in ("etcd", "openssl"):
        return program("kubernetes-1.34", name)
    path = _directory_of(version, os.environ.get("PRESYNC_TEST_KUBERNETES", "")) / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing")
    return str(path)


@cache
def _directory_of(version, directories):
    for directory in map(Path, filter(None, directories.split(os.pathsep))):
        argv = [directory / "kube-apiserver", "--version"]
        if f" v{version}." in subprocess.run(argv, capture_output=True, text=True, check=True).stdout:
            return directory
    raise FileNotFoundError(f"no directory in PRESYNC_TEST_KUBERNETES holds kube-apiserver {version}")


def helm(major):
    return program({3: "helm3", 4: "render"}[major], "helm")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(condition, what, timeout=90, interval=0.1):
    """The first truthy result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up after {timeout} s waiting for {what}")
        time.sleep(interval)
    return result


@contextlib.contextmanager
def running(argv, log, **options):
    """Run a server for the length of the block. It dies with the thread that started it."""
    with open(log, "ab") as output:
        process = subprocess.Popen(
            [str(argument) for argument in argv],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            **options,
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
