"""The `clusters` and `state` sections: where presync reads, and how."""

from pathlib import Path

from pydantic import Field, PositiveFloat, PositiveInt

from presync.config.base import Section

#: The cluster of the usual kubeconfig or service account, named as Argo CD names it.
LOCAL_NAME = "in-cluster"
LOCAL_SERVER = "https://kubernetes.default.svc"


class ClusterSettings(Section):
    """A destination, with read-only credentials of presync's own."""

    name: str
    #: The URL by which an engine names this cluster.
    server: str = ""
    kubeconfig: Path | None = None
    context: str | None = None


class StateSettings(Section):
    #: Kinds, as `Kind` or `Kind.group`, that presync is not meant to be able to read.
    expect_forbidden: tuple[str, ...] = ("Secret",)
    timeout_seconds: PositiveFloat = 20
    page_size: PositiveInt = 500
    #: The API server's `--service-node-port-range`, which no API serves.
    node_port_range: str = Field(default="30000-32767", pattern=r"^[0-9]{1,5}-[0-9]{1,5}$")
    #: Also ask the API server by dry run, where the account may.
    confirm: bool = False
    #: The service account, as `NAMESPACE/NAME`, to send dry runs as. A policy must confine it to them.
    dry_run_account: str = Field(default="", pattern=r"^([a-z0-9-]+/[a-z0-9][a-z0-9.-]*)?$")
