"""Opens a port."""

import socket
import struct

from presync.config.service import ServiceSettings
from presync.errors import ConfigError


def listen(bind: str, settings: ServiceSettings) -> socket.socket:
    """A socket on `HOST:PORT`, where an empty host is every address and port 0 any free one.

    Every address means IPv6 too, on a machine that has it.
    """
    host, colon, port = bind.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise ConfigError(f"cannot listen on {bind!r}: give HOST:PORT, such as 127.0.0.1:8080")
    host = host.strip("[]") or ("::" if socket.has_dualstack_ipv6() else "")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, int(port)), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        raise ConfigError(f"cannot listen on {bind}: {str(error.strerror).partition(' (')[0]}") from None
    # Connections inherit this, so a client that does not read its answer frees its thread.
    patience = struct.pack("ll", *divmod(int(settings.upload_timeout_seconds * 1e6), 1_000_000))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, patience)
    return listener
