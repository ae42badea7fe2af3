"""Which unchanged apps bear on a change, and so are rendered for it where there is no cluster to read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from presync.engines.apps import App
from presync.model import kinds
from presync.model.applications import APPLICATION
from presync.model.catalog import Catalog, defined_kind
from presync.model.consumers import KUSTOMIZATION
from presync.model.objects import GroupKind, Key, Obj, dig, dig_map, group_kind_of, labels_of
from presync.model.workloads import template_labels
from presync.repository.changes import AppChange

#: The engines' own objects are judged as apps.
ENGINES = ("argoproj.io", "toolkit.fluxcd.io")
_VERSION_LABELS = ("chart", "helm.sh/chart", "app.kubernetes.io/version")


@dataclass
class Surroundings:
    """Where the changed apps add, drop or relabel something. A new image has no surroundings."""

    namespaces: set[str] = field(default_factory=set)
    #: Of objects at cluster scope.
    names: set[str] = field(default_factory=set)
    #: The kinds whose CRD goes, or loses a version.
    kinds: set[GroupKind] = field(default_factory=set)
    #: Whether an app is new, so that another parent may have it already.
    has_new_apps: bool = False

    @classmethod
    def of(cls, changes: Iterable[AppChange]) -> "Surroundings":
        found = cls()
        for change in changes:
            for key in change.dropped:
                found._add(key, change.old_objects[key].object, None)
            for key, old, new in change.differing():
                if old is None or _outline(old) != _outline(new):
                    found._add(key, old, new)
        return found

    def __bool__(self) -> bool:
        return bool(self.namespaces or self.names or self.kinds or self.has_new_apps)

    def include(self, app: App) -> bool:
        if self.has_new_apps and app.may_render_apps:
            return True
        if app.namespace in self.namespaces or (self.kinds and (app.is_chart or "HelmRelease" in app.text)):
            return True
        named = re.findall(r"""amespace["']?: *["']?([\w-]+)""", app.text)
        words = (*self.names, *(kind.kind for kind in self.kinds))
        return not self.namespaces.isdisjoint(named) or any(word in app.text for word in words)

    def _add(self, key: Key, old: Obj | None, new: Obj | None) -> None:
        if key.group.endswith(ENGINES) and key.group_kind != kinds.ROLLOUT:
            self.has_new_apps |= old is None and key.group_kind in (APPLICATION, KUSTOMIZATION)
            return
        if key.group_kind == kinds.CRD and old and _versions(old) - _versions(new):
            self.kinds.add(defined_kind(old))
        elif key.namespace or key.group_kind == kinds.NAMESPACE:
            self.namespaces.add(key.namespace or key.name)
        else:
            self.names.add(key.name)


def _outline(obj: Obj) -> object:
    """The parts of an object by which other apps' objects select it, are selected, or refer to it."""
    if group_kind_of(obj) == kinds.CRD:
        return _versions(obj)
    labels = [
        {key: value for key, value in each.items() if key not in _VERSION_LABELS}
        for each in (labels_of(obj), template_labels(obj))
    ]
    return labels, dig(obj, "spec", "selector"), {*dig_map(obj, "data"), *dig_map(obj, "stringData")}


def _versions(crd: Obj | None) -> set[str]:
    return {resource.api_version for resource in Catalog(()).with_crds([crd] if crd else [])}
