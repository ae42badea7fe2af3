"""The `flux` section. Which sources are gated is said by annotations on the sources themselves."""

from pydantic import Field, NonNegativeFloat, PositiveFloat

from presync.config.base import Section


class FluxSettings(Section):
    #: How often to look for new revisions, whether or not an event came. 0 leaves only the webhook.
    poll_seconds: NonNegativeFloat = 15
    #: How often to check a held revision again, since its fix may be made in the cluster.
    recheck_seconds: PositiveFloat = 30
    #: How long to let Flux apply one pinned revision before the next is judged regardless.
    settle_seconds: NonNegativeFloat = 60
    #: How long to wait for source-controller to produce an artifact.
    fetch_seconds: PositiveFloat = 120
    #: The namespaces whose sources are polled. Empty means all.
    namespaces: tuple[str, ...] = ()
    #: Where Flux runs. presync reads the controllers' flags from their Deployments there.
    controller_namespace: str = "flux-system"
    #: Flux's version, as "2.6". Unset: as the controllers' Deployments or CRDs show it.
    version: str | None = Field(None, pattern=r"^v?2\.\d+(\.\d+)?$")
    #: Hosts, as globs, to which a new source may send a namespace's credentials before its revision passes.
    credential_hosts: tuple[str, ...] = ()
    #: Whether Flux lets a consumer use a source in another namespace. Unset: as the flags say.
    cross_namespace_refs: bool | None = None
    #: notification-controller's event endpoint. Unset: its Service, if there is one. Empty: send nothing.
    notification_url: str | None = None
