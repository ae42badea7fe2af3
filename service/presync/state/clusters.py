"""The destinations that a service knows, and how to find the right one."""

import threading
from typing import Protocol

from presync.config.clusters import LOCAL_NAME, LOCAL_SERVER, ClusterSettings
from presync.config.root import Config
from presync.errors import StateError
from presync.state.base import State
from presync.state.client import Client


class Destination(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def client(self) -> Client:
        """Raw access, for the few writes that presync makes. Saved state has none: `StateError`."""
        ...

    def read(self) -> State:
        """A fresh view, for one verdict."""
        ...


class Clusters:
    """With `saved`, as under `--against`, every known destination is that saved state."""

    def __init__(self, config: Config, saved: Destination | None = None) -> None:
        self._config = config
        self._saved = saved
        self._known = list(config.clusters)
        if not any(cluster.name == LOCAL_NAME for cluster in self._known):
            self._known.append(ClusterSettings(name=LOCAL_NAME))
        self._connected: dict[str, Destination] = {}
        self._lock = threading.Lock()

    @property
    def local(self) -> Destination:
        return self.resolve(name=LOCAL_NAME)

    def resolve(self, *, name: str = "", server: str = "") -> Destination:
        """The one cluster with this name or server URL. There is no fallback to another."""
        matches = [
            cluster
            for cluster in self._known
            if (cluster.name == name if name else server.rstrip("/") in _servers(cluster))
        ]
        if len(matches) != 1:
            count = "several clusters" if matches else "no cluster"
            raise StateError(f"presync's config has {count} for the destination {name or server!r}")
        if self._saved:
            return self._saved
        from presync.state.live import Cluster

        with self._lock:
            if matches[0].name not in self._connected:
                self._connected[matches[0].name] = Cluster(
                    matches[0], self._config.state, among_others=len(self._known) > 1
                )
            return self._connected[matches[0].name]


def _servers(cluster: ClusterSettings) -> set[str]:
    return {cluster.server.rstrip("/"), LOCAL_SERVER if cluster.name == LOCAL_NAME else ""} - {""}
