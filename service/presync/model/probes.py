"""The probes that keep a Pod from ever becoming Ready."""

from typing import NamedTuple

from presync.model.mounts import lasting_containers
from presync.model.objects import Obj, dig, dig_maps


class FailingProbe(NamedTuple):
    """A probe that names a port which its own container does not have."""

    container: str
    probe: str
    port: str

    def __str__(self) -> str:
        return f"{self.probe} of container {self.container} names the port {self.port}"


def failing_probes(workload: Obj) -> set[FailingProbe]:
    """The kubelet's `doProbe` throws such a probe's result away, so a liveness probe restarts nothing."""
    return {
        FailingProbe(str(container.get("name")), probe, port)
        for container in lasting_containers(workload)
        for probe in ("startupProbe", "readinessProbe")
        for handler in ("httpGet", "tcpSocket")
        if isinstance(port := dig(container, probe, handler, "port"), str)
        and all(each.get("name") != port for each in dig_maps(container, "ports"))
    }
