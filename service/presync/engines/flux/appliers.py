"""How each kind of consumer applies its render, and the status that it is left with."""

from collections.abc import Iterable

from presync.engines.flux.api import RESOURCE_SET
from presync.engines.flux.consumers import Consumer
from presync.engines.flux.controllers import Controllers
from presync.engines.flux.helmrelease.applier import ReleaseApplier
from presync.engines.flux.helmrelease.release import Release
from presync.engines.flux.kustomization.applier import KustomizationApplier, ResourceSetApplier
from presync.errors import PresyncError
from presync.model.objects import Key, Obj, dig
from presync.plan.applier import Applier, Pause


def applier_of(consumer: Consumer, controllers: Controllers, pause: Pause | None = None) -> Applier:
    """A new one. Raises why the consumer has no render, if it has none."""
    source, pause = consumer.result, pause or Pause()
    if isinstance(source, PresyncError):
        raise source
    if isinstance(source, Release):
        return ReleaseApplier(consumer, source, controllers, pause)
    kind = ResourceSetApplier if consumer.key.group_kind == RESOURCE_SET else KustomizationApplier
    return kind(consumer, source, controllers, pause)


def status_after(keys: Iterable[Key], release: Release | None) -> Obj:
    """The status of a consumer that has applied these objects."""
    entries = [
        {"id": f"{key.namespace}_{key.name.replace(':', '__')}_{key.group}_{key.kind}"} for key in keys
    ]
    status = {"inventory": {"entries": entries}, "conditions": [{"type": "Ready", "status": "True"}]}
    if release is None:
        return status
    latest = {
        "name": release.name,
        "namespace": release.namespace,
        "chartName": dig(release.chart.metadata, "name"),
    }
    return status | {"history": [latest], "storageNamespace": release.storage_namespace}
