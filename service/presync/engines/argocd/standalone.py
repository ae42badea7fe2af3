"""Argo CD's way of applying, for an app whose Application presync is not given."""

from collections.abc import Iterable, Iterator, Sequence

from presync.config.argocd import ArgocdSettings
from presync.engines.argocd.application import APPLICATION, Application, Sync, application_key
from presync.engines.argocd.applier import ArgocdApplier
from presync.engines.argocd.installation import Installation
from presync.engines.argocd.self_heal import SelfHeal
from presync.engines.inventory import Inventory
from presync.model.catalog import Catalog
from presync.model.findings import Unchecked
from presync.model.objects import Key, Obj
from presync.state.base import State
from presync.state.reader import Reader
from presync.state.saved import SavedState


class StandaloneApplier(ArgocdApplier):
    """An Application with Argo CD's default settings. Each object's own sync options count."""

    def __init__(
        self, app: str, namespace: str, *, force: bool, prune: bool, creates_namespace: bool | None
    ) -> None:
        home = ArgocdSettings().namespace
        key = application_key(app, home)
        obj = {
            "apiVersion": f"{APPLICATION.group}/v1alpha1",
            "kind": APPLICATION.kind,
            "metadata": {"namespace": key.namespace, "name": key.name},
            "spec": {"destination": {"namespace": namespace}},
        }
        application, installation = Application(obj, home), Installation()
        self_heal = SelfHeal(application, SavedState((), Catalog(())), installation.tracking)
        super().__init__(application, Sync(prune=prune, force=force), installation, self_heal)
        self.creates_namespace = creates_namespace
        self._doubts: list[Unchecked] = []

    def tracked(self, state: State, rendered: Sequence[Obj]) -> Iterator[Key]:
        """With no list in the Application's status, the app's objects are found by their marks."""
        application = self._application
        inventory = Inventory(
            Reader(state),
            application.instance,
            application.destination_namespace,
            rendered,
            prune=self._sync.prune,
        )
        self._doubts = inventory.doubts(self.prunes)
        yield from super().tracked(state, rendered)
        yield from inventory.keys

    def prunes(self, live: Obj) -> bool:
        return self._is_own(live) and super().prunes(live)

    def unchecked(self) -> Iterable[Unchecked]:
        return (*super().unchecked(), *self._doubts)
