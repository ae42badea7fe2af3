"""What a door hands to the pipeline."""

from dataclasses import dataclass, field

from presync.predict.applier import Applier
from presync.render.base import Source


@dataclass(frozen=True, slots=True)
class Request:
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
