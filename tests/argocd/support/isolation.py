"""A network with nothing but loopback, since Argo CD's controller listens on every address it finds."""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct

_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1
_libc = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def loopback_only():
    """Move this thread, and all that it starts, to a network namespace of its own."""
    with open("/proc/thread-self/ns/net") as original:
        if _libc.unshare(_CLONE_NEWNET):
            raise OSError(
                f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}. "
                "Run these tests under `unshare --map-root-user --net`"
            )
        try:
            with socket.socket() as any_socket:
                fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            yield
        finally:
            assert _libc.setns(original.fileno(), _CLONE_NEWNET) == 0
