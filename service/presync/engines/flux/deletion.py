"""The deletion of a Kustomization or HelmRelease, modelled as a sync of nothing."""

from collections.abc import Iterable, Sequence

from presync.engines.flux.api import (
    inventory,
    is_prunable,
)
from presync.model.objects import Key, Obj, key_of
from presync.plan.applier import NoSync
from presync.state.base import State


class DeletionApplier(NoSync):
    """The deletion of a consumer, which takes what it applied along."""

    def __init__(self, consumer: Obj) -> None:
        self._consumer = consumer

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterable[Key]:
        return inventory(self._consumer)

    def prunes(self, live: Obj) -> bool:
        return is_prunable(live, key_of(self._consumer))
