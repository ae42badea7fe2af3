"""How Argo CD deletes an Application that has the resources finalizer."""

from collections.abc import Iterable, Sequence

from presync.engines.argocd.installation import Installation
from presync.model import applications
from presync.model.objects import Key, Obj, dig, strings
from presync.model.paths import replaced
from presync.plan.applier import NoSync
from presync.state.base import State

_OPTIONS = ("spec", "syncPolicy", "syncOptions")


class Deletion(NoSync):
    """As `finalizeApplicationDeletion`, modelled as a sync of nothing."""

    def __init__(self, live: Obj, instance: str, installation: Installation) -> None:
        heeded = installation.version.heeded(strings(dig(live, *_OPTIONS)))
        self._live: Obj = replaced(live, _OPTIONS, list(heeded))
        self._instance = instance
        self._tracking = installation.tracking

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterable[Key]:
        return applications.resources(self._live)

    def prunes(self, live: Obj) -> bool:
        is_own = self._tracking.app_of(live) in ("", self._instance)
        return is_own and applications.goes_with(self._live, live)

    def asks_before_pruning(self, live: Obj) -> bool:
        return applications.delete_option(self._live, live) == "confirm"
