"""The input of one check."""

from dataclasses import dataclass, field

from presync.manifests.source import Source
from presync.plan.applier import Applier


@dataclass(frozen=True, slots=True)
class Request:
    """One app to check: its source, its destination namespace, and how its engine applies it."""

    app: str
    #: The destination namespace, for objects that name none.
    namespace: str
    source: Source
    applier: Applier
    revision: str = ""
    engine: str = "cli"
    cluster: str = ""
    #: Run only these rules. Empty means all.
    rules: tuple[str, ...] = ()
    #: Let the `presync/ignore` annotation waive findings.
    honour_ignore: bool = True
    #: Also ask the API server by dry run. None leaves it to the config.
    confirm: bool | None = None
    #: Values from Secrets that went into the render, to be kept out of the verdict.
    secrets: tuple[str, ...] = field(default=(), repr=False)


class Observer:
    """Hears how a check went. The service turns this into metrics."""

    def stage(self, name: str, seconds: float) -> None:
        """One of `render`, `read`, `predict` and `rules` has ended."""

    def disagreement(self, kind: str) -> None:
        """A dry run contradicted the prediction for an object of this kind."""
